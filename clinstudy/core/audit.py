"""Each study's hash-chained record of state changes, exports and access changes."""

from typing import Any

from django.db import transaction
from django.utils import timezone

from analysis.audit import START, event_hash
from clinstudy.core.states import lock
from clinstudy.models import AuditEvent, Study

COMMAND_LINE = "command line"


def head(study: Study) -> tuple[int, str]:
    return study.events.order_by("-number").values_list("number", "hash").first() or (0, START)


def record(study: Study, actor: str, action: str, **details: Any) -> AuditEvent:
    """Call it inside the transaction of the change itself. Details are hashed for good: no name or address."""
    with transaction.atomic(savepoint=False):
        lock(study)
        event = next_event(study, actor, action, **details)
        event.save()
        return event


def next_event(study: Study, actor: str, action: str, **details: Any) -> AuditEvent:
    """The event that would continue the trail as it now stands. It is not saved."""
    last, previous = head(study)
    time = timezone.now().isoformat(timespec="seconds")
    return AuditEvent(
        study=study,
        number=last + 1,
        time=time,
        actor=actor,
        action=action,
        details=details,
        hash=event_hash(previous, last + 1, time, actor, action, details),
    )
