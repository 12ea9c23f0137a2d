"""Downloads: single files made on request, and the whole export, prepared in the background."""

from io import BytesIO
from tempfile import TemporaryFile
from typing import IO, Any

from analysis.errors import InputError
from clinstudy import files
from clinstudy.blinding import audit
from clinstudy.jobs.queue import enqueue
from clinstudy.models import Job, Response, Study
from clinstudy.results.export import BUNDLE, bundle_into
from clinstudy.results.opened import EXPORTED, Opened, edition, opened
from clinstudy.studies.states import UNSEALED, WrongState, require

KIND, EVERYTHING = "export", "export.zip"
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
    elif name == BUNDLE:
        if not bundle_on_request(study):
            raise WrongState("This study's bundle is large. Prepare the whole export, which holds it.")
        file, names = TemporaryFile(), False  # noqa: SIM115 (the response closes it)
        bundle_into(file, Opened(study))
        file.seek(0)
    elif name in opened(study).file_names:
        file = BytesIO(opened(study).file(name, names))
    else:
        raise NoSuchFile(f"The export has no file {name!r:.80}.")
    audit.record(study, actor, EXPORTED, file=name, names=names)
    return file


def latest_export(study: Study, *, names: bool = False) -> Job | None:
    """The job for the results as they stand. One from before a later exclusion or erasure is never offered."""
    return study.jobs.filter(kind=KIND, params__edition=edition(study), params__names=names).order_by("id").last()


def start_export(study: Study, actor: str, owner: Any = None, *, names: bool = False) -> Job:
    """Asking again gives the job that is running or done."""
    require(study, UNSEALED)
    job = latest_export(study, names=names)
    if job and job.state in (*Job.OPEN, Job.State.DONE):
        return job
    return enqueue(KIND, study, owner, actor=actor, names=names, edition=edition(study))


def discard_exports(study: Study, *, keep_edition: str = "") -> None:
    """Deletes prepared exports from storage. Erasing a rater calls it, because they hold comments."""
    for job in study.jobs.filter(kind=KIND, state=Job.State.DONE):
        if job.params["edition"] != keep_edition:
            files.delete(job.result["key"])
            job.delete()
    if not keep_edition:
        # A worker killed while storing an export leaves a file that no job names. 0.1.0 had one folder for all.
        named = {job.result["key"] for job in Job.objects.filter(kind=KIND, state=Job.State.DONE)}
        for key in {*files.keys_in(exports_folder(study)), *files.keys_in("exports")} - named:
            files.delete(key)


def exports_folder(study: Study) -> str:
    return f"exports-{study.pk}"
