"""Downloads: single files made on request, and the whole export, prepared in the background."""

from io import BytesIO
from typing import IO, Any

from analysis.bundle.passages_table import PASSAGES
from analysis.errors import InputError
from analysis.exports import JUDGMENTS, RATINGS
from clinstudy.core import audit, files
from clinstudy.core.states import UNSEALED, WrongState, require
from clinstudy.models import Job, Response, Study
from clinstudy.queue.dispatch import enqueue
from clinstudy.results.export import BUNDLE, scratch_file, write_file
from clinstudy.results.stored_files import EXPORT_JOB, EXPORTED, edition, is_large, latest_job, stored_file
from clinstudy.results.study_results import report

EVERYTHING = "export.zip"
MAX_TRACES_ON_REQUEST = 600  # a larger bundle would hold a web thread for too long


class NoSuchFile(InputError):
    """The export has no file of that name."""


def bundle_on_request(study: Study) -> bool:
    return Response.objects.filter(case__study=study).exclude(trace_key="").count() <= MAX_TRACES_ON_REQUEST


def download(study: Study, name: str, actor: str, *, names: bool = False) -> IO[bytes]:
    """One file of the export, on the record. The caller checks that whoever asks for names is an admin."""
    require(study, UNSEALED)
    file: IO[bytes]
    if name == EVERYTHING:
        job = latest_export(study, names=names)
        if job is None or job.state != Job.State.DONE:
            raise WrongState("No export of the present results is ready. Prepare one first.")
        file = files.stream(job.result["key"])
    elif name in (JUDGMENTS, RATINGS, PASSAGES, BUNDLE):
        if name == BUNDLE and not bundle_on_request(study):
            raise WrongState("This study's bundle is large. Prepare the whole export, which holds it.")
        names = names and name != BUNDLE
        file = stored_file(study, name, names) if is_large(study) else _made_now(study, name, names)
    elif name in (found := report(study, names=names)).file_names:
        file = BytesIO(found.file(name))
    else:
        raise NoSuchFile(f"The export has no file {name!r:.80}.")
    audit.record(study, actor, EXPORTED, file=name, names=names)
    return file


def _made_now(study: Study, name: str, names: bool) -> IO[bytes]:
    file = scratch_file()  # the response closes it
    write_file(study, name, file, names=names)
    file.seek(0)
    return file


def latest_export(study: Study, *, names: bool = False) -> Job | None:
    return latest_job(study, EXPORT_JOB, names=names)


def start_export(study: Study, actor: str, owner: Any = None, *, names: bool = False) -> Job:
    """Asking again gives the job that is running or done."""
    require(study, UNSEALED)
    job = latest_export(study, names=names)
    if job and job.state in (*Job.OPEN, Job.State.DONE):
        return job
    return enqueue(EXPORT_JOB, study, owner, actor=actor, names=names, edition=edition(study))
