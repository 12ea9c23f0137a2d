"""How near benchmarks/generation.py comes to what the machine can do, in arithmetic and in memory."""

import resource
import sys
import timeit
from collections.abc import Callable
from functools import partial

import torch

from generation.models import LoadedModel
from generation.packing import PackedLinear, PackedWeights, can_pack
from generation.products import quick_products

ROWS, SIDE = 960, 2048
TRIES = 10


def matrix_rate() -> float:
    """Float32 operations a second in the best of several tries of a large product, by the fastest library here."""
    inputs, weights = torch.randn(ROWS, SIDE), torch.randn(SIDE, SIDE).half().float()

    def through_onednn() -> None:
        with quick_products(inputs.device):
            torch.nn.functional.linear(inputs, weights)

    products: list[Callable] = [partial(torch.mm, inputs, weights), through_onednn]
    if can_pack():
        products.append(partial(PackedWeights(weights, None, [SIDE]), inputs))
    return 2 * ROWS * SIDE**2 / min(min(timeit.repeat(product, number=1, repeat=TRIES)) for product in products)


def weights_in(module: torch.nn.Module) -> int:
    """Of its linear layers."""
    layers = [layer for layer in module.modules() if isinstance(layer, torch.nn.Linear | PackedLinear)]
    return sum(layer.in_features * layer.out_features for layer in layers)


def matrix_operations(model: LoadedModel, read_tokens: int, response_tokens: int) -> int:
    """In the linear layers of a dense model. Attention, sampling and tracing take time and count for nothing."""
    head = model.module.get_output_embeddings()
    return 2 * (read_tokens * weights_in(model.decoder) + response_tokens * weights_in(head))


def peak_memory() -> int:
    """The most bytes that this process has had resident, its libraries and mapped files included."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
