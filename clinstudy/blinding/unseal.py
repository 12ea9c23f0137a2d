"""Closing rating, and unsealing: once, and for good."""

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from clinstudy.blinding import audit
from clinstudy.models import Assignment, Rater, Study
from clinstudy.rating.oversight import progress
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
    rows = progress(study)
    found = [
        f"{row.rater.name or row.rater.pseudonym} has not finished {row.total - row.done:,} of their cases"
        + (", and has a workbook that may hold more judgments." if row.rater.has_workbook else ".")
        for row in rows
        if row.present and row.done < row.total
    ]
    if unrated := _unrated(study, sum(row.done for row in rows)):
        found.append(f"Cases that no rater has finished: {unrated:,}.")
    planned, active = study.spec.plan.planned_raters, sum(row.rater.state == Rater.State.ACTIVE for row in rows)
    if planned and active < planned:
        found.append(f"The plan names {planned} raters, and the study has {active}.")
    return found


def _unrated(study: Study, finished: int) -> int:
    """Early on it is quicker to list what is finished, and later to look for one finished assignment per case."""
    scored = study.cases.filter(dropped="", practice=False)
    done = Assignment.objects.filter(active__in=[True], done__in=[True])  # `__in`, so that SQLite uses the index
    if finished < 8 * study.cases.count():
        return scored.exclude(id__in=done.filter(rater__study=study).values("case")).count()
    return scored.exclude(Exists(done.filter(case=OuterRef("pk")))).count()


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
