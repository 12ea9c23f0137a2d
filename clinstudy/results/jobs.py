"""Background work: the whole export, and the files of a study too large to analyse during a request."""

from collections.abc import Callable
from functools import partial
from typing import IO, Any

from analysis.bundle.progress import Progress
from analysis.errors import InputError
from clinstudy.core import files
from clinstudy.models import Job, Study
from clinstudy.results.export import export_zip, scratch_file, write_file
from clinstudy.results.stored_files import discard_stored, edition, stored_folder


def export(job: Job, progress: Progress) -> dict[str, Any]:
    study, params = Study.objects.get(jobs=job), job.params
    write = partial(export_zip, study, actor=params["actor"], names=params["names"], progress=progress)
    return _store(study, params["edition"], write, progress)


def make_file(job: Job, progress: Progress) -> dict[str, Any]:
    study, params = Study.objects.get(jobs=job), job.params
    write = partial(write_file, study, params["file"], names=params["names"], progress=progress)
    return _store(study, params["edition"], write, progress)


def _store(study: Study, wanted: str, write: Callable[[IO[bytes]], None], progress: Progress) -> dict[str, Any]:
    outdated = InputError("The study's record changed during the export. Prepare it again.")
    if edition(study) != wanted:
        raise outdated
    discard_stored(study, keep_edition=wanted)
    with scratch_file() as file:
        write(file)
        size = file.tell()
        progress("Storing the file", 0, 0)
        stored = files.put(stored_folder(study), file)
    if edition(study) != wanted:
        files.delete(stored.key)
        raise outdated
    return {"key": stored.key, "sha256": stored.sha256, "bytes": size}
