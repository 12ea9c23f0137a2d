"""Leases. A worker owns a job or a response only while it keeps renewing its lease."""

import os
import socket
from datetime import datetime, timedelta
from functools import cache
from secrets import token_hex
from typing import Any

import psutil
from django.conf import settings
from django.db.models import F, Q
from django.utils import timezone

from clinstudy.models import Job, Response, Worker

MAX_ATTEMPTS = 4


@cache
def me() -> str:
    return f"{socket.gethostname()}:{os.getpid()}:{token_hex(2)}"


def until() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


def lapsed() -> Q:
    return Q(state="running", lease_until__lt=timezone.now())


def _update(holder: str, **changes: Any) -> None:
    for model in (Job, Response):
        model.objects.filter(state="running", worker=holder).update(**changes)


def renew() -> None:
    _update(me(), lease_until=until())


def give_back() -> None:
    """Stopping on purpose does not count as a failed attempt."""
    _update(me(), lease_until=timezone.now(), worker="", attempts=F("attempts") - 1)


def expire_leases_of_dead_workers() -> None:
    """Looks at this host only, so that a restarted worker need not wait for its predecessor's leases to run out.

    Taking a live worker for dead costs only repeated work.
    """
    here = Worker.objects.filter(name__startswith=f"{socket.gethostname()}:")
    for name in {name.rpartition("/")[0] for name in here.values_list("name", flat=True)}:
        if not psutil.pid_exists(int(name.split(":")[-2])):
            _update(name, lease_until=timezone.now())
            here.filter(name__startswith=f"{name}/").delete()
