"""Files in storage, each known by its key and checked against its hash."""

import hashlib
import os
import uuid
from io import BytesIO
from pathlib import Path
from typing import IO, Any, NamedTuple

from botocore.exceptions import BotoCoreError, ClientError
from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, default_storage

from analysis.errors import InputError

FAULTS = (OSError, BotoCoreError, ClientError)


class StorageError(InputError):
    """Storage is full, unreachable or damaged."""


class Stored(NamedTuple):
    key: str
    sha256: str


class DurableStorage(FileSystemStorage):
    """Flushes each file to the disk, so that a committed row never names a file that a power cut took."""

    def save(self, name: str | None, content: IO[Any], max_length: int | None = None) -> str:
        name = super().save(name, content, max_length)
        for path in (self.path(name), Path(self.path(name)).parent):
            descriptor = os.open(path, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)
        return name


def put(folder: str, content: bytes | IO[bytes]) -> Stored:
    """Keys are random, so that a half-written file is never mistaken for a whole one."""
    file = ContentFile(content) if isinstance(content, bytes) else File(content)
    file.seek(0)
    digest = hashlib.file_digest(file.file, "sha256").hexdigest()  # type: ignore[arg-type]
    file.seek(0)
    try:
        return Stored(default_storage.save(f"{folder}/{uuid.uuid4().hex}", file), digest)
    except FAULTS as error:
        raise StorageError(f"Storage could not take the file, so nothing was changed: {error}") from error


def stream(key: str) -> File:
    """For files too large to hold in memory."""
    try:
        return default_storage.open(key)
    except FAULTS as error:
        raise StorageError(f"Storage could not give back {key}: {error}") from error


def _copy(key: str, expected_sha256: str, target: IO[bytes]) -> None:
    digest = hashlib.sha256()
    try:
        with stream(key) as file:
            for chunk in file.chunks(2**20):
                digest.update(chunk)
                target.write(chunk)
    except FAULTS as error:
        raise StorageError(f"Storage could not give back {key}: {error}") from error
    if digest.hexdigest() != expected_sha256:
        raise StorageError(f"The stored file {key} is not the one that was written. Restore it from a backup.")


def get(key: str, expected_sha256: str) -> bytes:
    _copy(key, expected_sha256, content := BytesIO())
    return content.getvalue()


def fetch(key: str, expected_sha256: str, path: Path) -> Path:
    with path.open("wb") as target:
        _copy(key, expected_sha256, target)
    return path


def delete(key: str) -> None:
    try:
        default_storage.delete(key)
    except FAULTS as error:
        raise StorageError(f"Storage could not delete {key}: {error}") from error
