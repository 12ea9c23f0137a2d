"""Finding the header row, and the wanted columns in it."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import chain
from typing import NamedTuple

from analysis.errors import InputError
from analysis.tables.cells import name_key, shown
from analysis.tables.reading import AS_IT_IS, Reading

NO_SUCH_COLUMN = "\0"  # no file has it, so asking for it finds out which headings there are
HEADER_ROWS = 50  # how far down a header is looked for
# A column's name, or the names it may go by in a file, best first. Rows use the first.
Column = str | tuple[str, ...]
# What others call our columns. These are only ever suggested, so that no column is read on a guess.
OTHER_NAMES = {
    "case": ("id", "case id", "question id", "prompt id", "item", "item id", "custom id", "sample id", "qid"),
    "prompt": ("question", "input", "query", "instruction", "messages", "conversation", "vignette"),
    "condition": ("model", "model name", "system", "arm", "group", "variant"),
    "response": ("answer", "output", "completion", "reply", "generation", "text"),
    "rater": ("annotator", "reviewer", "clinician", "judge", "user"),
    "value": ("rating", "score", "answer"),
    "rubric": ("rubrics", "criteria", "rubric items"),
}


class MissingColumns(InputError):
    """So that a caller who accepts several kinds of table can try the next."""

    def __init__(self, message: str, missing: int, headings: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.missing = missing
        self.headings = list(headings)


def likely_headings(columns: Iterable[str], headings: Iterable[str]) -> dict[str, str]:
    """For each of our columns, the heading that probably means it: its own name, another's for it, or one ending so."""
    columns, left = list(columns), {name_key(heading): heading for heading in headings}
    found = {column: left.pop(name_key(column)) for column in columns if name_key(column) in left}
    for fits in (str.__eq__, str.endswith):
        for column in (column for column in columns if column in OTHER_NAMES and column not in found):
            names = [name_key(name) for name in (column, *OTHER_NAMES[column])]
            # Too many words end in "id".
            keys = (key for name in names for key in left if fits(key, name) and (key == name or len(name) > 4))
            if key := next(keys, None):
                found[column] = left.pop(key)
    return found


class SeveralSheets(InputError):
    """So that a caller who can use them all can open each in turn."""

    def __init__(self, message: str, titles: list[str]) -> None:
        super().__init__(message)
        self.titles = titles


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
        reading: Reading = AS_IT_IS,
    ) -> None:
        self.reading = reading
        self.verbatim = frozenset(verbatim)
        self.lenient = frozenset(lenient)
        self._numbers = frozenset(numbers)
        groups = [[(c,) if isinstance(c, str) else c for c in columns] for columns in (required, optional)]
        self.required, self.optional = ([names[0] for names in group] for group in groups)
        self.prefixes = {name_key(prefix.removesuffix(".")): prefix.removesuffix(".") for prefix in prefixes}
        self._names = {
            name_key(name): Match(names[0], rank, name) for names in chain(*groups) for rank, name in enumerate(names)
        }
        self._chosen = {self._our_column(ours): theirs for ours, theirs in reading.columns.items()}
        self._names = {key: match for key, match in self._names.items() if match.column not in self._chosen}
        self._mapped: dict[str, Match] = {}
        for column, heading in self._chosen.items():
            if heading and self._mapped.setdefault(name_key(heading), Match(column, 0, heading)).column != column:
                first = self._mapped[name_key(heading)].column
                raise InputError(f"The column {shown(heading)} cannot be both {first!r} and {column!r}. Choose one.")

    def _our_column(self, name: str) -> str:
        if name in self.required or name in self.optional:
            return name
        if match := self._by_name(name):
            return match.column
        known = ", ".join([*self.required, *self.optional, *(f"{stem}.NAME" for stem in self.prefixes.values())])
        message = f"{shown(name)} is not one of our columns, which are: {known}. Ours stands before the = sign."
        raise MissingColumns(message, len(self.required) + len(self.reading.columns))

    def match(self, heading: str) -> Match | None:
        """The wanted column that a heading stands for, if any."""
        if mapped := self._mapped.get(name_key(heading)):
            return mapped
        match = self._by_name(heading)
        return match if match and match.column not in self._chosen else None

    def _by_name(self, heading: str) -> Match | None:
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
        needed = dict.fromkeys([*self.required, *(match.column for match in self._mapped.values())])
        return [column for column in needed if column not in found]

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
        """Names what the header lacks. It is the row that lacks least, and of those the first with several cells."""
        rows = [[cell.strip() for cell in row if cell.strip()] for row in tried]
        best = min(filter(None, rows), key=lambda row: (len(self.missing(row)), len(row) == 1), default=None)
        if best is None:
            needed = f" It needs the columns {', '.join(self.required or self.optional)}."
            return InputError(f"{name} is empty.{'' if NO_SUCH_COLUMN in self.required else needed}")
        missing = self.missing(best) or self.optional
        lacking = ", ".join(repr(self._chosen.get(column) or column) for column in missing)
        found = ", ".join(re.sub(r"\s+", " ", cell)[:30] for cell in best[:12]) + (", ..." if best[12:] else "")
        message = f"{name} has no column {lacking}. Its header seems to be: {found}.{self._mending(missing, best)}"
        return MissingColumns(message, len(missing), best)

    def _mending(self, missing: Sequence[str], headings: Sequence[str]) -> str:
        """Only for a caller that takes the options, and so passed a reading."""
        if self.reading is AS_IT_IS:
            return ""
        found = {match.column for match in map(self.match, headings) if match}
        absent = [column for column in self.optional if column not in found and column not in self._chosen]
        likely = likely_headings([*missing, *absent], [heading for heading in headings if not self.match(heading)])
        pairs = [f"{column}={likely.get(column, 'HEADING')[:60]}" for column in dict.fromkeys([*likely, *missing])]
        options = " ".join(f"--column {shlex.quote(pair)}" for pair in pairs)
        return f" Say which column is which, on the upload page or with {options}"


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
