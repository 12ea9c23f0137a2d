"""Finding the header row, and the wanted columns in it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from analysis.errors import InputError
from analysis.tables.cells import name_key, shown

HEADER_ROWS = 50  # how far down a header is looked for


@dataclass(frozen=True)
class Wanted:
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    prefixes: tuple[str, ...] = ()

    def column(self, heading: str) -> str | None:
        """The wanted column that a heading stands for, if any."""
        key = name_key(heading)
        for column in self.required + self.optional:
            if name_key(column) == key:
                return column
        stem, _, suffix = heading.partition(".")
        for prefix in self.prefixes:
            if suffix.strip() and name_key(prefix.removesuffix(".")) == name_key(stem):
                return f"{prefix.removesuffix('.')}.{suffix.strip()}"
        return None

    def missing(self, headings: Iterable[str]) -> list[str]:
        keys = set(map(name_key, headings))
        return [column for column in self.required if name_key(column) not in keys]

    def is_header(self, cells: Sequence[str]) -> bool:
        return not self.missing(cells) and any(map(self.column, cells))

    def positions(self, headings: Iterable[str], where: str) -> dict[str, int]:
        found: dict[str, int] = {}
        for position, heading in enumerate(headings):
            if column := self.column(heading):
                if column in found:
                    raise InputError(f"{where}: the column {shown(column)} appears twice. Remove or rename one.")
                found[column] = position
        return found

    def no_header(self, name: str, tried: Iterable[Sequence[str]]) -> InputError:
        """Names what the most header-like row lacks."""
        rows = [[cell for cell in row if cell.strip()] for row in tried]
        best = min(filter(None, rows), key=lambda row: (len(self.missing(row)), -len(row)), default=None)
        if best is None:
            return InputError(f"{name} is empty. It needs the columns {', '.join(self.required or self.optional)}.")
        missing = self.missing(best) or self.optional
        found = ", ".join(re.sub(r"\s+", " ", cell)[:30] for cell in best[:12]) + (", ..." if best[12:] else "")
        return InputError(f"{name} has no column {', '.join(map(repr, missing))}. Its header seems to be: {found}.")


@dataclass(frozen=True)
class Grid:
    """A file's header and the numbered rows under it, whatever its format."""

    header: list[str]
    rows: Iterable[tuple[int, list[str]]]
    name: str
    unit: str = "row"
    delimiter: str = ""
