"""judgments.csv, which reads back as the same table."""

import math
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from analysis.judgments.columns import EXCLUSIONS, as_reason
from analysis.judgments.table import OPTIONAL_TEXT, REQUIRED, Coded, Judgments
from analysis.scores import IMPORTED
from analysis.spreadsheet import csv_bytes

CHUNK_ROWS = 20_000


def write_judgments(table: Judgments) -> bytes:
    """The bytes of judgments.csv."""
    return b"".join(judgments_csv(table))


def judgments_csv(table: Judgments) -> Iterator[bytes]:
    """The same bytes in pieces, since a large study's file is several times the size of its table."""
    return columns_csv(_columns(table), len(table))


def columns_csv(columns: dict[str, Coded | NDArray], size: int) -> Iterator[bytes]:
    for name in EXCLUSIONS:
        if isinstance(reasons := columns.get(name), Coded):
            columns = columns | {name: Coded(reasons.codes, list(map(as_reason, reasons.values)))}
    yield csv_bytes(list(columns), [])
    writers = [
        _cell_writer(column, _answer_cell if name == "value" else _text_cell) for name, column in columns.items()
    ]
    for start in range(0, size, CHUNK_ROWS):
        cells = (write(slice(start, start + CHUNK_ROWS)) for write in writers)
        yield b"\r\n".join(map(b",".join, zip(*cells, strict=True))) + b"\r\n"


def _columns(table: Judgments) -> dict[str, Coded | NDArray]:
    """Those that are empty throughout are left out."""
    columns: dict[str, Coded | NDArray] = {
        name: table.text[name]
        for name in (*REQUIRED, *OPTIONAL_TEXT)
        if name in REQUIRED or table.text[name].filled().any()
    }
    if table.strength is not None:
        columns["strength"] = table.strength
    if not np.isnan(table.seconds).all():
        columns["seconds"] = table.seconds
    primary = table.primary_predictor
    if primary and primary != IMPORTED:
        columns["score_name"] = Coded(np.zeros(len(table), np.int32), [primary])
    for kind, numbers in (("score", table.scores), ("format", table.formats)):
        for name, sides in numbers.items():
            suffix = "" if (kind, name) == ("score", primary) else f".{name}"
            columns[f"left_{kind}{suffix}"], columns[f"right_{kind}{suffix}"] = sides
    return columns


def _cell_writer(column: Coded | NDArray, text_cell: Callable[[str], bytes]) -> Callable[[slice], list[bytes]]:
    """Spells each distinct value once, where a CSV writer would spell every cell."""
    if isinstance(column, Coded):
        texts = np.array([text_cell(value) for value in column.values], dtype=object)
        return lambda rows: texts[column.codes[rows]].tolist()
    spell = lru_cache(maxsize=2**16)(_number_cell)

    def numbers(rows: slice) -> list[bytes]:
        distinct, codes = np.unique(column[rows], return_inverse=True)
        return np.array([spell(number) for number in distinct.tolist()], dtype=object)[codes].tolist()

    return numbers


def _text_cell(text: str) -> bytes:
    """Written beside a second cell, because an empty cell alone in its row is quoted."""
    return csv_bytes([text, ""], []).removeprefix(BOM_UTF8).removesuffix(b",\r\n")


def _answer_cell(text: str) -> bytes:
    """A negative rating is no formula, and must stay a number."""
    return text.encode() if re.fullmatch(r"-[0-9]+(\.[0-9]+)?", text) else _text_cell(text)


def _number_cell(number: float) -> bytes:
    if math.isnan(number):
        return b""
    return repr(int(number) if number.is_integer() and abs(number) < 1e15 else number).encode()
