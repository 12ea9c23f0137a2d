"""Files in storage, each known by its key and checked against its hash."""

import os
import uuid
from hashlib import file_digest
from pathlib import Path
from typing import IO, Any, NamedTuple

from botocore.exceptions import BotoCoreError, ClientError
from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, default_storage

from analysis.canonical import sha256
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
    digest = file_digest(file.file, "sha256").hexdigest()  # type: ignore[arg-type]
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


def get(key: str, expected_sha256: str) -> bytes:
    try:
        with stream(key) as file:
            content: bytes = file.read()
    except FAULTS as error:
        raise StorageError(f"Storage could not give back {key}: {error}") from error
    if sha256(content) != expected_sha256:
        raise StorageError(f"The stored file {key} is not the one that was written. Restore it from a backup.")
    return content


def delete(key: str) -> None:
    try:
        default_storage.delete(key)
    except FAULTS as error:
        raise StorageError(f"Storage could not delete {key}: {error}") from error
