"""A rater who leaves: withdrawing, being replaced, and having their identity erased."""

from django.db import transaction

from analysis.questions import erasable_kinds
from clinstudy.core import audit
from clinstudy.core.exclusions import standing
from clinstudy.core.states import DRAFT, UNSEALED, WrongState, lock
from clinstudy.core.stray_copies import empty_the_log
from clinstudy.lifecycle.exclusion import exclude
from clinstudy.models import Judgment, Rater
from clinstudy.raters.assignments import refill, sharing_out
from clinstudy.raters.roster import enrol
from clinstudy.results.stored_files import discard_stored
from clinstudy.workbooks.uploads import erase_uploads

WITHDRAWAL = "The rater withdrew, and the consent promised to exclude their judgments."


def withdraw(rater: Rater, actor: str) -> None:
    """Ends their access. Their judgments are kept or excluded as the sealed consent says. A repeat does nothing."""
    study = rater.study
    with transaction.atomic():
        lock(study)
        rater.refresh_from_db(fields=["state"])
        if rater.state == Rater.State.WITHDRAWN:
            return
        _leave(rater, Rater.State.WITHDRAWN)
        terms = study.spec.consent.on_withdrawal
        through = {"link": rater.link.number} if rater.link else {}
        audit.record(study, actor, "rater withdrew", rater=rater.number, judgments=terms, **through)
        if terms == "exclude" and study.state != DRAFT and not standing(study, rater=rater):
            exclude(rater, WITHDRAWAL, actor)
        refill(study, actor)
    if study.state == UNSEALED:
        # `robust`, so that a storage failure cannot undo the withdrawal. Files that it leaves are never offered for
        # download, and are deleted before the next backup.
        transaction.on_commit(lambda: discard_stored(study), robust=True)


def replace(rater: Rater, name: str, email: str, actor: str) -> Rater:
    """The newcomer gets a new number, and takes over the unfinished cases. Judgments already given stay."""
    study = rater.study
    with sharing_out(study, actor, joining=1, leaver=rater):
        rater.refresh_from_db(fields=["state"])
        if rater.state != Rater.State.ACTIVE:
            raise WrongState(f"{rater.pseudonym} is already {rater.state}. Add a new rater in their place.")
        (heir,) = enrol(study, [(name, email)], actor)  # first, so that a refusal leaves `rater` as it was
        _leave(rater, Rater.State.REPLACED)
        audit.record(study, actor, "rater replaced", rater=rater.number, by=heir.number)
    return heir


def _leave(rater: Rater, state: str) -> None:
    rater.state = state
    rater.save(update_fields=["state"])
    rater.links.update(revoked=True)


def erase(rater: Rater, actor: str) -> None:
    """Removes who they are and what they wrote, for good. Their number, choices and salted hashes stay.

    It can be repeated, which finishes the job if storage was unreachable.
    """
    study = rater.study
    with transaction.atomic():
        lock(study)
        if Rater.objects.filter(pk=rater.pk, erased=False).update(
            erased=True, name="", email="", specialty="", experience="", salt=""
        ):
            audit.record(study, actor, "rater erased", rater=rater.number)
        rater.links.update(revoked=True)
        refill(study, actor)
        Judgment.objects.filter(assignment__rater=rater, kind__in=erasable_kinds()).update(salt="", text="")
    rater.refresh_from_db(fields=["erased", "name", "email", "specialty", "experience", "salt"])
    erase_uploads(rater)
    discard_stored(study)
    transaction.on_commit(empty_the_log)
