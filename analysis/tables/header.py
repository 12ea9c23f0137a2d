"""Finding the header row, and the wanted columns in it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import chain
from typing import NamedTuple

from analysis.errors import InputError
from analysis.tables.cells import name_key, shown

HEADER_ROWS = 50  # how far down a header is looked for
# A column's name, or the names it may go by in a file, best first. Rows use the first.
Column = str | tuple[str, ...]


class MissingColumns(InputError):
    """So that a caller who accepts several kinds of table can try the next."""

    def __init__(self, message: str, missing: int) -> None:
        super().__init__(message)
        self.missing = missing


class Match(NamedTuple):
    column: str
    rank: int
    name: str


class Wanted:
    """The columns that a caller asked for, as `open_table` describes them."""

    def __init__(
        self,
        required: Iterable[Column],
        optional: Iterable[Column],
        prefixes: Iterable[str],
        *,
        verbatim: Iterable[str] = (),
        numbers: Iterable[str] = (),
        lenient: Iterable[str] = (),
    ) -> None:
        self.verbatim = frozenset(verbatim)
        self.lenient = frozenset(lenient)
        self._numbers = frozenset(numbers)
        groups = [[(c,) if isinstance(c, str) else c for c in columns] for columns in (required, optional)]
        self.required, self.optional = ([names[0] for names in group] for group in groups)
        self.prefixes = {name_key(prefix.removesuffix(".")): prefix.removesuffix(".") for prefix in prefixes}
        self._names = {
            name_key(name): Match(names[0], rank, name) for names in chain(*groups) for rank, name in enumerate(names)
        }

    def match(self, heading: str) -> Match | None:
        """The wanted column that a heading stands for, if any."""
        stem, _, suffix = map(str.strip, heading.partition("."))
        if suffix and name_key(stem) in self.prefixes:
            column = f"{self.prefixes[name_key(stem)]}.{suffix}"
            return Match(column, 0, column)
        return self._names.get(name_key(heading))

    def is_number(self, column: str) -> bool:
        return column in self._numbers or f"{column.partition('.')[0]}." in self._numbers

    def resembling(self, heading: str, found: Iterable[str]) -> str | None:
        """The absent column that an unused heading may have been meant for."""
        absent = {key: match.column for key, match in self._names.items() if match.column not in found}
        close = get_close_matches(name_key(heading[:100]), absent, n=1, cutoff=0.75)
        return absent[close[0]] if close else None

    def missing(self, headings: Iterable[str]) -> list[str]:
        found = {match.column for match in map(self.match, headings) if match}
        return [column for column in self.required if column not in found]

    def is_header(self, cells: Sequence[str]) -> bool:
        return not self.missing(cells) and any(map(self.match, cells))

    def positions(self, headings: Sequence[str], where: str) -> dict[str, int]:
        matches = [(match, position) for position, match in enumerate(map(self.match, headings)) if match]
        for match, count in Counter(match for match, _ in matches).items():
            if count > 1:
                raise InputError(f"{where}: the column {shown(match.name)} appears twice. Remove or rename one.")
        found: dict[str, int] = {}
        for match, position in sorted(matches, key=lambda pair: pair[0].rank):
            found.setdefault(match.column, position)
        return found

    def no_header(self, name: str, tried: Iterable[Sequence[str]]) -> InputError:
        """Names what the most header-like row lacks."""
        rows = [[cell for cell in row if cell.strip()] for row in tried]
        best = min(filter(None, rows), key=lambda row: (len(self.missing(row)), -len(row)), default=None)
        if best is None:
            return InputError(f"{name} is empty. It needs the columns {', '.join(self.required or self.optional)}.")
        missing = self.missing(best) or self.optional
        found = ", ".join(re.sub(r"\s+", " ", cell)[:30] for cell in best[:12]) + (", ..." if best[12:] else "")
        message = f"{name} has no column {', '.join(map(repr, missing))}. Its header seems to be: {found}."
        return MissingColumns(message, len(missing))


@dataclass(frozen=True)
class Grid:
    """A file's header and the numbered rows under it, whatever its format."""

    header: list[str]
    rows: Iterable[tuple[int, list[str]]]
    name: str
    unit: str = "row"
    delimiter: str = ""
    # JSONL's keys outside the header, in order. More may turn up as the rows are read.
    other_keys: dict[str, None] = field(default_factory=dict)
