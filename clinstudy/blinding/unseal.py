"""Closing rating, and unsealing: once, and for good."""

from django.db import transaction
from django.utils import timezone

from clinstudy.blinding import audit
from clinstudy.models import Study
from clinstudy.rating.oversight import unfinished_rating
from clinstudy.studies.states import SEALED, UNSEALED, WrongState, lock


def set_rating_closed(study: Study, closed: bool, actor: str) -> None:
    with transaction.atomic():
        lock(study, SEALED)
        if study.rating_closed != closed:
            study.rating_closed, study.unseal_requested_by = closed, ""
            study.save(update_fields=["rating_closed", "unseal_requested_by"])
            audit.record(study, actor, "rating closed" if closed else "rating reopened")


def outstanding(study: Study) -> list[str]:
    """What an admin should know before unsealing. It tells nothing of anyone's choices."""
    return unfinished_rating(study)


def unseal(study: Study, actor: str) -> bool:
    """False means that the study asks for a second admin, whose own call will then unseal it."""
    with transaction.atomic():
        lock(study, SEALED)
        if study.spec.second_approval:
            if actor == audit.COMMAND_LINE:
                raise WrongState("This study is unsealed by two of its admins, each signed in to the console or API.")
            if study.unseal_requested_by == actor:
                raise WrongState("You have already asked to unseal. Another admin must approve.")
            if not study.unseal_requested_by:
                study.unseal_requested_by = actor
                study.save(update_fields=["unseal_requested_by"])
                audit.record(study, actor, "unsealing requested")
                return False
        study.state, study.rating_closed, study.unsealed_at = UNSEALED, True, timezone.now()
        study.save(update_fields=["state", "rating_closed", "unsealed_at"])
        audit.record(study, actor, "unsealed")
    return True
