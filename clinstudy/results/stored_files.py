"""Results that a worker makes and storage keeps: the whole export, and a large study's single files.

Each belongs to one edition of the study's record, and is offered only while that edition stands. They hold comments, so
an erasure or a withdrawal deletes them, and a backup first deletes any that is out of date.
"""

from time import monotonic, sleep
from typing import IO, Any

from django.db import transaction

from analysis.method import current_method
from clinstudy.core import files
from clinstudy.core.states import UNSEALED, WrongState, lock, require
from clinstudy.models import Job, Judgment, Response, Study
from clinstudy.queue.dispatch import enqueue, live_workers
from clinstudy.queue.kinds import PLAIN

EXPORTED = "exported"  # the audit trail's action
EXPORT_JOB, FILE_JOB = "export", "results"
KINDS = (EXPORT_JOB, FILE_JOB)
# Up to these sizes, results take a second or two, and are made during the request.
MAX_JUDGMENTS_ON_REQUEST, MAX_RESPONSES_ON_REQUEST = 50_000, 5_000
WAIT_SECONDS, POLL_SECONDS = 120, 0.25


def is_large(study: Study) -> bool:
    judgments = Judgment.objects.filter(assignment__rater__study=study)
    responses = Response.objects.filter(case__study=study, case__dropped="")
    return judgments[MAX_JUDGMENTS_ON_REQUEST:].exists() or responses[MAX_RESPONSES_ON_REQUEST:].exists()


def edition(study: Study) -> str:
    """Changes with every exclusion, withdrawal, erasure and timestamp, since each is an event, and with an upgrade."""
    last = study.events.exclude(action=EXPORTED).latest("number")
    method = current_method()
    return f"{last.hash}:{study.raters.filter(erased=True).count()}:{method['version']}:{method['release']}"


def latest_job(study: Study, kind: str, **params: Any) -> Job | None:
    """The job for the results as they stand. One from before a later exclusion or erasure is never offered."""
    lookups = {f"params__{name}": value for name, value in params.items()}
    return study.jobs.filter(kind=kind, params__edition=edition(study), **lookups).order_by("id").last()


def file_job(study: Study, name: str, names: bool, *, retry: bool = True) -> Job:
    """The job that makes one file of a large study, started if need be. With `retry`, one that failed starts again."""
    require(study, UNSEALED)

    def standing() -> Job | None:
        job = latest_job(study, FILE_JOB, file=name, names=names)
        return job if job and (not retry or job.state in (*Job.OPEN, Job.State.DONE)) else None

    if job := standing():
        return job
    with transaction.atomic():
        lock(study)  # so that two requests at once start one job
        return standing() or enqueue(FILE_JOB, study, file=name, names=names, edition=edition(study))


def has_worker() -> bool:
    return live_workers().filter(queue=PLAIN).exists()


def stored_file(study: Study, name: str, names: bool) -> IO[bytes]:
    """Waits for the worker, so that a program gets the same reply as from a small study."""
    deadline = monotonic() + WAIT_SECONDS
    job = file_job(study, name, names)
    while True:
        if job.state == Job.State.DONE:
            try:
                return files.stream(job.result["key"])
            except files.Missing:
                job.delete()
        elif job.state not in Job.OPEN:
            raise WrongState(f"{name} could not be made. {job.error or 'The job was cancelled.'}")
        elif not has_worker():
            raise WrongState(f"This study is large, so a worker makes {name}, and none is running. Start one.")
        elif monotonic() > deadline:
            raise WrongState(f"This study is large, and {name} is still being made. Ask again in a minute.")
        else:
            sleep(POLL_SECONDS)
        job = file_job(study, name, names, retry=False)


def discard_stored(study: Study, *, keep_edition: str = "") -> None:
    """Deletes from storage all but one edition, or with none given, everything."""
    for job in study.jobs.filter(kind__in=KINDS, state=Job.State.DONE):
        if job.params["edition"] != keep_edition:
            files.delete(job.result["key"])
            job.delete()
    if not keep_edition:
        # A worker killed while storing a file leaves one that no job names. 0.1.0 had one folder for all.
        named = {job.result["key"] for job in Job.objects.filter(kind__in=KINDS, state=Job.State.DONE)}
        for key in {*files.keys_in(stored_folder(study)), *files.keys_in("exports")} - named:
            files.delete(key)


def stored_folder(study: Study) -> str:
    return f"exports-{study.pk}"
