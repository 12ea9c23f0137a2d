"""The thread that keeps a worker's leases, shows that it is alive, and makes up for lost messages."""

import logging
import os
import sys
import time
from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.db import connection
from django.utils import timezone

from clinstudy.models import Worker
from clinstudy.queue import leases, runner, worker_files
from clinstudy.queue.kinds import KINDS, MODEL
from clinstudy.queue.tasks import wanted
from generation.notices import slow_paths

log = logging.getLogger(__name__)


def beat_forever(queues: Sequence[str]) -> None:
    while True:
        try:
            beat(queues)
        except Exception as error:  # Whatever is down, the thread must be there when it is back.
            log.warning("No heartbeat: %s", error)
            connection.close()
        time.sleep(min(5, settings.LEASE_SECONDS / 4))


def beat(queues: Sequence[str]) -> None:
    leases.expire_leases_of_dead_workers()
    jobs = list(runner.running)
    if jobs:
        leases.renew()
    doing = KINDS[jobs[-1].kind].title if jobs else ""
    for queue in queues:
        about: dict[str, object] = {"queue": queue, "device": _device(), "doing": doing, "seen_at": timezone.now()}
        if queue == MODEL:
            about |= {"warning": " ".join(slow_paths.values()), "files": worker_files.here()}
        if not Worker.objects.filter(name=f"{leases.me()}/{queue}").update(**about):
            Worker.objects.filter(seen_at__lt=timezone.now() - timedelta(days=1)).delete()
            Worker.objects.create(name=f"{leases.me()}/{queue}", **about)
        if not jobs and runner.available(queue):
            wanted.set()


def sign_off() -> None:
    leases.give_back()
    Worker.objects.filter(name__startswith=f"{leases.me()}/").delete()


def _device() -> str:
    """Never loads torch just to say so."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    if cuda and hasattr(cuda, "get_device_name") and cuda.is_initialized():
        return str(cuda.get_device_name())
    return f"{os.cpu_count()} CPU cores"
