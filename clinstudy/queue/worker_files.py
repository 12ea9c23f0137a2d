"""Notes that the operator has put on a worker, because they are too large or too sensitive to upload."""

from contextlib import suppress
from pathlib import Path

from django.conf import settings

from analysis.errors import InputError
from clinstudy.queue.dispatch import live_workers
from clinstudy.queue.kinds import MODEL

MOST_FILES = 200


def here() -> list[str]:
    """The names in this host's folder."""
    with suppress(OSError):
        files = [path for path in settings.NOTES_FOLDER.iterdir() if path.is_file()]
        return sorted(path.name for path in files if path.name.isprintable() and path.name[0] != ".")[:MOST_FILES]
    return []


def path_here(name: str) -> Path:
    if name not in here():
        raise InputError(f"The file {name} is no longer on the worker.")
    return settings.NOTES_FOLDER / name


def _by_worker() -> list[list[str]]:
    return list(live_workers().filter(queue=MODEL).values_list("files", flat=True))


def offered() -> list[str]:
    return sorted({name for names in _by_worker() for name in names})


def require_together(names: list[str]) -> None:
    if names and not any(set(names) <= set(held) for held in _by_worker()):
        wanted = " and ".join(repr(name[:100]) for name in names)
        raise InputError(f"No worker that is online has {wanted} in its folder of notes.")
