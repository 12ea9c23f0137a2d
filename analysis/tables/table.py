"""A table's rows, in the columns that the caller asked for."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from operator import itemgetter

from analysis.errors import InputError
from analysis.tables.cells import EITHER_WAY, LARGEST_NUMBER, ambiguous_number, name_key, parse_number, shown
from analysis.tables.delimited import delimited_grid
from analysis.tables.files import LIMITS, ZIP, Limits, Source, head, holds_json, source_name, too_many_rows, unpacked
from analysis.tables.header import Column, Grid, Wanted
from analysis.tables.jsonl import jsonl_grid
from analysis.tables.xlsx import xlsx_grid


class Table:
    """`columns` lists the required, the optional and then the prefixed columns; `found` holds those the file has."""

    def __init__(self, grid: Grid, wanted: Wanted, verbatim: Iterable[str], limits: Limits) -> None:
        self.name = grid.name
        self._grid, self._limits, self._verbatim = grid, limits, frozenset(verbatim)
        self._positions = wanted.positions(grid.header, grid.name)
        self.found = frozenset(self._positions)
        self.headings = {column: name_key(grid.header[index]) for column, index in self._positions.items()}
        self.columns = tuple(dict.fromkeys([*wanted.required, *wanted.optional, *self._positions]))
        self._decimal_commas: set[str] = set()
        # By column, the first number like 1.234, which a decimal comma in that column would put in doubt.
        self._doubtful: dict[str, tuple[str, int]] = {}

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The fast path: each row's number and its cells in the order of `columns`. An absent cell is ""."""
        header, last_row, strip = self._grid.header, self._limits.rows, str.strip
        width = len(header)
        while not header[width - 1].strip():
            width -= 1
        # Each row gains one empty cell, at -1. It stands for absent columns, and makes `pick` give a tuple always.
        pick = itemgetter(*(self._positions.get(column, -1) for column in self.columns), -1)
        verbatim = [index for index, column in enumerate(self.columns) if column in self._verbatim]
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
                for index in verbatim:
                    values[index] = raw[index]
                values.pop()
                yield number, values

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
            for column in self._verbatim:
                if row.get(column) == "#NAME?":
                    raise row.error(
                        column, "a spreadsheet took this text for a formula (#NAME?). Paste it again into a Text cell."
                    )
            yield row

    def where(self, line: int, column: str = "") -> str:
        return f"{self.name}, {self._grid.unit} {line}" + (f", column {column!r}" if column else "")

    def number(self, text: str, line: int, column: str) -> float | None:
        """`parse_number`, with what the file has shown of its decimal mark."""
        try:
            value = float(text)
        except ValueError:
            return self._unusual_number(text, line, column) if text else None
        if "_" in text or not abs(value) <= LARGEST_NUMBER:
            return self._unusual_number(text, line, column)
        if text[-4:-3] == "." and self._grid.delimiter and EITHER_WAY.fullmatch(text):
            self._doubtful.setdefault(column, (text, line))
            self._refuse_mixed_marks(column)
        return value

    def _unusual_number(self, text: str, line: int, column: str) -> float | None:
        # Spreadsheets write semicolons exactly where the comma is the decimal mark.
        known = self._grid.delimiter == ";" or column in self._decimal_commas
        value = parse_number(text, self.where(line, column), decimal_comma=known)
        if text.count(",") == 1 and text.rfind(",") > text.rfind("."):
            self._decimal_commas.add(column)
            self._refuse_mixed_marks(column)
        return value

    def _refuse_mixed_marks(self, column: str) -> None:
        if column in self._decimal_commas and column in self._doubtful:
            text, line = self._doubtful[column]
            raise ambiguous_number(text, self.where(line, column))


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
    limits: Limits = LIMITS,
) -> Iterator[Table]:
    """Opens a table for one pass. The format is told from the content, unless the name says JSONL.

    `prefixes` such as "left_score." admit every column `left_score.NAME`. Cells lose surrounding white space, except in
    the `verbatim` columns. Columns that were not asked for are ignored.
    """
    name, wanted = source_name(source), Wanted(required, optional, prefixes)
    with ExitStack() as stack:
        stream = stack.enter_context(unpacked(source))
        if head(stream) == ZIP:
            grid = xlsx_grid(stream, name, wanted, limits, stack)
        elif holds_json(stream) or name.lower().endswith((".jsonl", ".jsonl.gz")):
            grid = jsonl_grid(stream, name, wanted, limits)
        else:
            grid = delimited_grid(stream, name, wanted, limits)
        yield Table(grid, wanted, verbatim, limits)


def read_table(
    source: Source,
    required: Iterable[Column],
    optional: Iterable[Column] = (),
    *,
    prefixes: Iterable[str] = (),
    verbatim: Iterable[str] = (),
    limits: Limits = LIMITS,
) -> Iterator[Row]:
    """The rows of `open_table`, one at a time."""
    with open_table(source, required, optional, prefixes=prefixes, verbatim=verbatim, limits=limits) as table:
        yield from table
