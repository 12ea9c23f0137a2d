"""From a path or an upload to lines of text, within stated limits."""

import gzip
import io
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import IO, Any

from analysis.errors import InputError
from analysis.tables.cells import valid_text

Source = str | os.PathLike[str] | IO[bytes]
MB = 1_000_000
MAX_CELL = 16 * MB  # characters in a cell or a line
MAX_XLSX_PARTS = 10_000
ZIP = b"PK\x03\x04"
_GZIP = b"\x1f\x8b"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_CHUNK = 1 << 16


@dataclass(frozen=True)
class Limits:
    unpacked_bytes: int = 250 * MB
    rows: int = 2_000_000


LIMITS = Limits()
# For cases and responses, which are held in memory and then stored in one transaction.
TEXTS = Limits(rows=200_000)
# For files that the operator names at a terminal and that are streamed, such as MIMIC-IV's.
LARGE = Limits(unpacked_bytes=20_000 * MB, rows=50_000_000)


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
            with _decoding(source_name(source)):
                head(stream, 1024)
        if head(stream) == _OLD_OFFICE:
            raise InputError(
                f"{source_name(source)} is an old or password-protected Office file. "
                "Save it as an Excel Workbook (.xlsx) with no password."
            )
        yield stream


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f'{name} is not UTF-8 text. Save it as UTF-8 (in Excel: "CSV UTF-8"), or as .xlsx.') from None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError(f"{name} is a damaged or incomplete gzip file. Copy or download it again.") from None


def lines(stream: IO[bytes], name: str, limits: Limits) -> Iterator[str]:
    """The lines from the start. Windows line ends become \\n, and nothing else ends a line (U+2028 does not)."""
    return chain.from_iterable(map(io.StringIO, _chunks(stream, name, limits)))


class _BorrowedText(io.TextIOWrapper):
    def close(self) -> None:
        """Leaves the underlying file open, for its owner or a second pass."""


def _chunks(stream: IO[bytes], name: str, limits: Limits) -> Iterator[str]:
    """Runs of whole lines, so that the limits cost nothing per line."""
    stream.seek(0)
    text = _BorrowedText(stream, encoding="utf-8-sig")
    with _decoding(name):
        while chunk := text.read(_CHUNK):
            rest = text.readline(MAX_CELL)
            if len(rest) == MAX_CELL:
                raise InputError(f"{name} has a line longer than the limit of {MAX_CELL:,} characters.")
            if stream.tell() > limits.unpacked_bytes:
                raise too_large(name, limits.unpacked_bytes)
            yield (chunk + rest).replace("\0", "\ufffd")


def holds_json(stream: IO[bytes]) -> bool:
    return bool(re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*["}]', head(stream, 1024)))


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
