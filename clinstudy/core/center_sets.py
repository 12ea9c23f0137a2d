"""Concept centers in storage, where workers on any host can fetch them."""

import shutil
import zipfile
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

from django.conf import settings

from analysis.errors import InputError
from clinstudy.core import files
from clinstudy.models import CenterSet


def center_set(name: str) -> CenterSet:
    found = CenterSet.objects.filter(name=name).first()
    if found is None:
        raise InputError(f"There are no concept centers named {name!r}. Fit them first.")
    return found


def fitted_models(order: str = "-id") -> dict[str, str]:
    """The model of each set of centers, by the set's name. The latest comes first unless another order is given."""
    return dict(CenterSet.objects.order_by(order).values_list("name", "model"))


def choices(models: dict[str, str], empty: str) -> list[tuple[str, str]]:
    """The sets of `fitted_models` as a form offers them, after the choice of none."""
    return [("", empty), *((name, f"{name} ({model.rpartition('/')[2]})") for name, model in models.items())]


def _pack(paths: list[Path], archive: IO[bytes]) -> None:
    """Entries carry no date, so the same files give the same hash."""
    with zipfile.ZipFile(archive, "w") as zipped:
        for path in paths:
            with path.open("rb") as source, zipped.open(zipfile.ZipInfo(path.name), "w", force_zip64=True) as entry:
                shutil.copyfileobj(source, entry)


def register(folder: Path, name: str = "") -> CenterSet:
    """Without a name, the folder's is used, with the start of its hash: a name never comes to mean other centers."""
    from generation.centers import Centers

    fitted = Centers.load(folder)
    with TemporaryFile(dir=settings.HOME) as archive:
        _pack(fitted.files, archive)
        stored = files.put("centers", archive)
    name = name or f"{folder.resolve().name[:80]}-{stored.sha256[:8]}"
    fields = {"model": fitted.model_id, "about": fitted.about, "key": stored.key, "sha256": stored.sha256}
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
