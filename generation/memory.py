"""How much memory is free, and what to do when it runs out."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar
from weakref import WeakSet

import psutil
import torch

from analysis.errors import InputError

T = TypeVar("T")


def free_memory(device: torch.device) -> int:
    if device.type != "cuda":
        return psutil.virtual_memory().available
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]


def is_out_of_memory(error: BaseException) -> bool:
    """cuBLAS, Triton and torch's CPU allocator each say so in their own words."""
    wordings = ("out of memory", "can't allocate memory", "_ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(words in str(error) for words in wordings)


class Borrower(Protocol):
    def release(self) -> bool:
        """Give up memory that can be taken again later, and say whether there was any."""


class SpareMemory:
    """The memory beside one model's weights. Engines borrow most of it, and give it back when other work needs it."""

    def __init__(self) -> None:
        self.borrowers: WeakSet[Borrower] = WeakSet()

    def reclaim(self) -> bool:
        released = [borrower.release() for borrower in self.borrowers]
        return any(released)

    def attempt(self, work: Callable[[], T]) -> T:
        """Run `work`. If memory runs out, take back what is borrowed and run it once more."""
        try:
            return work()
        except (RuntimeError, MemoryError) as error:
            if not (is_out_of_memory(error) and self.reclaim()):
                raise
        gc.collect()  # Outside the handler, whose traceback would keep the failed attempt's tensors alive.
        return work()


@contextmanager
def explaining_out_of_memory(doing: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(f"Memory ran out while {doing}. {remedy}") from error
