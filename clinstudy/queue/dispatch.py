"""Asking for background work, and calling it off."""

import logging
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from clinstudy.core import files
from clinstudy.models import Job, Study, Worker
from clinstudy.queue.kinds import KINDS

log = logging.getLogger(__name__)


def enqueue(kind: str, study: Study | None = None, owner: Any = None, **params: Any) -> Job:
    job = Job.objects.create(kind=kind, study=study, owner=owner, params=params)
    transaction.on_commit(lambda: wake(KINDS[kind].queue))
    return job


def wake(queue: str) -> None:
    """A message that is lost costs only time: an idle worker looks in the database every few seconds."""
    from kombu.exceptions import OperationalError

    from clinstudy.queue.tasks import work

    try:
        work.apply_async(args=[queue], queue=queue, retry=False)
    except (OperationalError, OSError) as error:
        log.warning("The broker cannot be reached, so the work will start when it is back: %s", error)


def cancel(job: Job) -> None:
    """The worker notices at its next report of progress."""
    end(job, Job.objects.filter(pk=job.pk, state__in=Job.OPEN), state=Job.State.CANCELLED)
    job.refresh_from_db()


def end(job: Job, row: QuerySet[Job], **outcome: Any) -> None:
    """`row` finds the job only if the caller may still end it. Uploaded notes may be patients', so they go too."""
    if row.update(ended_at=timezone.now(), **outcome):
        for _name, key, _sha256 in job.params.get("uploads", {}).values():
            files.delete(key)


def live_workers() -> QuerySet[Worker]:
    recently = timezone.now() - timedelta(seconds=settings.LEASE_SECONDS)
    return Worker.objects.filter(seen_at__gt=recently).order_by("queue", "name")
