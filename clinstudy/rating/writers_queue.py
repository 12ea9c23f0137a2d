"""The queue in which judgments wait to be written to SQLite."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection


@contextmanager
def in_turn() -> Iterator[None]:
    """Queues writers. Left to SQLite they would sleep and try again, and an unlucky one would wait for seconds.

    It is only for speed: the transaction is what keeps them apart. One that is already open has its turn.
    """
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        yield
        return
    with open(settings.HOME / "judging.lock", "ab", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
