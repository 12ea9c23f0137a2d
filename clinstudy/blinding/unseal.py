"""Closing rating, and unsealing: once, and for good."""

from django.db import transaction
from django.db.models import Count
from django.utils import timezone

from clinstudy.blinding import audit
from clinstudy.models import Assignment, Rater, Study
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
    open_cases = Assignment.objects.filter(rater__study=study, active=True, done=False)
    left = dict(open_cases.values_list("rater").annotate(Count("id")))
    raters = list(study.raters.filter(state=Rater.State.ACTIVE).order_by("number"))
    found = [
        f"{rater.name or rater.pseudonym} has not finished {left[rater.pk]:,} of their cases"
        + (", and has a workbook that may hold more judgments." if rater.has_workbook else ".")
        for rater in raters
        if rater.pk in left
    ]
    scored = study.cases.filter(dropped="", practice=False)
    if unrated := scored.exclude(
        id__in=Assignment.objects.filter(rater__study=study, done=True).values("case")
    ).count():
        found.append(f"Cases that no rater has finished: {unrated:,}.")
    planned = study.spec.plan.planned_raters
    if planned and len(raters) < planned:
        found.append(f"The plan names {planned} raters, and the study has {len(raters)}.")
    return found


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
