"""A file in another layout, seen as the table that it stands for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Reshaped:
    """It is read as a `Table` is. `where` and `number` lead back to the cells of the file as it was saved."""

    name: str
    columns: tuple[str, ...]
    rows: Callable[[], Iterator[tuple[int, list[str]]]]
    where: Callable[[int, str], str]
    number: Callable[[str, int, str], float | None]

    @property
    def found(self) -> frozenset[str]:
        return frozenset(self.columns)
