"""The alternatives in benchmarks/generation.py. Each function returns how many wanted tokens it generated.

They get every help that a careful user would give them: prompts sorted by length, our recorder on the device and on
many tokens at once, nothing recorded for finished responses, and no log-probabilities, text or offsets to produce.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import torch
import transformers

from generation.engine import Recorder, Request
from generation.models import LoadedModel

SAMPLING = {"do_sample": True, "temperature": 0.5, "top_k": 0, "top_p": 1.0}
RECORD_TOKENS = 512


class Tape:
    """Collects each block's output at the last position, step by step, for one padded batch."""

    def __init__(self, recorder: Recorder, depth: int, batch: Sequence[Request]) -> None:
        self.recorder, self.depth, self.lengths = recorder, depth, [request.max_tokens for request in batch]
        self.blocks: list[torch.Tensor] = []
        self.steps: list[torch.Tensor] = []
        self.step = self.recorded = 0

    def take(self, output: torch.Tensor) -> None:
        self.blocks.append(output[:, -1].contiguous())
        if len(self.blocks) < self.depth:
            return
        live = sum(length > self.step for length in self.lengths)  # The longest responses come first.
        self.steps.append(torch.stack(self.blocks)[:, :live])
        self.blocks, self.step = [], self.step + 1
        if self.step == self.lengths[0] or sum(states.shape[1] for states in self.steps) >= RECORD_TOKENS:
            self.recorded += len(self.recorder.read(torch.cat(self.steps, dim=1)).projections)
            self.steps = []


def padded_batches(model: LoadedModel, requests: Sequence[Request], size: int) -> Iterator[tuple[list[Request], dict]]:
    ordered = sorted(requests, key=lambda request: len(request.prompt))
    for start in range(0, len(ordered), size):
        batch = sorted(ordered[start : start + size], key=lambda request: -request.max_tokens)
        inputs = model.tokenizer.pad(
            {"input_ids": [request.prompt for request in batch]}, padding_side="left", return_tensors="pt"
        )
        settings = {"max_new_tokens": batch[0].max_tokens, "eos_token_id": None, "pad_token_id": 0}
        yield batch, {**inputs.to(model.device), **settings, **SAMPLING}


@torch.inference_mode()
def with_hooks(model: LoadedModel, recorder: Recorder, requests: Sequence[Request], size: int) -> int:
    recorded = 0
    for batch, arguments in padded_batches(model, requests, size):
        tape = Tape(recorder, len(model.blocks), batch)
        with ExitStack() as hooks:
            for block in model.blocks:
                hooks.enter_context(block.register_forward_hook(lambda _, __, output, tape=tape: tape.take(output)))
            model.module.generate(**arguments)
        recorded += tape.recorded
    return recorded


def wrap_for_nnsight(model: LoadedModel) -> Any:
    from nnsight import TransformersModel

    return TransformersModel(model.module, tokenizer=model.tokenizer, task="text-generation")


@torch.no_grad()
def with_nnsight(model: LoadedModel, wrapped: Any, recorder: Recorder, requests: Sequence[Request], size: int) -> int:
    recorded, blocks = 0, list(wrapped.model.layers)
    for batch, arguments in padded_batches(model, requests, size):
        tape = Tape(recorder, len(blocks), batch)
        with wrapped.generate(**arguments) as tracer:
            for _ in tracer.iter[: batch[0].max_tokens]:
                for block in blocks:
                    tape.take(block.output)
        recorded += tape.recorded
    return recorded


def batching_manager(model: LoadedModel, requests: Sequence[Request]) -> Any:
    """What `generate_batch` runs on. It is used directly because only it takes a length for each request."""
    longest = max(len(request.prompt) + request.max_tokens for request in requests)
    settings = transformers.ContinuousBatchingConfig(max_memory_percent=0.6)
    if model.device.type == "cpu":  # It would size its cache, and so its attention, by all of the machine's memory.
        pages = len(requests) * -(-longest // 32)
        settings = transformers.ContinuousBatchingConfig(page_size=32, num_blocks=pages, max_batch_tokens=256)
    sampling = transformers.GenerationConfig(max_new_tokens=longest, eos_token_id=-1, pad_token_id=0, **SAMPLING)
    return model.module.continuous_batching_context_manager(sampling, continuous_batching_config=settings, timeout=5)


def with_generate_batch(manager: Any, requests: Sequence[Request]) -> int:
    for request in requests:
        manager.add_request(list(request.prompt), max_new_tokens=request.max_tokens)
    generated, left = 0, len(requests)
    while left:
        if (result := manager.get_result(timeout=1)) is None:
            if not manager.is_running():
                raise RuntimeError("its generation thread ended")
        elif result.error:
            raise RuntimeError(result.error)
        elif result.is_finished():
            generated, left = generated + len(result.generated_tokens), left - 1
    return generated
