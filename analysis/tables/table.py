"""A table's rows, in the columns that the caller asked for."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from operator import itemgetter
from typing import Any

from analysis.errors import InputError
from analysis.tables.cells import SPREADSHEET_ERRORS, name_key, shown
from analysis.tables.files import LIMITS, Limits, Source, too_many_rows
from analysis.tables.formats import open_grid
from analysis.tables.header import Column, Grid, Wanted
from analysis.tables.numbers import NumberReader
from analysis.tables.reading import AS_IT_IS, Reading

MOST_NAMED = 20
# Takes a sentence for the user about a file that was accepted.
Notify = Callable[[str], None]


def ignore(notice: str) -> None:
    """The `Notify` of a caller with no one to tell."""


class Table:
    """`columns` lists the required, the optional and then the prefixed columns; `found` holds those the file has."""

    def __init__(self, grid: Grid, wanted: Wanted, limits: Limits, notices: list[str]) -> None:
        self.name = grid.name
        self.notices = notices  # on how the file was read, such as its encoding
        self._grid, self._limits, self._wanted = grid, limits, wanted
        self._positions = wanted.positions(grid.header, grid.name)
        self.found = frozenset(self._positions)
        self.headings = {column: name_key(grid.header[index]) for column, index in self._positions.items()}
        self.columns = tuple(dict.fromkeys([*wanted.required, *wanted.optional, *self._positions]))
        self._numbers = NumberReader(grid.delimiter, self.where)
        self.number = self._numbers.parse  # takes a cell's text, line and column

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The fast path: each row's number and its cells in the order of `columns`. An absent cell is ""."""
        header, last_row, strip = self._grid.header, self._limits.rows, str.strip
        width = len(header)
        while not header[width - 1].strip():
            width -= 1
        # An empty cell is added to each row, and absent columns read it at index -1. The last -1 makes `pick` return a
        # tuple even for one column.
        pick = itemgetter(*(self._positions.get(column, -1) for column in self.columns), -1)
        verbatim = [index for index, column in enumerate(self.columns) if column in self._wanted.verbatim]
        for number, cells in self._grid.rows:
            if number > last_row:
                raise too_many_rows(self.name, self._limits)
            if cells == header:  # files joined end to end
                continue
            if len(cells) != width:
                cells = self._fitted(cells, width, number)
            cells.append("")
            raw = pick(cells)
            values = list(map(strip, raw))
            if any(values):
                if not SPREADSHEET_ERRORS.isdisjoint(values):
                    self._refuse_errors(values, number)
                for index in verbatim:
                    values[index] = raw[index]
                values.pop()
                yield number, values

    def _refuse_errors(self, values: list[str], number: int) -> None:
        for column, value in zip(self.columns, values, strict=False):
            if value not in SPREADSHEET_ERRORS or column in self._wanted.lenient or self._wanted.is_number(column):
                continue
            if value == "#NAME?":
                cause = "a spreadsheet took this text for a formula (#NAME?). Paste it again into a Text cell."
            else:
                cause = f"the cell holds a spreadsheet's error, {value}. Put the value there, or delete the row."
            raise InputError(f"{self.where(number, column)}: {cause}")

    def _fitted(self, cells: list[str], width: int, number: int) -> list[str]:
        if self._grid.delimiter and (extra := next(filter(str.strip, cells[len(self._grid.header) :]), None)):
            raise InputError(
                f"{self.where(number)}: there are more cells than headings, from {shown(extra)} on. "
                f"Put quotes around a cell that holds {self._grid.delimiter!r}, or add the heading."
            )
        return cells[:width] + [""] * (width - len(cells))

    def __iter__(self) -> Iterator["Row"]:
        for number, values in self.rows():
            row = Row(zip(self.columns, values, strict=True))
            row.table, row.line = self, number
            yield row

    def where(self, line: int, column: str = "") -> str:
        return f"{self.name}, {self._grid.unit} {line}" + (f", column {column!r}" if column else "")

    def finish(self, notify: Notify) -> None:
        """Says what can be known only once the rows have been read."""
        self._numbers.refuse_unsettled()
        for notice in self.notices:
            notify(notice)
        used = set(self._positions.values())
        headings = [heading.strip() for index, heading in enumerate(self._grid.header) if index not in used]
        unused = list(filter(None, dict.fromkeys([*headings, *self._grid.other_keys])))
        if unused:
            named = ", ".join(map(self._with_hint, unused[:MOST_NAMED]))
            more = f" and {len(unused) - MOST_NAMED:,} more" if unused[MOST_NAMED:] else ""
            notify(f"Columns of {self.name} that were not used: {named}{more}.")

    def _with_hint(self, heading: str) -> str:
        meant = self._wanted.resembling(heading, self.found)
        return f"{shown(heading)} (rename it if it is {meant!r})" if meant else shown(heading)


class Row(dict[str, str]):
    """A row's cells by column, which knows its place in the file."""

    __slots__ = ("line", "table")
    line: int
    table: Table

    def where(self, column: str = "") -> str:
        return self.table.where(self.line, column)

    def error(self, column: str, cause: str) -> InputError:
        return InputError(f"{self.where(column)}: {cause}")

    def filled(self, column: str) -> str:
        if not self[column].strip():
            raise self.error(column, "the cell is empty. Fill it in, or delete the row.")
        return self[column]

    def number(self, column: str) -> float | None:
        return self.table.number(self[column], self.line, column)


@contextmanager
def open_table(
    source: Source,
    required: Iterable[Column],
    optional: Iterable[Column] = (),
    *,
    prefixes: Iterable[str] = (),
    verbatim: Iterable[str] = (),
    numbers: Iterable[str] = (),
    lenient: Iterable[str] = (),
    limits: Limits = LIMITS,
    notify: Notify = ignore,
    reading: Reading = AS_IT_IS,
) -> Iterator[Table]:
    """Opens a table for one pass. The format is told from the content, unless the name says JSON.

    A cell is the text that a spreadsheet shows, without surrounding white space. An error such as #N/A is refused, and
    so is a JSON list or object. At the end, `notify` is told of the columns that were not asked for.

    prefixes: such as "left_score.", which admits every column `left_score.NAME`.
    verbatim: columns that keep their white space, and may hold a list or object, as `Structured`.
    numbers: columns or prefixes that give a workbook's exact value, however it is rounded for display.
    lenient: columns in which nothing is refused.
    reading: what the user said about the file. A column that it names must be there.
    """
    wanted = Wanted(required, optional, prefixes, verbatim=verbatim, numbers=numbers, lenient=lenient, reading=reading)
    with ExitStack() as stack:
        notices: list[str] = []
        table = Table(open_grid(source, wanted, limits, stack, notices), wanted, limits, notices)
        yield table
        table.finish(notify)


def read_table(
    source: Source, required: Iterable[Column], optional: Iterable[Column] = (), **options: Any
) -> Iterator[Row]:
    """The rows of `open_table`, one at a time."""
    with open_table(source, required, optional, **options) as table:
        yield from table
