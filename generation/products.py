"""Float32 matrix products on a CPU, through oneDNN. torch's default library runs at half its speed on AMD."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode

FEWEST_ROWS = 16  # Fewer do not repay oneDNN's set-up.


def quick_products(device: torch.device) -> AbstractContextManager:
    """Inside it, linear layers and `@` give the same results, to rounding. Use it only without gradients."""
    return _ThroughOneDnn() if device.type == "cpu" and torch.backends.mkldnn.is_available() else nullcontext()


class _ThroughOneDnn(TorchFunctionMode):
    def __torch_function__(self, function: Callable, types: Any, given: tuple = (), options: Any = None) -> Any:
        if function in (linear, Tensor.matmul) and not options and _suits(*given[:2]):
            inputs, weights, bias = given[0], given[1], given[2] if len(given) > 2 else None
            weights = weights if function is linear else weights.T
            return torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), weights, bias, "none", [], "")
        return function(*given, **options or {})


def _suits(inputs: Tensor, weights: Tensor) -> bool:
    plain = all(
        part.is_cpu and part.dtype == torch.float32 and part.layout == torch.strided for part in (inputs, weights)
    )
    return plain and weights.dim() == 2 and inputs.numel() >= FEWEST_ROWS * inputs.shape[-1] > 0
