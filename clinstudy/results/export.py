"""Exporting an unsealed study: its tables, report and bundle."""

from pathlib import Path
from typing import IO

from analysis.bundle.archive import RESULTS, Progress, silent, write_bundle
from analysis.bundle.folder import staged
from analysis.exports import write_exports
from clinstudy.blinding import audit
from clinstudy.models import Study
from clinstudy.results.opened import EXPORTED, Opened

BUNDLE = "bundle.zip"


def export_study(
    study: Study, folder: str | Path, actor: str, *, names: bool = False, progress: Progress = silent
) -> list[Path]:
    """Writes every file or none. With `names`, the tables name the raters; the bundle never does."""
    current = Opened(study)  # not the cached one, whose audit trail may lack the latest exports
    progress("Computing the results", 0, 1)
    table, results = current.analysis(names)
    progress("Computing the results", 1, 1)
    with staged(Path(folder)) as stage:
        with (stage / BUNDLE).open("wb") as target:
            bundle_into(target, current, progress)
        written = [*write_exports(stage, table, results), stage / BUNDLE]
        audit.record(study, actor, EXPORTED, file="everything", names=names)
    return [Path(folder, path.relative_to(stage)) for path in written]


def bundle_into(target: IO[bytes], current: Opened, progress: Progress = silent) -> None:
    names = [name for event in current.records.events("timestamped") for name in event["details"]["files"]]
    stored = current.study.records.filter(name__in=names).order_by("name")
    timestamps = {record.name: bytes(record.content) for record in stored}
    write_bundle(target, current.records, current.file(RESULTS), current.trace_bytes, timestamps, progress)
