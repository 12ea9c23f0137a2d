"""Closing rating, and unsealing: once, and for good."""

from django.db import transaction
from django.utils import timezone

from clinstudy.access import twins
from clinstudy.core import audit
from clinstudy.core.states import SEALED, UNSEALED, WrongState, lock
from clinstudy.models import Member, Study
from clinstudy.raters.assignments import refill
from clinstudy.raters.oversight import unfinished_rating


def set_rating_closed(study: Study, closed: bool, actor: str) -> None:
    with transaction.atomic():
        lock(study, SEALED)
        if study.rating_closed != closed:
            study.rating_closed, study.unseal_requested_by = closed, ""
            study.save(update_fields=["rating_closed", "unseal_requested_by"])
            audit.record(study, actor, "rating closed" if closed else "rating reopened")
            refill(study, actor)  # a study stored by release 0.1.0 may be short of raters


def outstanding(study: Study) -> list[str]:
    """What an admin should know before unsealing. It tells nothing of anyone's choices."""
    found = unfinished_rating(study)
    if twins.holds_responses_of(study.cases.all(), twins.blind_to_members(study)):
        found.append("Another study has the same responses and is still blind. Unsealing this one shows its key too.")
    return found


def standing_request(study: Study) -> str:
    """Who has asked to unseal, if they are still an admin."""
    if not study.unseal_requested_by:
        return ""
    admins = study.members.filter(active=True, role=Member.Role.ADMIN, user__is_active=True)
    return next((admin.actor for admin in admins if admin.actor == study.unseal_requested_by), "")


def unseal(study: Study, actor: str, request_seen: str | None = None) -> bool:
    """False means that the study asks for a second admin, whose own call will then unseal it.

    `request_seen` is the standing request as the caller last saw it, so that asking never turns into approving.
    """
    with transaction.atomic():
        lock(study, SEALED)
        if study.spec.second_approval and not _approves(study, actor, request_seen):
            study.unseal_requested_by = actor
            study.save(update_fields=["unseal_requested_by"])
            audit.record(study, actor, "unsealing requested")
            return False
        study.state, study.rating_closed, study.unsealed_at = UNSEALED, True, timezone.now()
        study.save(update_fields=["state", "rating_closed", "unsealed_at"])
        audit.record(study, actor, "unsealed")
    return True


def _approves(study: Study, actor: str, request_seen: str | None) -> bool:
    if actor == audit.COMMAND_LINE:
        raise WrongState("This study is unsealed by two of its admins, each signed in to the console or API.")
    asked = standing_request(study)
    if asked == actor:
        raise WrongState("You have already asked to unseal. Another admin must approve.")
    if request_seen not in (None, asked):
        change = f"{asked.capitalize()} has asked to unseal" if asked else "The request to unseal was withdrawn"
        raise WrongState(f"{change} since you last looked, so nothing was done. Look again, and then decide.")
    return bool(asked)
