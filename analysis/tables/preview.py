"""A file's headings and first rows, before anyone has said which column is which."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from analysis.tables.cells import Structured, cell_text, name_key
from analysis.tables.files import TEXTS, Source
from analysis.tables.header import NO_SUCH_COLUMN, MissingColumns
from analysis.tables.reading import Reading
from analysis.tables.table import open_table

FIRST_ROWS = 3
MOST_HEADINGS = 200
_LIST_ITEMS = 3  # how many of a list's items are offered as nested fields


class Preview(NamedTuple):
    headings: list[str]
    nested: list[str]  # the paths of fields inside them
    rows: list[list[str]]


def preview(source: Source, likely: Iterable[str], reading: Reading) -> Preview:
    """`likely` are headings that such a file may have, which tell its header from a title above it."""
    reading = replace(reading, columns={})
    headings: list[str] = []
    try:
        # Whatever the format, the refusal of a column that no file has says which headings there are.
        with open_table(source, [NO_SUCH_COLUMN, *likely], limits=TEXTS, reading=reading):
            pass
    except MissingColumns as refusal:
        headings = list({name_key(each): each for each in refusal.headings[:MOST_HEADINGS]}.values())
    with open_table(source, headings, verbatim=headings, lenient=headings, limits=TEXTS, reading=reading) as table:
        rows = [[row[heading] for heading in headings] for row in islice(table, FIRST_ROWS)]
    structured = [pair for row in rows for pair in zip(headings, row, strict=True) if isinstance(pair[1], Structured)]
    paths = dict.fromkeys(path for heading, cell in structured for path in _paths(heading, json.loads(cell)))
    return Preview(headings, list(paths)[:MOST_HEADINGS], [[cell_text(cell) for cell in row] for row in rows])


def _paths(path: str, value: Any) -> Iterator[str]:
    if isinstance(value, list):
        value = dict(enumerate(value[:_LIST_ITEMS]))
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _paths(f"{path}.{key}", item)
