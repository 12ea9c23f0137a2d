"""CSV and its relatives. The delimiter is the one under which the wanted header appears, so nothing is guessed."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

from analysis.errors import InputError
from analysis.tables.files import MAX_CELL, TEXTS, too_many_rows
from analysis.tables.header import HEADER_ROWS, Grid, Wanted
from analysis.tables.text import Text

DELIMITERS = ",;\t|"
_LONGEST_HEADER = 100_000


def delimited_grid(text: Text, wanted: Wanted, notices: list[str]) -> Grid:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    tried: list[list[str]] = []
    delimiters = DELIMITERS
    for number, line in enumerate(islice(text.lines(), HEADER_ROWS), 1):
        if declared := re.fullmatch(r'"?sep=(.)"?\W*', line, re.IGNORECASE):
            delimiters = declared[1] + DELIMITERS
            continue
        for delimiter in delimiters:
            cells = _split(line[:_LONGEST_HEADER], delimiter)
            if wanted.is_header(cells):
                rows = _rows(text, number, line, delimiter, notices)
                return Grid(cells, rows, text.name, delimiter=delimiter)
            tried.append(cells)
    raise wanted.no_header(text.name, tried)


def _split(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error, ValueError):
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return []


def _rows(text: Text, number: int, header: str, delimiter: str, notices: list[str]) -> Iterator[tuple[int, list[str]]]:
    def body() -> Iterator[str]:
        return islice(text.lines(), number, None)

    is_unquoted = delimiter == "\t" and '"' not in header and _is_unquoted(body, header.count("\t") + 1)
    if is_unquoted:
        notices.append(f'{text.name} does not put its cells in quotes, so every quote (") in it was kept as text.')

    def rows() -> Iterator[tuple[int, list[str]]]:
        if is_unquoted:
            return enumerate(map(_between_tabs, body()), number + 1)
        return _quoted_rows(body(), text.name, number, delimiter, padded=f"{delimiter} " in header)

    # Cases and responses are slow to take in, so too many are refused before the first. Lines are quicker to count.
    room = max(0, text.limits.rows - number)
    if text.limits.rows <= TEXTS.rows and any(islice(body(), room, None)) and any(islice(rows(), room, None)):
        raise too_many_rows(text.name, text.limits)
    yield from rows()


def _between_tabs(line: str) -> list[str]:
    return line.removesuffix("\n").split("\t")


def _is_unquoted(body: Callable[[], Iterator[str]], width: int) -> bool:
    """Spreadsheets and pandas quote a TSV file's cells, and other programs never do.

    It is of the second kind if it breaks the rules of quoting, each line is a whole row, and no quote is doubled.
    """
    with suppress(csv.Error):
        deque(csv.reader(body(), delimiter="\t", strict=True), maxlen=0)
        return False
    rows = (_between_tabs(line) for line in body() if line.strip())
    return all(len(cells) == width and not any(cell[:1] == '"' and '""' in cell for cell in cells) for cells in rows)


def _quoted_rows(
    text: Iterator[str], name: str, number: int, delimiter: str, *, padded: bool
) -> Iterator[tuple[int, list[str]]]:
    """Rows are numbered as a spreadsheet shows them: a cell of several lines is still in one row."""
    # Strict, because otherwise one stray quote silently swallows the rows after it.
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=padded, strict=True)
    try:
        for cells in reader:
            number += 1
            yield number, cells
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"a cell is longer than the limit of {MAX_CELL:,} characters, or its quote is never closed."
        else:
            cause = 'a quote (") is not closed where its cell ends. Inside a quoted cell, write it twice ("").'
        raise InputError(f"{name}, row {number + 1}: {cause}") from None
