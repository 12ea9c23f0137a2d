"""The export as background work, for studies too large to pack during a request."""

from tempfile import TemporaryFile
from typing import Any

from django.conf import settings

from analysis.bundle.archive import Progress
from analysis.errors import InputError
from clinstudy import files
from clinstudy.models import Job, Study
from clinstudy.results.downloads import discard_exports, exports_folder
from clinstudy.results.export import export_zip
from clinstudy.results.opened import edition


def export(job: Job, progress: Progress) -> dict[str, Any]:
    study, params = Study.objects.get(jobs=job), job.params
    discard_exports(study, keep_edition=params["edition"])
    with TemporaryFile(dir=settings.HOME) as packed:
        export_zip(study, packed, params["actor"], names=params["names"], progress=progress)
        size = packed.tell()
        progress("Storing the export", 0, 1)
        stored = files.put(exports_folder(study), packed)
    if edition(study) != params["edition"]:
        files.delete(stored.key)
        raise InputError("The study's record changed during the export. Prepare it again.")
    return {"key": stored.key, "sha256": stored.sha256, "bytes": size}
