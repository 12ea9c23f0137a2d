"""A file's text: its encoding, and its lines within stated limits."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import IO

from analysis.errors import InputError
from analysis.tables.cells import shown
from analysis.tables.files import MAX_CELL, MB, Limits, gunzipping, head, too_large

_CHUNK = 1 << 16
_SAMPLE = 32 * MB  # how far into a file its encoding is judged
_UTF_8 = "utf_8"
_FOUND_UNASKED = {_UTF_8: "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
# Python's own codecs, in which no program saves a table. Some yield text that cannot be stored.
_NOT_FOR_FILES = {"unicode-escape", "raw-unicode-escape", "utf-7", "idna", "punycode", "undefined"}
# UTF-8's accented letters, signs, dashes and curly quotes, which Windows-1252 would turn into Ã© and â€™.
_UTF_8_INSIDE = re.compile(rb"\xc3[\x80-\xbf]|\xc2[\xa0-\xbf]|\xe2[\x80\x86\x88\x89][\x80-\xbf]")
_MENDING = 'Save it as UTF-8 (in Excel: "CSV UTF-8") or as .xlsx, or name its encoding.'


class _BorrowedText(io.TextIOWrapper):
    def close(self) -> None:
        """Leaves the underlying file open, for its owner or a second pass."""


class Text:
    """A file that can be read several times, one pass after another. Windows line ends become \\n."""

    def __init__(self, stream: IO[bytes], name: str, limits: Limits, encoding: str = "") -> None:
        self._stream, self.name, self.limits = stream, name, limits
        with gunzipping(name):
            codec = _named_codec(encoding) if encoding else _found_codec(stream, name)
        self.encoding = _FOUND_UNASKED.get(codec.replace("-", "_"), encoding)
        self._codec = "utf-8-sig" if self.encoding == "UTF-8" else codec

    def start(self) -> str:
        return head(self._stream, 2048).decode(self._codec, "replace").lstrip("\ufeff").lstrip()

    def lines(self) -> Iterator[str]:
        """Only a line end ends a line: U+2028 does not."""
        return chain.from_iterable(map(io.StringIO, self._whole_lines()))

    def _whole_lines(self) -> Iterator[str]:
        """Runs of whole lines, so that the limits cost nothing per line."""
        with self._from_start() as text:
            while chunk := text.read(_CHUNK):
                rest = text.readline(MAX_CELL)
                if len(rest) == MAX_CELL:
                    raise InputError(f"{self.name} has a line longer than the limit of {MAX_CELL:,} characters.")
                yield self._checked(chunk + rest)

    def chunks(self, size: int) -> Iterator[str]:
        with self._from_start() as text:
            while chunk := text.read(size):
                yield self._checked(chunk)

    def _checked(self, chunk: str) -> str:
        if self._stream.tell() > self.limits.unpacked_bytes:
            raise too_large(self.name, self.limits.unpacked_bytes)
        return chunk.replace("\0", "\ufffd")

    @contextmanager
    def _from_start(self) -> Iterator[IO[str]]:
        self._stream.seek(0)
        try:
            with gunzipping(self.name):
                yield _BorrowedText(self._stream, encoding=self._codec)
        except UnicodeError:
            raise InputError(f"{self.name} is not {self.encoding} text. {_MENDING}") from None


def _named_codec(encoding: str) -> str:
    with suppress(LookupError, ValueError):
        codec = codecs.lookup(encoding).name
        b"    ".decode(codec, "replace")  # refuses codecs that are not for text, such as zlib
        if codec not in _NOT_FOR_FILES:
            return codec
    raise InputError(f"{shown(encoding)} is not an encoding. Name one such as utf-8, windows-1250 or gbk.")


def _found_codec(stream: IO[bytes], name: str) -> str:
    """Valid UTF-8 is never put to the library, which judges by how ordinary a text looks and could be wrong."""
    stream.seek(0)
    with suppress(UnicodeDecodeError):
        text = _BorrowedText(stream, encoding=_UTF_8)
        while text.read(_CHUNK) and stream.tell() < _SAMPLE - MB:
            pass
        return _UTF_8
    from charset_normalizer import from_bytes

    sample = head(stream, _SAMPLE)
    match = from_bytes(sample, cp_isolation=list(_FOUND_UNASKED), preemptive_behaviour=False).best()
    if match is None:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. {_MENDING}")
    if match.encoding == "cp1252" and (sample.startswith(codecs.BOM_UTF8) or _UTF_8_INSIDE.search(sample)):
        raise InputError(f"{name} is partly in UTF-8 and partly in another encoding. {_MENDING}")
    return match.encoding
