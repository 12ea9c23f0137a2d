"""The plain path: transformers' own forward pass and cache, one sequence at a time."""

from collections import abc
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache

from generation.engine.batch import Batch
from generation.engine.cache import Cache
from generation.engine.requests import Steering
from generation.engine.runner import Output
from generation.engine.sampler import sample
from generation.engine.sequences import Sequence
from generation.models import LoadedModel


@torch.no_grad()
def stock_pass(
    model: LoadedModel,
    ids: abc.Sequence[int],
    choosers: int,
    steering: Steering | None,
    steered_from: int,
    past: Any = None,
) -> tuple[Tensor, Tensor]:
    """The logits, and the (layers, choosers, width) block outputs, at the last `choosers` of these tokens."""
    states: list[Tensor] = []

    def after_block(layer: int, _block: Any, _inputs: tuple, hidden: Tensor) -> None:
        if steering and steering.layer == layer:
            hidden[0, steered_from:] += torch.as_tensor(steering.vector).to(hidden)
        states.append(hidden[0, len(ids) - choosers :].to(model.device, copy=True))

    with ExitStack() as hooks:
        for layer, block in enumerate(model.blocks):
            hooks.enter_context(block.register_forward_hook(partial(after_block, layer)))
        logits = model.module(
            input_ids=torch.tensor([ids], device=model.device),
            past_key_values=past,
            use_cache=past is not None,
            logits_to_keep=max(1, choosers),
        ).logits
    return logits[0, :choosers].to(model.device), torch.stack(states)


@dataclass
class _Past:
    sequence: Sequence
    cache: Any
    tokens: int = 0


class PlainRunner:
    """Stands in for `Runner`. The engine's cache then only counts pages, and holds nothing."""

    uses_kernels = False

    def __init__(self, model: LoadedModel) -> None:
        self._model, self.devices = model, {model.device}
        self._pasts: dict[int, _Past] = {}  # by slot

    def forget(self) -> None:
        self._pasts.clear()

    def run(self, batch: Batch, _cache: Cache) -> Output:
        passes = [self._advance(sequence, count) for sequence, count in batch.segments]
        logits, states = torch.cat([logits for logits, _ in passes]), torch.cat([states for _, states in passes], dim=1)
        if not len(logits):
            return Output(torch.empty(2, 0), None)
        fields = batch.on(self._model.device)
        temperatures = fields.temperatures.view(torch.float64)
        tokens, logprobs = sample(logits, temperatures, fields.seeds, fields.indexes, fields.given)
        return Output(torch.stack([tokens.double(), logprobs.double()]), states if batch.traced else None)

    def _advance(self, sequence: Sequence, count: int) -> tuple[Tensor, Tensor]:
        past = self._pasts.get(sequence.slot)
        if past is None or past.sequence is not sequence or past.tokens != sequence.cached_tokens:
            past = self._pasts[sequence.slot] = _Past(sequence, DynamicCache(config=self._model.config))
        start, end = past.tokens, sequence.cached_tokens + count
        past.tokens = end
        choosers = max(0, end - sequence.next_choice)
        steered_from = max(0, sequence.prompt_tokens - 1 - start)
        steering = sequence.request.steering
        return stock_pass(self._model, sequence.ids[start:end], choosers, steering, steered_from, past.cache)
