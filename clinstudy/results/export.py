"""Exporting an unsealed study: its tables, report and bundle."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from django.conf import settings

from analysis.bundle.archive import RESULTS, write_bundle
from analysis.bundle.folder import staged
from analysis.bundle.passages_table import PASSAGES
from analysis.bundle.progress import Progress, silent
from analysis.exports import JUDGMENTS, RATINGS, export_files, table_files, write_exports
from analysis.results import results_json
from clinstudy.core import audit
from clinstudy.models import Study
from clinstudy.results.stored_files import EXPORTED
from clinstudy.results.study_results import LoadedStudy

BUNDLE = "bundle.zip"
COMPUTING = "Computing the results"


def scratch_file() -> IO[bytes]:
    """With no name, so that a kill leaves nothing; under the home, as a system's temporary folder is often small."""
    return TemporaryFile(dir=settings.HOME)


def export_study(
    study: Study, folder: str | Path, actor: str, *, names: bool = False, progress: Progress = silent
) -> list[Path]:
    """Writes every file or none. With `names`, the tables name the raters; the bundle never does."""
    with scratch_file() as judgment_lines:
        export = _Export(study, judgment_lines, names, progress)
        with staged(Path(folder), export.results, beside=(JUDGMENTS, RATINGS, PASSAGES, BUNDLE)) as stage:
            (stage / PASSAGES).write_bytes(export.current.passages_csv(names))
            # Compressing the bundle leaves Python free to write the rest meanwhile.
            with ThreadPoolExecutor(1) as beside, (stage / BUNDLE).open("wb") as target:
                rest = beside.submit(write_exports, stage, export.table, export.results, export.ratings)
                export.bundle_into(target)
            written = [*rest.result(), stage / PASSAGES, stage / BUNDLE]
            audit.record(study, actor, EXPORTED, file="everything", names=names)
    return [Path(folder, path.relative_to(stage)) for path in written]


def export_zip(study: Study, target: IO[bytes], actor: str, *, names: bool, progress: Progress) -> None:
    """The same files in one zip."""
    with (
        scratch_file() as judgment_lines,
        scratch_file() as bundle,
        ZipFile(target, "w", ZIP_DEFLATED) as archive,
    ):
        export = _Export(study, judgment_lines, names, progress)
        for name, content in export_files(None, export.results):
            archive.writestr(name, content)
        archive.writestr(PASSAGES, export.current.passages_csv(names))
        written = archive.getinfo(RESULTS).date_time
        for name, pieces in table_files(export.table, export.ratings).items():
            entry = ZipInfo(name, written)
            entry.compress_type = ZIP_DEFLATED
            with archive.open(entry, "w", force_zip64=True) as member:
                member.writelines(pieces)
        export.bundle_into(bundle)
        # The bundle is already compressed, so it is not compressed again.
        entry = ZipInfo(BUNDLE, written)
        entry.file_size = bundle.tell()
        bundle.seek(0)
        with archive.open(entry, "w") as member:
            shutil.copyfileobj(bundle, member)
    audit.record(study, actor, EXPORTED, file="everything", names=names)


def write_file(study: Study, name: str, target: IO[bytes], *, names: bool, progress: Progress = silent) -> None:
    """A file that takes all of a study's records to make: the results, a table of answers or the bundle."""
    if name == BUNDLE:
        with scratch_file() as judgment_lines:
            _Export(study, judgment_lines, False, progress).bundle_into(target)
        return
    current = LoadedStudy(study, progress=progress)
    if name in (JUDGMENTS, RATINGS):
        progress(f"Writing {name}", 0, 0)
        target.writelines(current.table_csv(name, names))
    elif name == PASSAGES:
        target.write(current.passages_csv(names))
    else:
        progress(COMPUTING, 0, 0)
        target.write(results_json(current.analysis(names).results).encode())


class _Export:
    """One reading of the records, so that the tables and the bundle agree. `judgment_lines` is an empty file."""

    def __init__(self, study: Study, judgment_lines: IO[bytes], names: bool, progress: Progress) -> None:
        self.judgment_lines, self.progress = judgment_lines, progress
        self.current = LoadedStudy(study, copy_judgments=judgment_lines.write, progress=progress)
        progress(COMPUTING, 0, 0)
        pseudonymous = self.current.analysis().results if names else None
        self.table, self.results, self.ratings = self.current.analysis(names)
        self.bundled_results = results_json(pseudonymous or self.results).encode()

    def bundle_into(self, target: IO[bytes]) -> None:
        current, records = self.current, self.current.records
        names = [name for event in records.events("timestamped") for name in event["details"]["files"]]
        stored = current.study.records.filter(name__in=names).order_by("name")
        timestamps = {record.name: bytes(record.content) for record in stored}
        self.progress("Packing the bundle", 0, 0)
        write_bundle(
            target, records, self.judgment_lines, self.bundled_results, current.trace_bytes, timestamps, self.progress
        )
