"""Replay passes as CUDA graphs, which spares Python the launch of a few thousand kernels each step."""

import warnings
from typing import Any

import torch

from generation.engine.batch import Batch, Size
from generation.engine.plain import PlainRunner
from generation.engine.runner import Output, Runner
from generation.engine.scheduler import Scheduler, Segment


def padded_tokens(tokens: int) -> int:
    """Powers of two up to 256, where the weights' memory sets the pace; from there, steps of an eighth to a quarter."""
    if tokens <= 256:
        return max(8, 1 << (tokens - 1).bit_length())
    step = 1 << (tokens - 1).bit_length() - 3
    return -(-tokens // step) * step


class Graphs:
    """One graph for each size of pass, captured when that size first occurs. Prompts and decoding share them."""

    def __init__(self, runner: Runner | PlainRunner, scheduler: Scheduler) -> None:
        self._runner, self._scheduler = runner, scheduler
        self._enabled = runner.uses_kernels and len(runner.devices) == 1
        self._device = next(iter(runner.devices))
        self._pool: Any = None
        self.captured: dict[tuple[Size, bool, bool], tuple[torch.cuda.CUDAGraph, torch.Tensor, Output]] = {}

    def run(self, segments: list[Segment]) -> tuple[Batch, Output]:
        cache = self._scheduler.cache
        if not self._enabled:
            batch = Batch(segments, cache)
            return batch, self._runner.run(batch, cache)
        tokens = padded_tokens(sum(count for _, count in segments))
        size = Size(tokens, min(tokens, self._scheduler.pass_choices), min(tokens, cache.batch_size))
        batch = Batch(segments, cache, size)
        if (key := (size, batch.steered, batch.traced)) not in self.captured:
            with torch.cuda.device(self._device):
                return batch, self._run_and_capture(key, batch)
        graph, buffer, output = self.captured[key]
        buffer[: len(batch.buffer)].copy_(batch.buffer)
        graph.replay()
        # A later replay would overwrite the states before they are recorded.
        return batch, output._replace(states=None if output.states is None else output.states.clone())

    def _run_and_capture(self, key: tuple[Size, bool, bool], batch: Batch) -> Output:
        """The plain run does this pass's work and compiles the kernels. The capture only records."""
        cache = self._scheduler.cache
        buffer = torch.cat([batch.buffer, batch.buffer.new_zeros(cache.pages)]).to(self._device)
        batch.view(buffer)
        output, self._enabled = self._run_watching(batch)
        if not self._enabled:
            return output
        batch.memo.clear()
        self._pool = self._pool or torch.cuda.graph_pool_handle()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, capture_error_mode="thread_local"):
            recorded = self._runner.run(batch, cache)
        self.captured[key] = graph, buffer, recorded
        return output

    def _run_watching(self, batch: Batch) -> tuple[Output, bool]:
        """Also says whether the pass can be captured: not if it waits for the GPU, as some expert layers do."""
        before = torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                output = self._runner.run(batch, self._scheduler.cache)
            finally:
                torch.cuda.set_sync_debug_mode(before)
        return output, not any("called a synchronizing" in str(warning.message) for warning in seen)
