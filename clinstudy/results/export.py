"""Exporting an unsealed study: its tables, report and bundle."""

import shutil
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from django.conf import settings

from analysis.bundle.archive import RESULTS, Progress, silent, write_bundle
from analysis.bundle.folder import staged
from analysis.exports import JUDGMENTS, export_files, write_exports
from analysis.judgments import Judgments
from clinstudy.blinding import audit
from clinstudy.models import Study
from clinstudy.results.opened import EXPORTED, Opened

BUNDLE = "bundle.zip"


def export_study(
    study: Study, folder: str | Path, actor: str, *, names: bool = False, progress: Progress = silent
) -> list[Path]:
    """Writes every file or none. With `names`, the tables name the raters; the bundle never does."""
    current, table, results = _analysed(study, names, progress)
    with staged(Path(folder), results, beside=(JUDGMENTS, BUNDLE)) as stage:
        with (stage / BUNDLE).open("wb") as target:
            bundle_into(target, current, progress)
        written = [*write_exports(stage, table, results), stage / BUNDLE]
        audit.record(study, actor, EXPORTED, file="everything", names=names)
    return [Path(folder, path.relative_to(stage)) for path in written]


def export_zip(study: Study, target: IO[bytes], actor: str, *, names: bool, progress: Progress) -> None:
    """The same files in one zip. None gets a name on the disk, so a killed worker leaves none behind."""
    current, table, results = _analysed(study, names, progress)
    # Under the home, because a system's temporary folder is often small, or held in memory.
    with ZipFile(target, "w", ZIP_DEFLATED) as archive, TemporaryFile(dir=settings.HOME) as bundle:
        for name, content in export_files(table, results):
            archive.writestr(name, content)
        bundle_into(bundle, current, progress)
        entry = ZipInfo(BUNDLE, archive.getinfo(JUDGMENTS).date_time)  # stored as it is, being dense
        entry.file_size = bundle.tell()
        bundle.seek(0)
        with archive.open(entry, "w") as member:
            shutil.copyfileobj(bundle, member)
    audit.record(study, actor, EXPORTED, file="everything", names=names)


def _analysed(study: Study, names: bool, progress: Progress) -> tuple[Opened, Judgments, dict[str, Any]]:
    current = Opened(study)  # not the cached one, whose audit trail may lack the latest exports
    progress("Computing the results", 0, 1)
    table, results = current.analysis(names)
    progress("Computing the results", 1, 1)
    return current, table, results


def bundle_into(target: IO[bytes], current: Opened, progress: Progress = silent) -> None:
    names = [name for event in current.records.events("timestamped") for name in event["details"]["files"]]
    stored = current.study.records.filter(name__in=names).order_by("name")
    timestamps = {record.name: bytes(record.content) for record in stored}
    write_bundle(target, current.records, current.file(RESULTS), current.trace_bytes, timestamps, progress)
