"""Claiming rows. A worker owns a job or a response only while it keeps renewing its lease."""

import os
import socket
from datetime import datetime, timedelta
from functools import cache
from secrets import token_hex
from typing import Any

from django.conf import settings
from django.db.models import F, Q
from django.utils import timezone

from clinstudy.models import Job, Response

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


def end_those_of_dead_neighbours() -> None:
    """Spares a restarted worker the wait for its predecessor's leases. A mistake here costs only repeated work."""
    here = Q(state="running", worker__startswith=f"{socket.gethostname()}:")
    for name in {
        name for model in (Job, Response) for name in model.objects.filter(here).values_list("worker", flat=True)
    }:
        try:
            os.kill(int(name.split(":")[-2]), 0)
        except ProcessLookupError:
            _update(name, lease_until=timezone.now())
        except PermissionError:
            pass  # alive, and another user's
