"""Files in storage, each known by its key and checked against its hash."""

import hashlib
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import IO, Any, NamedTuple

from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage

from analysis.errors import InputError


class StorageError(InputError):
    """Storage is full, unreachable or damaged."""


class Missing(StorageError):
    """Storage answers, and has no such file."""


class Stored(NamedTuple):
    key: str
    sha256: str


class DurableStorage(FileSystemStorage):
    """Flushes each file to the disk, so that a committed row never names a file that a power cut took."""

    def __init__(self, **options: Any) -> None:
        super().__init__(file_permissions_mode=0o600, directory_permissions_mode=0o700, **options)

    def save(self, name: str | None, content: IO[Any], max_length: int | None = None) -> str:
        try:
            name = super().save(name, content, max_length)
        except OSError:
            with suppress(OSError):
                self.delete(str(name))  # A full disk would otherwise stay full of this file's first part.
            raise
        for path in (self.path(name), Path(self.path(name)).parent):
            descriptor = os.open(path, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)
        return name


@contextmanager
def _faults(failure: str) -> Iterator[None]:
    """Any error counts: S3's come from four libraries, which local storage should not have to import."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        kind = Missing if isinstance(error, FileNotFoundError) else StorageError
        raise kind(f"Storage could not {failure}: {' '.join(str(error).split())}") from error


def digest_of(file: Any) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()


def put(folder: str, content: bytes | IO[bytes]) -> Stored:
    """Keys are random, so that a half-written file is never mistaken for a whole one."""
    file = BytesIO(content) if isinstance(content, bytes) else content
    file.seek(0)
    digest = digest_of(file)
    return Stored(put_at(f"{folder}/{uuid.uuid4().hex}", file), digest)


def put_at(key: str, content: IO[bytes]) -> str:
    content.seek(0)
    with _faults("take the file, so nothing was changed"):
        return default_storage.save(key, File(content))


def stream(key: str) -> File:
    """For files too large to hold in memory."""
    with _faults(f"give back {key}"):
        return default_storage.open(key)


def _chunks(file: File) -> Iterator[bytes]:
    with _faults(f"give back {file.name}"):
        yield from file.chunks(2**20)


def copy(file: File, write: Callable[[bytes], object]) -> str:
    """Closes the file, and returns its hash."""
    digest = hashlib.sha256()
    with file:
        for chunk in _chunks(file):
            digest.update(chunk)
            write(chunk)
    return digest.hexdigest()


def _copy(key: str, expected_sha256: str, target: IO[bytes]) -> None:
    with _faults(f"give back {key}"):
        found = copy(stream(key), target.write)
    if found != expected_sha256:
        raise StorageError(f"The stored file {key} is not the one that was written. Restore it from a backup.")


def get(key: str, expected_sha256: str) -> bytes:
    _copy(key, expected_sha256, content := BytesIO())
    return content.getvalue()


def fetch(key: str, expected_sha256: str, path: Path) -> Path:
    with path.open("wb") as target:
        _copy(key, expected_sha256, target)
    return path


def keys_in(folder: str) -> list[str]:
    with suppress(Missing), _faults(f"list {folder}"):
        return [f"{folder}/{name}" for name in default_storage.listdir(folder)[1]]
    return []


def delete(key: str) -> None:
    with _faults(f"delete {key}"):
        default_storage.delete(key)
