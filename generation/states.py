"""Read the outputs of a model's blocks over given tokens."""

import gc
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache

from analysis.errors import InputError
from generation.memory import is_out_of_memory
from generation.models import LoadedModel
from generation.products import quick_products

log = logging.getLogger(__name__)

BATCH_TOKENS = {"cpu": 1024, "cuda": 4096}
FEWEST_PASS_TOKENS = 16

T = TypeVar("T")
Pool = Callable[[int, int, Tensor], T]  # (a sequence's index, a layer, its float32 (tokens, width) output)


class _DeepEnough(Exception):
    """Ends a forward pass after the last block that is read."""


def pool_states(
    model: LoadedModel,
    sequences: Sequence[Sequence[int]],
    pool: Pool[T],
    layers: Sequence[int] | None = None,
    *,
    batch_tokens: int | None = None,
) -> Iterator[tuple[int, list[T]]]:
    """Yield each sequence's index, and what `pool` makes of its output at each layer. The longest comes first.

    `pool` is called as each block ends, so only one layer's states are held at a time. They are read before the final
    norm, and hold no padding. If memory runs out, passes get shorter, until a sequence is read in several.
    """
    layers = list(range(len(model.blocks)) if layers is None else layers)
    check_layers(model, layers)
    for index, ids in enumerate(sequences):
        if not 0 < len(ids) <= model.context_length:
            raise InputError(f"Text {index + 1} has {len(ids)} tokens; {model.id} reads 1 to {model.context_length}.")
    batch_tokens = batch_tokens or BATCH_TOKENS.get(model.device.type, BATCH_TOKENS["cpu"])
    order = sorted(range(len(sequences)), key=lambda index: -len(sequences[index]))
    done, pass_tokens = 0, max(batch_tokens, model.context_length)
    while done < len(order):
        longest = len(sequences[order[done]])
        count = max(1, min(batch_tokens, pass_tokens) // longest)
        batch = {index: sequences[index] for index in order[done : done + count]}
        read = _read_whole if longest <= pass_tokens else partial(_read_in_pieces, piece_tokens=pass_tokens)
        pooled = None
        try:
            pooled = model.spare_memory.attempt(partial(read, model, batch, layers, pool))
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        if pooled is None:
            gc.collect()
            pass_tokens = min(pass_tokens, len(batch) * longest) // 2
            if pass_tokens < FEWEST_PASS_TOKENS:
                raise InputError(f"The memory beside {model.id} is too little to read a text of {longest:,} tokens.")
            log.warning("Memory ran out, so texts are read in shorter passes.")
            continue
        yield from ((index, [pooled[index, layer] for layer in layers]) for index in batch)
        done += len(batch)


def read_states(
    model: LoadedModel,
    sequences: Sequence[Sequence[int]],
    layers: Sequence[int] | None = None,
    *,
    batch_tokens: int | None = None,
) -> Iterator[tuple[int, Tensor]]:
    """Yield each sequence's index and all its block outputs: float32 (layers, tokens, width), on `model.device`.

    That is over a megabyte a token in a large model. For long texts, use `pool_states`.
    """
    for index, states in pool_states(model, sequences, lambda _, __, kept: kept, layers, batch_tokens=batch_tokens):
        yield index, torch.stack(states)


def check_layers(model: LoadedModel, layers: Sequence[int]) -> None:
    for layer in layers:
        if not 0 <= layer < len(model.blocks):
            raise InputError(f"{model.id} has layers 0 to {len(model.blocks) - 1}, not {layer}.")


def _read_whole(
    model: LoadedModel, batch: dict[int, Sequence[int]], layers: Sequence[int], pool: Pool[T]
) -> dict[tuple[int, int], T]:
    pooled: dict[tuple[int, int], T] = {}

    def take(layer: int, output: Tensor) -> None:
        for states, (index, ids) in zip(output, batch.items(), strict=True):
            pooled[index, layer] = pool(index, layer, states[: len(ids)].to(model.device).float())

    # No token sees what follows it, so padding on the right needs no mask.
    _forward(model, pad_sequence([torch.tensor(list(ids)) for ids in batch.values()], batch_first=True), layers, take)
    return pooled


def _read_in_pieces(
    model: LoadedModel, batch: dict[int, Sequence[int]], layers: Sequence[int], pool: Pool[T], piece_tokens: int
) -> dict[tuple[int, int], T]:
    """One sequence. Pooling needs a layer's whole output, so the pieces wait in the host's memory."""
    ((index, ids),) = batch.items()
    pieces: dict[int, list[Tensor]] = defaultdict(list)
    cache = DynamicCache(config=model.config)
    for piece in torch.tensor([list(ids)]).split(piece_tokens, dim=1):
        _forward(model, piece, layers, lambda layer, output: pieces[layer].append(output[0].cpu()), cache)
    return {
        (index, layer): pool(index, layer, torch.cat(pieces.pop(layer)).to(model.device).float())
        for layer in set(layers)
    }


@torch.no_grad()
def _forward(
    model: LoadedModel, ids: Tensor, layers: Sequence[int], take: Callable[[int, Tensor], None], cache: Any = None
) -> None:
    def after_block(layer: int, _block: torch.nn.Module, _inputs: tuple, output: Tensor) -> None:
        take(layer, output)
        if layer == max(layers) and cache is None:  # A cache must hold the same tokens in every layer.
            raise _DeepEnough

    with ExitStack() as hooks, quick_products(model.device), suppress(_DeepEnough):
        for layer in set(layers):
            hooks.enter_context(model.blocks[layer].register_forward_hook(partial(after_block, layer)))
        model.decoder(input_ids=ids.to(model.device), past_key_values=cache, use_cache=cache is not None)
