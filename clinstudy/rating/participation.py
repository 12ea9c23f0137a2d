"""A rater's own first and last steps: consenting, and making their ratings final."""

from django.db import transaction
from django.utils import timezone

from analysis.errors import InputError
from analysis.tables import valid_text
from clinstudy.core import audit
from clinstudy.core.states import SEALED, WrongState, lock
from clinstudy.models import Rater
from clinstudy.raters.assignments import refill

EXPERIENCE = ("Student", "In training", "Under 5 years", "5 to 9 years", "10 to 19 years", "20 years or more")
MAX_BACKGROUND = 200


def consent(rater: Rater, specialty: str = "", experience: str = "") -> None:
    """Calling it again corrects the background, and keeps the time of consent."""
    specialty, experience = (" ".join(valid_text(text).split()) for text in (specialty, experience))
    if max(len(specialty), len(experience)) > MAX_BACKGROUND:
        raise InputError(f"Describe your specialty and your experience in at most {MAX_BACKGROUND} characters each.")
    with transaction.atomic():
        _hold(rater)
        if not rater.consented_at:
            rater.consented_at = timezone.now()
            audit.record(rater.study, rater.actor, "consented", rater=rater.number)
        rater.specialty, rater.experience = specialty or rater.specialty, experience or rater.experience
        rater.save(update_fields=["consented_at", "specialty", "experience"])


def finish(rater: Rater) -> None:
    """Makes the ratings final, for good, and opens the closing question if the study asks one."""
    with transaction.atomic():
        _hold(rater)
        if rater.finished_at:
            return
        if not rater.assignments.filter(active=True, done=True, case__practice=False).exists():
            raise WrongState("You have not rated a whole case yet, so there is nothing to make final.")
        rater.finished_at = timezone.now()
        rater.save(update_fields=["finished_at"])
        audit.record(rater.study, rater.actor, "finished rating", rater=rater.number)
        refill(rater.study, rater.actor)


def closing_question_positions(rater: Rater) -> list[int]:
    """The cases of the closing question: the first that the rater completed. None until the ratings are final."""
    if not rater.finished_at:
        return []
    rated = rater.assignments.filter(done=True, repeat=False, case__practice=False).order_by("position")
    return list(rated.values_list("position", flat=True)[: rater.study.spec.rating.guess_cases])


def _hold(rater: Rater) -> None:
    lock(rater.study, SEALED)
    rater.refresh_from_db(fields=["state", "consented_at", "finished_at", "specialty", "experience"])
    if rater.state != Rater.State.ACTIVE:
        raise WrongState(f"This rater is {rater.state}.")
    if rater.study.rating_closed:
        raise WrongState("Rating has closed.")
