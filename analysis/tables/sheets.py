"""What workbooks of every format share: choosing the sheet, and merged cells."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple, Protocol

from analysis.errors import InputError
from analysis.tables.cells import name_key, shown
from analysis.tables.header import HEADER_ROWS, Grid, SeveralSheets, Wanted

Rows = Iterator[tuple[int, list[str]]]


class Merge(NamedTuple):
    """Rows count from 1, as they are shown, and columns from 0. Both ends are included."""

    top: int
    bottom: int
    left: int
    right: int


@dataclass(frozen=True)
class Body:
    """The part of a sheet under its header."""

    label: str
    header_row: int
    columns: dict[int, str]  # the wanted ones, by position
    exact: frozenset[int]  # positions that give a cell's value, however it is rounded for display

    def refusal(self, number: int, index: int, cause: object) -> InputError:
        return InputError(f"{self.label}, row {number}, column {self.columns[index]!r}: {cause}")


class Sheet(Protocol):
    title: str
    visible: bool

    def plain_rows(self) -> Rows:
        """From the top, refusing no cell."""

    def rows(self, body: Body) -> Rows: ...

    def merges(self) -> Iterable[Merge]: ...


def sheet_grid(sheets: Sequence[Sheet], name: str, wanted: Wanted) -> Grid:
    def label(sheet: Sheet) -> str:
        return f"{name}, sheet {sheet.title!r}" if len(sheets) > 1 else name

    if wanted.reading.sheet:
        chosen = _chosen(sheets, name, wanted.reading.sheet)
        sheet, header_row, header = _find_header([chosen], label(chosen), wanted)
    else:
        sheet, header_row, header = _find_header(sheets, name, wanted)
    columns = {index: column for column, index in wanted.positions(header, label(sheet)).items()}
    exact = frozenset(index for index, column in columns.items() if wanted.is_number(column))
    return Grid(header, _filled_down(sheet, Body(label(sheet), header_row, columns, exact)), label(sheet))


def _chosen(sheets: Sequence[Sheet], name: str, title: str) -> Sheet:
    matches = [sheet for sheet in sheets if sheet.title == title]
    matches = matches or [sheet for sheet in sheets if name_key(sheet.title) == name_key(title)]
    if len(matches) != 1:
        raise InputError(f"{name} has no sheet {shown(title)}. Its sheets are {_titles(sheets)}.")
    return matches[0]


def _titles(sheets: Sequence[Sheet]) -> str:
    return ", ".join(shown(sheet.title) for sheet in sheets[:20]) + (", ..." if sheets[20:] else "")


def _find_header(sheets: Sequence[Sheet], name: str, wanted: Wanted) -> tuple[Sheet, int, list[str]]:
    """The sheet, the header's row number and its cells."""
    tried: list[list[str]] = []
    headers = {}
    for sheet in sheets:
        for number, cells in takewhile(lambda row: row[0] <= HEADER_ROWS, sheet.plain_rows()):
            if wanted.is_header(cells):
                headers[sheet] = number, cells
                break
            tried.append(cells)
    found = [sheet for sheet in headers if sheet.visible] or list(headers)
    if not found:
        raise wanted.no_header(name, tried)
    if len(found) > 1:
        message = f"{name} has such a table on several sheets ({_titles(found)}). Choose one, or delete the others."
        raise SeveralSheets(message, [sheet.title for sheet in found])
    return found[0], *headers[found[0]]


def _filled_down(sheet: Sheet, body: Body) -> Rows:
    """A merged cell counts for each of its rows, but only in its first column: a banner is no case and no response."""
    starting = defaultdict(list)
    for merge in sheet.merges():
        starting[merge.top].append(merge)
    covered: dict[int, tuple[int, str]] = {}  # by column, the last row that a merge covers and what stands there
    for number, cells in sheet.rows(body):
        for merge in starting.get(number, ()):
            for index in body.columns:
                if merge.left <= index <= merge.right:
                    covered[index] = merge.bottom, cells[index] if merge.left == index < len(cells) else ""
        if covered:
            covered = {index: cover for index, cover in covered.items() if cover[0] >= number}
            # A record that is drawn two rows high is still one record.
            is_used = any(text for index, text in enumerate(cells) if index not in covered) or number in starting
            for index, (_, text) in covered.items():
                cells += [""] * (index + 1 - len(cells))
                cells[index] = text if is_used else ""
        yield number, cells
