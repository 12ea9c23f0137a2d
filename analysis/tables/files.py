"""From a path or an upload to its bytes, and the limits on them."""

import gzip
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any

from analysis.errors import InputError
from analysis.tables.cells import valid_text

Source = str | os.PathLike[str] | IO[bytes]
MB = 1_000_000
MAX_CELL = 16 * MB  # characters in a cell or a line
MAX_XLSX_PARTS = 10_000
ZIP = b"PK\x03\x04"
_GZIP = b"\x1f\x8b"
OLD_OFFICE = b"\xd0\xcf\x11\xe0"
PARQUET = b"PAR1"


@dataclass(frozen=True)
class Limits:
    unpacked_bytes: int = 250 * MB
    rows: int = 2_000_000


LIMITS = Limits()
# For cases and responses, which are held in memory and then stored in one transaction.
TEXTS = Limits(rows=200_000)
# For files that the operator names at a terminal and that are streamed, such as MIMIC-IV's.
LARGE = Limits(unpacked_bytes=20_000 * MB, rows=50_000_000)


def held_bytes(limits: Limits) -> int:
    """A workbook's texts are all held in memory, so the limit for streamed files does not apply."""
    return min(limits.unpacked_bytes, LIMITS.unpacked_bytes)


def source_name(source: Source) -> str:
    """The file's name for messages, without its folder."""
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return valid_text(os.path.basename(name)) if isinstance(name, str | os.PathLike) else "the file"


def too_large(name: str, limit: int) -> InputError:
    return InputError(f"{name} holds more than the limit of {limit / MB:,g} MB when unpacked. Split it.")


def too_many_rows(name: str, limits: Limits) -> InputError:
    return InputError(f"{name} has more than the limit of {limits.rows:,} rows. Split it.")


def head(stream: IO[bytes], size: int = 4) -> bytes:
    stream.seek(0)
    start = stream.read(size)
    stream.seek(0)
    return start


@contextmanager
def unpacked(source: Source) -> Iterator[IO[bytes]]:
    """The source's bytes, gunzipped if need be, and seekable. A file object that was passed in stays open."""
    with ExitStack() as stack:
        stream: Any = stack.enter_context(open(source, "rb")) if isinstance(source, str | os.PathLike) else source
        if not stream.seekable():
            pipe = stream
            stream = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, stream)
        if head(stream).startswith(_GZIP):
            stream = stack.enter_context(gzip.GzipFile(fileobj=stream, mode="rb"))
            with gunzipping(source_name(source)):
                head(stream, 2048)
        yield stream


@contextmanager
def gunzipping(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError(f"{name} is a damaged or incomplete gzip file. Copy or download it again.") from None


def check_xlsx_size(file: Source, name: str, limit: int = LIMITS.unpacked_bytes) -> None:
    """Refuses a workbook that unpacks to over `limit` bytes, or is no workbook, before anything is unpacked.

    The declared sizes can be trusted, because zipfile never yields more than a part declares.
    """
    try:
        with zipfile.ZipFile(file) as archive:
            parts = archive.infolist()
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError):
        raise not_a_workbook(name) from None
    if len(parts) > MAX_XLSX_PARTS:
        raise InputError(f"{name} has more than the limit of {MAX_XLSX_PARTS:,} parts.")
    if sum(part.file_size for part in parts) > limit:
        raise too_large(name, limit)
    if not isinstance(file, str | os.PathLike):
        file.seek(0)


def not_a_workbook(name: str) -> InputError:
    return InputError(f"{name} is damaged, or is not an Excel workbook. Save it as an Excel Workbook (.xlsx).")
