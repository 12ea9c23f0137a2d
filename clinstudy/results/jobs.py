"""The export as background work, for studies too large to pack during a request."""

from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from django.conf import settings

from analysis.bundle.archive import Progress
from analysis.errors import InputError
from clinstudy import files
from clinstudy.models import Job, Study
from clinstudy.results.downloads import discard_exports
from clinstudy.results.export import BUNDLE, export_study
from clinstudy.results.opened import edition


def export(job: Job, progress: Progress) -> dict[str, Any]:
    study, params = Study.objects.get(jobs=job), job.params
    discard_exports(study, keep_edition=params["edition"])
    # Under the home, because a system's temporary folder is often small, or held in memory.
    with TemporaryDirectory(dir=settings.HOME) as folder, TemporaryFile(dir=settings.HOME) as packed:
        written = export_study(study, folder, params["actor"], names=params["names"], progress=progress)
        with ZipFile(packed, "w") as archive:
            for path in written:
                archive.write(path, Path(path).relative_to(folder), ZIP_STORED if path.name == BUNDLE else ZIP_DEFLATED)
        size = packed.tell()
        progress("Storing the export", 0, 1)
        stored = files.put("exports", packed)
    if edition(study) != params["edition"]:
        files.delete(stored.key)
        raise InputError("The study's record changed during the export. Prepare it again.")
    return {"key": stored.key, "sha256": stored.sha256, "bytes": size}
