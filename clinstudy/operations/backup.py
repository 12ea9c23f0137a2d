"""Writing the database and the files that it names, as they were at one moment, while people go on rating."""

import glob
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from django.apps import apps
from django.conf import settings
from django.db import DatabaseError, connection, models
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from analysis.errors import InputError
from clinstudy.core import files
from clinstudy.core.stray_copies import empty_the_log
from clinstudy.models import Job
from clinstudy.operations import archive
from clinstudy.operations.archive import Index, Progress, Table
from clinstudy.operations.stale_files import delete_stale_files
from generation.files import replacing

ATTEMPTS = 4
SHA256 = re.compile(r"[0-9a-f]{64}")


def back_up(path: Path, progress: Progress) -> Index:
    """A backup that lacks a file is still written, but under another name, so that it replaces no whole one."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file. Name the backup itself, such as backup.zip.")
    try:
        if path.exists() and path.stat().st_size and not _is_a_backup(path):
            raise InputError(f"{path} is not a backup, and would be replaced. Choose another name.")
        for left_by_a_kill in path.parent.glob(f".{'[0-9a-f]' * 32}.{glob.escape(path.name)}"):
            left_by_a_kill.unlink(missing_ok=True)
        with replacing(path) as partial:
            partial.touch(0o600)  # it holds the key to the blind
            with partial.open("wb") as target:
                index, lost = _write_until_settled(target, progress)
                target.flush()
                os.fsync(target.fileno())
            if lost:
                kept = partial.replace(path.with_name(f"{path.name}.incomplete"))
                raise InputError(f"{_describe(lost)} The rest is in {kept}.")
    except OSError as error:
        raise InputError(f"The backup could not be written to {path}: {error.strerror or error}.") from error
    return index


def send_backup(stream: IO[bytes], progress: Progress) -> Index:
    """Through a file with no name, which a kill cannot leave behind."""
    with TemporaryFile(dir=settings.HOME) as target:
        index, lost = _write_until_settled(target, progress)
        if lost:
            raise InputError(f"{_describe(lost)} To keep the rest, back up to a file.")
        target.seek(0)
        shutil.copyfileobj(target, stream)
    return index


def _is_a_backup(path: Path) -> bool:
    with suppress(BadZipFile), ZipFile(path) as zipped:
        return archive.INDEX in zipped.namelist()
    return False


def _describe(lost: set[str]) -> str:
    return f"Stored files are missing or damaged ({len(lost):,}), such as {min(lost)}."


def _write_until_settled(target: IO[bytes], progress: Progress) -> tuple[Index, set[str]]:
    """A file deleted since the snapshot, as by an erasure, calls for a new one. A file that stays away is lost."""
    delete_stale_files()
    before: set[str] = set()
    for _ in range(ATTEMPTS):
        target.seek(0)
        target.truncate()
        index, lost = _write(target, progress)
        if lost <= before:
            return index, lost
        before = lost
    raise InputError("Stored files kept being deleted during the backup. Try again when no draft is being regenerated.")


def _write(target: IO[bytes], progress: Progress) -> tuple[Index, set[str]]:
    named: dict[str, str] = {}
    tables, copied, kept = {}, {}, archive.kept_models(apps)
    with ZipFile(target, "w", ZIP_DEFLATED, compresslevel=1) as zipped:
        with _snapshot():
            migrations = sorted(MigrationRecorder(connection).applied_migrations())
            moment = timezone.now().isoformat(timespec="seconds")
            for done, (table, model) in enumerate(kept.items(), 1):
                with zipped.open(archive.table_member(table), "w", force_zip64=True) as member:
                    tables[table] = _write_table(model, member, named)
                progress("Copying tables", done, len(kept))
        # Stored files never change, so the snapshot need not be held for them.
        for done, key in enumerate(named, 1):
            if sha256 := _write_file(key, zipped):
                copied[key] = sha256
            progress("Copying files", done, len(named))
        index = Index(
            format=archive.FORMAT,
            release=version("clinstudy"),
            created_at=moment,
            migrations=migrations,
            tables=tables,
            files=copied,
        )
        zipped.writestr(archive.INDEX, index.model_dump_json(indent=1))
    return index, {key for key, sha256 in named.items() if sha256 and copied.get(key) != sha256}


@contextmanager
def _snapshot() -> Iterator[None]:
    """Not `atomic`, which on SQLite takes the write lock and would stall every rater."""
    begin = "BEGIN DEFERRED" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    with connection.cursor() as cursor:
        cursor.execute(begin)
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")
            with suppress(DatabaseError):
                empty_the_log()  # of rows that were erased while the snapshot held them


def _write_table(model: type[models.Model], member: IO[bytes], named: dict[str, str]) -> Table:
    fields = model._meta.local_concrete_fields
    rows = model._base_manager.order_by("pk").values_list(*(field.attname for field in fields))
    count = 0
    for row in rows.iterator(chunk_size=500):
        line = archive.encode_row(row)
        member.write(f"{line}\n".encode())
        count += 1
        if "/" in line:
            for key, sha256 in _files_named(_without_uploads(row, fields) if model is Job else row):
                named[key] = sha256 or named.get(key, "")
    return Table(columns=[str(field.column) for field in fields], rows=count)


def _without_uploads(row: Sequence[Any], fields: Sequence[models.Field]) -> list[Any]:
    """Notes that wait for a job may be patients'. They are deleted when it ends, so no backup may keep them."""
    return [value for field, value in zip(fields, row, strict=True) if field.name != "params"]


def _files_named(values: Sequence[Any]) -> Iterator[tuple[str, str]]:
    """Whatever looks like a storage key, with the hash that follows it. Without one, it may be only a name."""
    texts = [value for value in values if isinstance(value, str)]
    for text, following in zip(texts, [*texts[1:], ""], strict=False):
        if archive.STORAGE_KEY.fullmatch(text):
            yield text, following if SHA256.fullmatch(following) else ""
    for value in values:
        if isinstance(value, dict | list):
            yield from _files_named(list(value.values()) if isinstance(value, dict) else value)


def _write_file(key: str, zipped: ZipFile) -> str:
    """Its hash, or nothing if storage has no such file. Traces and zips are stored as they are, being dense."""
    try:
        source = files.stream(key)
    except files.Missing:
        return ""
    with zipped.open(ZipInfo(archive.file_member(key)), "w", force_zip64=True) as member:
        return files.copy(source, member.write)
