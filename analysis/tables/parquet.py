"""Parquet files, read as the records that JSON would give."""

from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import pyarrow
from pyarrow.parquet import ParquetFile

from analysis.errors import InputError
from analysis.tables.cells import valid_text
from analysis.tables.files import MAX_CELL, Limits, too_large, too_many_rows
from analysis.tables.records import Records

# Small, because a long text that is stored once may stand in every row, and a batch is measured after it is unpacked.
_BATCH_ROWS = 64


def parquet_records(stream: IO[bytes], name: str, limits: Limits) -> Records:
    try:
        for number, record in enumerate(_records(ParquetFile(stream), name, limits), 1):
            yield number, {key: _plain(value, name) for key, value in record.items()}
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError, RecursionError):
        raise InputError(f"{name} is a damaged, encrypted or incomplete Parquet file. Save it again.") from None


def _records(file: Any, name: str, limits: Limits) -> Iterator[dict[str, Any]]:
    about, headings = file.metadata, file.schema_arrow.names
    if about.num_rows > limits.rows:
        raise too_many_rows(name, limits)
    if sum(about.row_group(index).total_byte_size for index in range(about.num_row_groups)) > limits.unpacked_bytes:
        raise too_large(name, limits.unpacked_bytes)
    if len(set(headings)) < len(headings):
        raise InputError(f"{name}: a column appears twice. Remove or rename one.")
    size = 0
    for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
        size += batch.nbytes
        if size > limits.unpacked_bytes:
            raise too_large(name, limits.unpacked_bytes)
        for values in zip(*map(_values, batch.columns), strict=True):
            yield dict(zip(headings, values, strict=True))


def _values(column: Any) -> list[Any]:
    if column.type == pyarrow.float32():  # or 0.1 would become 0.10000000149
        column = column.cast(pyarrow.string()).cast(pyarrow.float64())
    return column.to_pylist()


def _plain(value: Any, name: str) -> Any:
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            return _plain(value.decode(), name)
        return {"bytes": len(value)}  # such as an image, which is refused only in a column that is used
    if isinstance(value, str):
        if len(value) > MAX_CELL:
            raise InputError(f"{name} has a cell longer than the limit of {MAX_CELL:,} characters.")
        return valid_text(value)
    if isinstance(value, list | tuple):
        return [_plain(item, name) for item in value]
    if isinstance(value, dict):  # Parquet gives each object the fields of all the others, as nulls
        return {key: _plain(item, name) for key, item in value.items() if item is not None}
    return value
