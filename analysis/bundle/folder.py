"""Writing a folder of results whole or not at all, and never over or among another study's."""

import fcntl
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from analysis.errors import InputError
from analysis.exports import JUDGMENTS, export_names

RESULTS = "results.json"
PARTIAL = ".partial-"


@contextmanager
def staged(folder: Path, results: dict[str, Any], *, beside: Sequence[str] = ()) -> Iterator[Path]:
    """Yields a folder on the same disk, whose files are renamed into place only once all are written.

    The files are the report and tables of `results`, and those named in `beside`. They replace the same study's.
    """
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _alone_in(folder):
            outdated = _outdated(folder, results, beside)
            for left_by_a_kill in folder.glob(f"{PARTIAL}????????"):
                shutil.rmtree(left_by_a_kill, ignore_errors=True)
            with TemporaryDirectory(prefix=PARTIAL, dir=folder) as stage:
                yield Path(stage)
                _move_in(Path(stage), folder, outdated)
    except OSError as error:
        raise InputError(f"The results could not be written to {folder}: {error.strerror or error}.") from error
    finally:
        for path in created:
            with suppress(OSError):
                path.rmdir()  # succeeds only where nothing was moved in


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network disks cannot lock a folder
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _outdated(folder: Path, results: dict[str, Any], beside: Sequence[str]) -> set[str]:
    """The tables and figures that this study's earlier export has and this one lacks. Refuses another's folder."""
    names = _report_names(results)
    try:
        earlier = json.loads((folder / RESULTS).read_bytes())
        fingerprint = earlier["study"]["fingerprint"]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        if taken := sorted(name for name in {*names, *beside} if (folder / name).exists()):
            raise InputError(
                f"{folder / taken[0]} is not from these results, and would be replaced. Choose another folder."
            ) from None
        return set()
    if fingerprint != results["study"]["fingerprint"]:
        raise InputError(f"{folder} holds the results of another study or table. Choose another folder.")
    with suppress(KeyError, TypeError, ValueError):  # another release's results may not give today's report
        return _report_names(earlier) - names
    return set()


def _report_names(results: dict[str, Any]) -> set[str]:
    return set(export_names(results)) - {JUDGMENTS}


def _move_in(stage: Path, folder: Path, outdated: set[str]) -> None:
    # The results file is moved first, because it marks the folder as ours. If the process is killed half way, a second
    # run can then replace what is there.
    written = sorted((path for path in stage.rglob("*") if path.is_file()), key=lambda path: path.name != RESULTS)
    moves = {path: folder / path.relative_to(stage) for path in written}
    for source, target in moves.items():
        with source.open("rb+") as file:
            os.fsync(file.fileno())  # a network disk may say only now that it is full
        if target.is_dir():
            raise InputError(f"{target} is a folder, and the results need that name for a file.")
        target.parent.mkdir(exist_ok=True)
    for source, target in moves.items():
        source.replace(target)
    for name in outdated:
        if ".." not in name:  # the names derive from a file that anyone may have edited
            (folder / name).unlink(missing_ok=True)
