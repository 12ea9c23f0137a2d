"""Concept centers in storage, where workers on any host can fetch them."""

import json
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

from django.conf import settings

from analysis.errors import InputError
from clinstudy import files
from clinstudy.models import CenterSet

DESCRIPTION = "centers.json"


def center_set(name: str) -> CenterSet:
    found = CenterSet.objects.filter(name=name).first()
    if found is None:
        raise InputError(f"There are no concept centers named {name!r}. Fit them first.")
    return found


def pack(folder: Path, archive: IO[bytes]) -> None:
    """All but the cache. Entries carry no date, so the same files give the same hash."""
    with zipfile.ZipFile(archive, "w") as zipped:
        for path in sorted(folder.rglob("*")):
            name = path.relative_to(folder)
            if path.is_file() and name.parts[0] != "cache":
                with (
                    path.open("rb") as source,
                    zipped.open(zipfile.ZipInfo(name.as_posix()), "w", force_zip64=True) as entry,
                ):
                    shutil.copyfileobj(source, entry)


def register(folder: Path, name: str = "") -> CenterSet:
    """Without a name, the folder's is used, with the start of its hash: a name never comes to mean other centers."""
    if not (folder / DESCRIPTION).is_file():
        raise InputError(f"{folder} holds no concept centers. Make them with `clinstudy centers fit`.")
    about = json.loads((folder / DESCRIPTION).read_bytes())
    with TemporaryFile(dir=settings.HOME) as archive:
        pack(folder, archive)
        stored = files.put("centers", archive)
    name = name or f"{folder.resolve().name[:80]}-{stored.sha256[:8]}"
    fields = {"model": about["model_id"], "about": about, "key": stored.key, "sha256": stored.sha256}
    centers, created = CenterSet.objects.get_or_create(name=name, defaults=fields)
    if not created:
        files.delete(stored.key)
    if centers.sha256 != stored.sha256:
        raise InputError(f"Other concept centers are already named {name!r}.")
    return centers


def unpacked(name: str) -> Path:
    centers = center_set(name)
    folder = settings.HOME / "cache" / "centers" / centers.sha256
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent) as scratch:
            archive = files.fetch(centers.key, centers.sha256, Path(scratch) / "centers.zip")
            shutil.unpack_archive(archive, Path(scratch) / "centers")
            with suppress(OSError):  # Another worker on this host got there first.
                (Path(scratch) / "centers").rename(folder)
    return folder
