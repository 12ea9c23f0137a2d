"""judgments.csv, which reads back as the same table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.judgments.build import EXCLUSIONS, as_reason
from analysis.judgments.table import OPTIONAL_TEXT, REQUIRED, Coded, Judgments
from analysis.report.spreadsheet import csv_bytes
from analysis.scores import IMPORTED

CHUNK_ROWS = 10_000


def write_judgments(table: Judgments) -> bytes:
    """The bytes of judgments.csv. Columns that are empty throughout are left out."""
    columns: dict[str, Coded | NDArray] = {
        name: table.text[name]
        for name in (*REQUIRED, *OPTIONAL_TEXT)
        if name in REQUIRED or table.text[name].filled().any()
    }
    for name in columns.keys() & EXCLUSIONS:
        codes, reasons = table.text[name]
        columns[name] = Coded(codes, list(map(as_reason, reasons)))
    if not np.isnan(table.seconds).all():
        columns["seconds"] = table.seconds
    primary = table.primary_predictor
    if primary and primary != IMPORTED:
        columns["score_name"] = Coded(np.zeros(len(table), np.int32), [primary])
    for kind, numbers in (("score", table.scores), ("format", table.formats)):
        for name, sides in numbers.items():
            suffix = "" if (kind, name) == ("score", primary) else f".{name}"
            columns[f"left_{kind}{suffix}"], columns[f"right_{kind}{suffix}"] = sides
    return csv_bytes(list(columns), _rows(list(columns.values()), len(table)))


def _rows(columns: list[Coded | NDArray], size: int) -> Iterator[tuple[Any, ...]]:
    for start in range(0, size, CHUNK_ROWS):
        yield from zip(*(_cells(column, slice(start, start + CHUNK_ROWS)) for column in columns), strict=True)


def _cells(column: Coded | NDArray, rows: slice) -> list[Any]:
    if isinstance(column, Coded):
        return [column.values[code] for code in column.codes[rows].tolist()]
    return [None if x != x else int(x) if x.is_integer() and abs(x) < 1e15 else x for x in column[rows].tolist()]
