"""Waiting at the terminal for a worker to finish a job."""

from collections.abc import Collection

from analysis.errors import InputError
from clinstudy.core.audit import COMMAND_LINE
from clinstudy.models import Job, Study
from clinstudy.operations.processes import Supervisor, queues_served_here, worker_command
from clinstudy.queue import leases
from clinstudy.queue.dispatch import live_workers
from clinstudy.queue.kinds import GENERATING, KINDS, MODEL
from clinstudy.responses import generation
from generation import notices
from generation.progress import Progress


def require_model_worker() -> None:
    if MODEL not in queues_served_here() and not live_workers().filter(queue=MODEL).exists():
        raise ModuleNotFoundError(name="torch")


def follow(job: Job, supervisor: Supervisor, progress: Progress) -> None:
    """Starts a worker of its own whenever no other is alive."""
    queue = KINDS[job.kind].queue
    while True:
        leases.expire_leases_of_dead_workers()
        if not live_workers().filter(queue=queue).exists():
            if queue == MODEL:
                require_model_worker()
            supervisor.start(worker_command(queue))
        step, total, known = job.step, job.total, job.worker_notices
        job.refresh_from_db()
        for notice in job.worker_notices:
            if notice not in known:
                notices.LOGGER.warning("%s", notice)
        if job.kind in GENERATING and job.study:
            status = generation.status(job.study)
            progress(KINDS[job.kind].title, status.done + status.failed, status.total)
        elif job.step:
            # The previous step ended since the last poll, so show it as complete.
            if step and step != job.step:
                progress(step, total, total)
            progress(job.step, job.done, job.total)
        if job.state not in Job.OPEN:
            break
        supervisor.tend(0.3)
    if job.state != Job.State.DONE:
        raise InputError(job.error or "The job was cancelled.")


def generate(study: Study, supervisor: Supervisor, progress: Progress, send_to: Collection[str] = ()) -> None:
    if generation.uses_local_models(study.spec):
        require_model_worker()
    job: Job | None = generation.retry(study, COMMAND_LINE, send_to=send_to)
    while job:
        follow(job, supervisor, progress)
        job = study.jobs.filter(kind__in=GENERATING, state__in=Job.OPEN).first()
