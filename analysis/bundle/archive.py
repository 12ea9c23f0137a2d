"""The bundle as a zip file."""

import hashlib
import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import IO, Any, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import msgspec
from pydantic import TypeAdapter, ValidationError

from analysis.bundle.progress import Progress, silent
from analysis.bundle.records import (
    CLOSING,
    CLOSING_FORMAT,
    ROWS,
    ROWS_BY_FORMAT,
    SEAL,
    JudgmentRow,
    Records,
    layout_lines,
    lines,
    parse,
    require_known,
)
from analysis.bundle.revisions import read_revisions
from analysis.canonical import canonical, sha256_of_pieces
from analysis.errors import InputError
from analysis.manifest import MANIFEST_FORMAT, Manifest

BUNDLE_FORMAT = 1  # of the zip and its index; the records in it have formats of their own
INDEX, RESULTS, JUDGMENT_LINES = "index.json", "results.json", "judgments.jsonl"
FINGERPRINTED = {SEAL: "manifest.json", CLOSING: "closing.json"}
RECORD_FILES = (*FINGERPRINTED.values(), *(f"{name}.jsonl" for name in ROWS))
MB = 2**20
MAX_MEMBERS, MAX_MEMBER_BYTES = 1_000_000, 2048 * MB
FREE_BYTES, MAX_RATIO = 32 * MB, 100  # real records pack about 5 to 30 times
ZIP_FAULTS = (BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError)


def trace_file(trace_sha256: str) -> str:
    return f"traces/{trace_sha256}.safetensors"


def trace_hashes(manifest: Manifest) -> list[str]:
    hashes = {entry["trace_sha256"] for case in manifest["cases"] for entry in case["responses"].values()}
    return sorted(each for each in hashes if each is not None)


def record_files(records: Records) -> Iterator[tuple[str, Iterable[bytes]]]:
    """Each file in pieces. All but the judgments, whose whole rows `records` does not keep."""
    yield FINGERPRINTED[SEAL], [records.manifest_bytes]
    yield FINGERPRINTED[CLOSING], [canonical(records.closing)]
    yield "layouts.jsonl", [layout_lines(records.layouts)]
    for name in ROWS:
        if name not in ("layouts", "judgments"):
            yield f"{name}.jsonl", (lines([row]) for row in getattr(records, name))


def index_of(hashes: Mapping[str, str], bundle_format: int = BUNDLE_FORMAT) -> bytes:
    return canonical({"format": bundle_format, "files": dict(hashes)})


def write_bundle(
    target: IO[bytes],
    records: Records,
    judgment_lines: IO[bytes],
    results: bytes,
    trace_bytes: Callable[[str], bytes],
    timestamps: Mapping[str, bytes],
    progress: Progress = silent,
) -> None:
    """Holds one trace at a time. `timestamps` are by file name. The same records give the same bytes."""
    hashes: dict[str, str] = {}
    # Higher levels take several times as long, for a bundle that is little smaller.
    with ZipFile(target, "w", ZIP_DEFLATED, compresslevel=1) as archive:

        def add(name: str, pieces: Iterable[bytes], *, dense: bool = False) -> None:
            digest = hashlib.sha256()
            with archive.open(ZipInfo(name) if dense else name, "w", force_zip64=name == JUDGMENT_LINES) as member:
                for piece in pieces:
                    member.write(piece)
                    digest.update(piece)
            archive.getinfo(name).external_attr = 0o644 << 16
            hashes[name] = digest.hexdigest()

        for name, pieces in record_files(records):
            add(name, pieces)
        for name, content in {RESULTS: results, **timestamps}.items():
            add(name, [content])
        judgment_lines.seek(0)
        add(JUDGMENT_LINES, iter(partial(judgment_lines.read, MB), b""))
        traces = trace_hashes(records.manifest)
        for done, trace in enumerate(traces, 1):
            add(trace_file(trace), [trace_bytes(trace)], dense=True)  # floats hardly pack
            progress("Packing traces", done, len(traces))
        add(INDEX, [index_of(hashes)])


class Archive:
    """A bundle from a stranger. It is never unpacked to disk, and no member is read past its declared size."""

    def __init__(self, source: IO[bytes]) -> None:
        packed = source.seek(0, os.SEEK_END)
        try:
            self.zip = ZipFile(source)
        except ZIP_FAULTS as error:
            raise InputError(f"This is not a zip file, or it is damaged: {error}.") from error
        members = self.zip.infolist()
        self.copies = Counter(member.filename for member in members)
        sizes = [member.file_size for member in members]
        if len(sizes) > MAX_MEMBERS or max(sizes, default=0) > MAX_MEMBER_BYTES:
            raise InputError(f"A bundle has at most {MAX_MEMBERS:,} files of {MAX_MEMBER_BYTES // MB:,} MB each.")
        if sum(sizes) > max(FREE_BYTES, MAX_RATIO * packed):
            raise InputError(f"This unpacks to over {MAX_RATIO} times its size, which no study's bundle does.")
        if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members):
            raise InputError("A bundle's files are stored or deflated, and this uses another compression.")

    @contextmanager
    def _open(self, name: str) -> Iterator[IO[bytes]]:
        if name not in self.copies:
            raise InputError(f"{name} is missing.")
        try:
            with self.zip.open(name) as file:
                yield file
        except (*ZIP_FAULTS, OSError) as error:
            raise InputError(f"{name} is damaged: {error}.") from error

    def read(self, name: str) -> bytes:
        with self._open(name) as file:
            return file.read(self.zip.getinfo(name).file_size + 1)

    def sha256(self, name: str) -> str:
        with self._open(name) as file:
            return sha256_of_pieces(iter(partial(file.read, MB), b""))

    def _lines(self, name: str) -> Iterator[list[bytes]]:
        """About a megabyte of whole lines at a time."""
        with self._open(name) as file:
            while block := file.read(MB) + file.readline():
                yield block.splitlines()

    def json(self, name: str) -> dict[str, Any]:
        try:
            value = parse(self.read(name))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name} is not valid JSON: {error}.") from error
        if not isinstance(value, dict):
            raise InputError(f"{name} does not hold a JSON object.")
        return value

    def records(self) -> Records:
        manifest = self.json(FINGERPRINTED[SEAL])
        closing = self.json(FINGERPRINTED[CLOSING])
        require_known(FINGERPRINTED[SEAL], manifest.get("format"), MANIFEST_FORMAT)
        kinds = ROWS_BY_FORMAT[require_known(FINGERPRINTED[CLOSING], closing.get("format"), CLOSING_FORMAT)]
        rows = {name: self._rows(f"{name}.jsonl", kind) for name, kind in kinds.items() if name != "judgments"}
        judgments = read_revisions(self.judgment_blocks(kinds["judgments"]))
        return Records(cast(Manifest, manifest), closing, judgments=judgments, **rows)

    def judgment_blocks(self, kind: type[JudgmentRow] = JudgmentRow) -> Iterator[list[JudgmentRow]]:
        decode, before = msgspec.json.Decoder(kind).decode, 0
        for block in self._lines(JUDGMENT_LINES):
            rows: list[JudgmentRow] = []
            try:
                for line in block:
                    rows.append(decode(line))
            except (msgspec.DecodeError, UnicodeError) as error:
                raise InputError(f"{JUDGMENT_LINES}, line {before + len(rows) + 1}: {error}") from error
            before += len(rows)
            yield rows

    def _rows(self, name: str, kind: Any) -> list[Any]:
        adapter, rows = TypeAdapter(kind), []
        for number, line in enumerate(chain.from_iterable(self._lines(name)), 1):
            try:
                rows.append(adapter.validate_json(line))
            except ValidationError as error:
                first = error.errors()[0]
                raise InputError(f"{name}, line {number}: {first['msg']} {list(first['loc']) or ''}") from error
        return rows
