"""How long functions report where they are."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # (step, done, total)


def silent(step: str, done: int, total: int) -> None:
    """The default, for callers who show no progress."""
