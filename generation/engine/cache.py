"""All that running requests keep between passes, allocated once.

Keys and values lie in pages, which sequences take as they grow. Linear attention has a fixed state for each slot.
Page 0 and the last slot belong to nobody: padding writes there.
"""

import heapq
import math
import mmap
import sys
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

import torch
from torch import Tensor

from generation.engine.sequences import Sequence
from generation.memory import free_memory
from generation.models import LoadedModel

TYPICAL_TOKENS = 1024  # The batch is as large as the memory allows at this length.
GENEROUS_TOKENS = 4096  # No more than this for each sequence is set aside, on average.


@dataclass(frozen=True)
class Limits:
    batch_size: int
    pass_tokens: int
    page_tokens: int
    memory_share: float  # of what is free once the weights are loaded


# A CPU multiplies 120 tokens at a time, and the tensors of a larger pass would fall out of its caches.
LIMITS = {"cpu": Limits(64, 240, 32, 0.5), "cuda": Limits(256, 2048, 64, 0.7)}


def _empty(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """On Linux, host memory comes in huge pages, which attention reads faster."""
    if device.type == "cpu" and sys.platform == "linux":
        with suppress(OSError):
            memory = mmap.mmap(-1, math.prod(shape) * dtype.itemsize, mmap.MAP_PRIVATE)
            memory.madvise(mmap.MADV_HUGEPAGE)
            return torch.frombuffer(memory, dtype=dtype).view(shape)
    return torch.empty(shape, dtype=dtype, device=device)


class Cache:
    def __init__(self, model: LoadedModel, batch_size: int | None, memory: int | None = None) -> None:
        """`memory` is the most bytes to take on a device. Without `batch_size`, the memory decides it."""
        self._model, limits = model, LIMITS.get(model.device.type, LIMITS["cpu"])
        self.page_tokens, self.pass_tokens = limits.page_tokens, limits.pass_tokens
        self._paged: dict[torch.device, list[int]] = defaultdict(list)
        self._recurrent: dict[torch.device, list[int]] = defaultdict(list)
        self._shapes: dict[str, tuple[tuple[int, ...], torch.dtype]] = {}
        for layer, block in enumerate(model.blocks):
            self._describe(layer, block)
        budgets = {
            device: min(memory or sys.maxsize, int(limits.memory_share * free_memory(device)))
            for device in {*self._paged, *self._recurrent}
        }
        self.memory = max(budgets.values())
        self.batch_size, self.pages = self._plan(budgets, batch_size, limits.batch_size)
        self._free_slots = list(range(self.batch_size))
        self._free_pages = list(range(self.pages, 0, -1))
        self._stale_pages: list[int] = []
        self._stale_slots: list[int] = []

        self._stacks: dict[str, list[Tensor]] = defaultdict(list)
        self.keys = self._allocate("keys", self._paged, self.pages + 1)
        self.values = self._allocate("values", self._paged, self.pages + 1)
        self.recent = self._allocate("recent", self._recurrent, self.batch_size + 1)
        self.memories = self._allocate("memories", self._recurrent, self.batch_size + 1)
        self.steering = torch.zeros(self.batch_size + 1, model.width, dtype=model.dtype, device=model.device)

    def _describe(self, layer: int, block: torch.nn.Module) -> None:
        device, dtype = next(block.parameters()).device, self._model.dtype
        if mixer := getattr(block, "linear_attn", None):
            self._recurrent[device].append(layer)
            self._shapes["recent"] = (mixer.conv_kernel_size - 1, mixer.conv_dim), dtype
            self._shapes["memories"] = (mixer.num_v_heads, mixer.head_k_dim, mixer.head_v_dim), torch.float32
        else:
            heads, size = self._model.config.num_key_value_heads, block.self_attn.head_dim
            self._paged[device].append(layer)
            self._shapes["keys"] = (heads, size, self.page_tokens), dtype
            self._shapes["values"] = (heads, self.page_tokens, size), dtype

    def _plan(self, budgets: dict[torch.device, int], batch_size: int | None, most_sequences: int) -> tuple[int, int]:
        size = defaultdict(
            int, {name: math.prod(shape) * dtype.itemsize for name, (shape, dtype) in self._shapes.items()}
        )
        page = {device: len(self._paged[device]) * (size["keys"] + size["values"]) for device in budgets}
        slot = {device: len(self._recurrent[device]) * (size["recent"] + size["memories"]) for device in budgets}
        context = self._model.context_length
        typical = self.pages_for(1 if batch_size else min(context, TYPICAL_TOKENS))
        affordable = min(budgets[device] // (slot[device] + typical * page[device]) for device in budgets)
        sequences = max(1, min(batch_size or most_sequences, affordable))
        wanted = max(self.pages_for(context), sequences * self.pages_for(min(context, GENEROUS_TOKENS)))
        fitting = [(budgets[device] - sequences * slot[device]) // page[device] for device in budgets if page[device]]
        return sequences, max(1, min([wanted, *fitting]))

    def _allocate(self, name: str, layers_on: dict[torch.device, list[int]], count: int) -> dict[int, Tensor]:
        """One tensor for each device, so that a page is cleared or copied in all its layers at once."""
        by_layer: dict[int, Tensor] = {}
        for device, layers in layers_on.items():
            if layers:
                shape, dtype = self._shapes[name]
                stack = _empty((len(layers), count, *shape), dtype, device)
                self._stacks[name].append(stack)
                by_layer.update(zip(layers, stack, strict=True))
        return by_layer

    @property
    def taps(self) -> int:
        """The width of linear attention's convolution, or 0 in a model without."""
        return self._shapes["recent"][0][0] + 1 if self.recent else 0

    @property
    def free_pages(self) -> int:
        return len(self._free_pages)

    def pages_for(self, tokens: int) -> int:
        return -(-tokens // self.page_tokens)

    def open(self, sequence: Sequence) -> None:
        sequence.slot = heapq.heappop(self._free_slots)
        self._stale_slots.append(sequence.slot)
        if steering := sequence.request.steering:
            self.steering[sequence.slot] = torch.as_tensor(steering.vector)
        self.grow(sequence)

    def grow(self, sequence: Sequence) -> bool:
        """Give the sequence pages for all its input tokens, if there are enough."""
        missing = self.pages_for(sequence.input_tokens) - len(sequence.block_table)
        if missing > len(self._free_pages):
            return False
        taken = [self._free_pages.pop() for _ in range(missing)]
        sequence.block_table += taken
        self._stale_pages += taken
        return True

    def close(self, sequence: Sequence) -> None:
        heapq.heappush(self._free_slots, sequence.slot)
        self._free_pages += sequence.block_table
        sequence.slot, sequence.block_table, sequence.cached_tokens = -1, [], 0

    def clear_stale(self) -> None:
        """Wipe what earlier sequences left. Even what attention masks matters, because NaN survives a mask."""
        for names, stale in ((["keys", "values"], self._stale_pages), (["recent", "memories"], self._stale_slots)):
            for stack in (stack for name in names for stack in self._stacks[name] if stale):
                stack.index_fill_(1, torch.tensor(stale, device=stack.device), 0)
            stale.clear()

    def copy_prefix(self, donor: Sequence, sequence: Sequence, tokens: int) -> None:
        self.clear_stale()
        for nth in range(self.pages_for(tokens)):
            source, target, count = donor.block_table[nth], sequence.block_table[nth], tokens - nth * self.page_tokens
            for keys, values in zip(self._stacks["keys"], self._stacks["values"], strict=True):
                keys[:, target, :, :, :count] = keys[:, source, :, :, :count]
                values[:, target, :, :count] = values[:, source, :, :count]
        sequence.cached_tokens = tokens
