"""CSV and its relatives. The delimiter is the one under which the wanted header appears, so nothing is guessed."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import IO

from analysis.errors import InputError
from analysis.tables.files import MAX_CELL, Limits, lines
from analysis.tables.header import HEADER_ROWS, Grid, Wanted

DELIMITERS = ",;\t|"
_LONGEST_HEADER = 100_000


def delimited_grid(stream: IO[bytes], name: str, wanted: Wanted, limits: Limits) -> Grid:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    text = lines(stream, name, limits)
    tried: list[list[str]] = []
    delimiters = DELIMITERS
    for number, line in enumerate(islice(text, HEADER_ROWS), 1):
        if declared := re.fullmatch(r'"?sep=(.)"?\W*', line, re.IGNORECASE):
            delimiters = declared[1] + DELIMITERS
            continue
        for delimiter in delimiters:
            cells = _split(line[:_LONGEST_HEADER], delimiter)
            if wanted.is_header(cells):
                padded = f"{delimiter} " in line
                return Grid(cells, _rows(text, name, number, delimiter, padded), name, delimiter=delimiter)
            tried.append(cells)
    raise wanted.no_header(name, tried)


def _split(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error, ValueError):
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return []


def _rows(text: Iterator[str], name: str, number: int, delimiter: str, padded: bool) -> Iterator[tuple[int, list[str]]]:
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
