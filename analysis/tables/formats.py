"""Telling a file's format from its content. Readers that load a large library are imported when they are needed."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import IO
from zipfile import ZipFile

from analysis.tables.delimited import delimited_grid
from analysis.tables.files import (
    LIMITS,
    OLD_OFFICE,
    PARQUET,
    ZIP,
    Limits,
    Source,
    check_xlsx_size,
    gunzipping,
    head,
    held_bytes,
    source_name,
    unpacked,
)
from analysis.tables.header import Grid, Wanted
from analysis.tables.jsonl import holds_json, json_grid
from analysis.tables.records import records_grid
from analysis.tables.sheets import Sheet, sheet_grid
from analysis.tables.text import Text
from analysis.tables.xlsx import xlsx_sheets


def open_grid(source: Source, wanted: Wanted, limits: Limits, stack: ExitStack, notices: list[str]) -> Grid:
    """`notices` gains what the user should know of how the file was read."""
    name = source_name(source)
    stream = stack.enter_context(unpacked(source))
    if head(stream) in (ZIP, OLD_OFFICE):
        return sheet_grid(_sheets(stream, name, limits, stack), name, wanted)
    if head(stream) == PARQUET:
        from analysis.tables.parquet import parquet_records

        return records_grid(partial(parquet_records, stream, name, limits), name, "row", wanted)
    text = Text(stream, name, limits, wanted.reading.encoding)
    if text.encoding != "UTF-8":
        advice = " If accents or signs look wrong, name its encoding or save it as UTF-8."
        is_certain = wanted.reading.encoding or text.encoding == "UTF-16"
        notices.append(f"{name} was read as {text.encoding} text.{'' if is_certain else advice}")
    return json_grid(text, wanted) if holds_json(text) else delimited_grid(text, wanted, notices)


def sheet_names(source: Source) -> list[str]:
    """A workbook's visible sheets. Any other file has none."""
    with ExitStack() as stack:
        stream = stack.enter_context(unpacked(source))
        if head(stream) not in (ZIP, OLD_OFFICE):
            return []
        return [sheet.title for sheet in _sheets(stream, source_name(source), LIMITS, stack) if sheet.visible]


def _sheets(stream: IO[bytes], name: str, limits: Limits, stack: ExitStack) -> Sequence[Sheet]:
    if head(stream) == OLD_OFFICE:
        from analysis.tables.xls import xls_sheets

        with gunzipping(name):
            return xls_sheets(stream, name, limits)
    check_xlsx_size(stream, name, held_bytes(limits))
    with ZipFile(stream) as archive:
        is_ods = "META-INF/manifest.xml" in archive.namelist()
    if is_ods:
        from analysis.tables.ods import ods_sheets

        return ods_sheets(stream, name, limits)
    return xlsx_sheets(stream, name, limits, stack)
