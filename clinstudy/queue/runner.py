"""Finding the next job, running it, and recording how it ended."""

import logging
import time
from functools import partial
from typing import Any

from django.db import InterfaceError, OperationalError, close_old_connections, connection, transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Coalesce, Now
from django.utils.module_loading import import_string

from analysis.errors import InputError
from clinstudy.core.files import StorageError
from clinstudy.models import Job
from clinstudy.queue import leases, worker_files
from clinstudy.queue.dispatch import end
from clinstudy.queue.kinds import KINDS
from generation.notices import notices_to

log = logging.getLogger(__name__)
REPORT_SECONDS = 0.25
MOST_NOTICES = 12

# What this process is doing, outermost first. The heartbeat thread reads it.
running: list[Job] = []


class Cancelled(Exception):
    """The job was called off, or has passed to another worker."""


class Progress:
    """Shows a job's progress. Each report is also the moment to notice a cancellation and to serve a waiting chat."""

    def __init__(self, job: Job) -> None:
        self.job, self.step, self.reported = job, "", 0.0

    def due(self) -> bool:
        return time.monotonic() - self.reported >= REPORT_SECONDS

    def __call__(self, step: str, done: int, total: int) -> None:
        if step == self.step and done < total and not self.due():
            return
        if not _mine(self.job).update(step=step[:200], done=done, total=total):
            raise Cancelled
        kind = KINDS[self.job.kind]
        while not kind.urgent and (urgent := claim(kind.queue, urgent_only=True)):
            run(urgent)
        self.step, self.reported = step, time.monotonic()


def _mine(job: Job) -> QuerySet[Job]:
    rows = Job.objects.filter(pk=job.pk, state=Job.State.RUNNING)
    return rows if KINDS[job.kind].shared else rows.filter(worker=leases.me())


def available(queue: str, *, urgent_only: bool = False) -> list[Job]:
    kinds = [name for name, kind in KINDS.items() if kind.queue == queue and (kind.urgent or not urgent_only)]
    shared = [name for name in kinds if KINDS[name].shared]
    free = Q(state=Job.State.QUEUED) | leases.lapsed() | Q(state=Job.State.RUNNING, kind__in=shared)
    jobs = Job.objects.filter(free, kind__in=kinds).select_related("study").order_by("id")
    return sorted(filter(_can_be_done_here, jobs), key=lambda job: not KINDS[job.kind].urgent)


def _can_be_done_here(job: Job) -> bool:
    if KINDS[job.kind].shared:
        return import_string(KINDS[job.kind].has_work)(job)
    return all(name in worker_files.here() for name in job.params.get("worker_files", {}).values())


def claim(queue: str, *, urgent_only: bool = False) -> Job | None:
    for job in available(queue, urgent_only=urgent_only):
        row = Job.objects.filter(pk=job.pk, state__in=Job.OPEN)
        start = {"state": Job.State.RUNNING, "started_at": Coalesce("started_at", Now())}
        if KINDS[job.kind].shared:
            claimed = row.update(**start)
        else:
            # Two workers may have read the same row. Only the first finds its count of attempts unchanged.
            lease = {"worker": leases.me(), "lease_until": leases.until(), "attempts": F("attempts") + 1}
            claimed = row.filter(attempts=job.attempts).update(**start, **lease)
        if claimed:
            job.refresh_from_db()
            return job
    return None


def run(job: Job) -> None:
    kind = KINDS[job.kind]
    running.append(job)
    try:
        if job.attempts > leases.MAX_ATTEMPTS:
            raise InputError(
                f"The worker died {leases.MAX_ATTEMPTS} times during this job, perhaps for lack of memory."
            )
        with notices_to(partial(_record_notice, job)):
            result = import_string(kind.function)(job, Progress(job))
        if result is not None:  # None: other workers are still busy with their share
            _end(job, Job.State.DONE, result=result, error="")
    except Cancelled:
        pass
    except (OperationalError, InterfaceError):
        raise  # Nothing can be recorded. The lease lapses, and the job is taken up again.
    except InputError as error:
        if kind.shared and isinstance(error, StorageError):
            _mine(job).update(error=f"Waiting for storage. {error}")
            raise
        _end(job, Job.State.FAILED, error=str(error))
    except Exception as error:
        log.exception("Job %s failed", job.pk)
        _end(job, Job.State.FAILED, error=f"{type(error).__name__}: {error}"[:1000])
    finally:
        running.pop()


def _record_notice(job: Job, notice: str) -> None:
    with transaction.atomic():  # Several workers may share the job.
        row = Job.objects.filter(pk=job.pk)
        known = row.select_for_update().values_list("worker_notices", flat=True).first() or []
        if notice not in known:
            row.update(worker_notices=[*known, notice][-MOST_NOTICES:])


def _end(job: Job, state: str, **outcome: Any) -> None:
    end(job, _mine(job), state=state, **outcome)


def drain(queue: str) -> None:
    """Runs jobs until none is left, or until a service fails. The heartbeat then calls again."""
    if not connection.in_atomic_block:
        close_old_connections()
    try:
        leases.give_back()  # whatever an outage kept this worker from giving back
        while job := claim(queue):
            run(job)
    except (OperationalError, InterfaceError, StorageError) as error:
        log.warning("Work is paused, and will be taken up again: %s", error)
