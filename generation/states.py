"""Read the outputs of a model's blocks over given tokens."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from analysis.errors import InputError
from generation.models import LoadedModel
from generation.products import quick_products

BATCH_TOKENS = {"cpu": 1024, "cuda": 4096}


class _DeepEnough(Exception):
    """Ends a forward pass after the last block that is read."""


def read_states(
    model: LoadedModel,
    sequences: Sequence[Sequence[int]],
    layers: Sequence[int] | None = None,
    *,
    batch_tokens: int | None = None,
) -> Iterator[tuple[int, Tensor]]:
    """Yield each sequence's index and its block outputs: float32 (layers, tokens, width), on `model.device`.

    Outputs are read before the final norm and hold no padding. Sequences come longest first, not in the given order.
    """
    layers = list(range(len(model.blocks)) if layers is None else layers)
    check_layers(model, layers)
    for index, ids in enumerate(sequences):
        if not 0 < len(ids) <= model.context_length:
            raise InputError(f"Text {index + 1} has {len(ids)} tokens; {model.id} reads 1 to {model.context_length}.")
    budget = batch_tokens or BATCH_TOKENS.get(model.device.type, 1024)
    order = sorted(range(len(sequences)), key=lambda index: -len(sequences[index]))
    done = 0
    while done < len(order):
        batch = order[done : done + max(1, budget // len(sequences[order[done]]))]
        states = _read_batch(model, [sequences[index] for index in batch], layers)
        for row, index in enumerate(batch):
            yield index, torch.stack([states[layer][row, : len(sequences[index])] for layer in layers]).float()
        done += len(batch)


def check_layers(model: LoadedModel, layers: Sequence[int]) -> None:
    for layer in layers:
        if not 0 <= layer < len(model.blocks):
            raise InputError(f"{model.id} has layers 0 to {len(model.blocks) - 1}, not {layer}.")


@torch.no_grad()
def _read_batch(model: LoadedModel, batch: Sequence[Sequence[int]], layers: Sequence[int]) -> dict[int, Tensor]:
    states: dict[int, Tensor] = {}

    def keep(layer: int, _block: torch.nn.Module, _inputs: tuple, output: Tensor) -> None:
        states[layer] = output.to(model.device)
        if layer == max(layers):
            raise _DeepEnough

    # No token sees what follows it, so padding on the right needs no mask.
    ids = pad_sequence([torch.tensor(list(ids)) for ids in batch], batch_first=True).to(model.device)
    with ExitStack() as hooks, quick_products(model.device), suppress(_DeepEnough):
        for layer in set(layers):
            hooks.enter_context(model.blocks[layer].register_forward_hook(partial(keep, layer)))
        model.decoder(input_ids=ids, use_cache=False)
    return states
