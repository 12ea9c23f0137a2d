"""Writing a folder of results whole, or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from analysis.errors import InputError


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yields a folder on the same disk, whose files are renamed into place only once all are written."""
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial-", dir=folder) as stage:
            yield Path(stage)
            _move_in(Path(stage), folder)
    except OSError as error:
        raise InputError(f"The results could not be written to {folder}: {error.strerror or error}.") from error
    finally:
        for path in created:
            with suppress(OSError):
                path.rmdir()  # succeeds only where nothing was moved in


def _move_in(stage: Path, folder: Path) -> None:
    moves = {path: folder / path.relative_to(stage) for path in sorted(stage.rglob("*")) if path.is_file()}
    for source, target in moves.items():
        with source.open("rb+") as file:
            os.fsync(file.fileno())  # a network disk may say only now that it is full
        if target.is_dir():
            raise InputError(f"{target} is a folder, and the results need that name for a file.")
        target.parent.mkdir(exist_ok=True)
    for source, target in moves.items():
        source.replace(target)
