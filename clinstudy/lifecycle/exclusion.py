"""Taking a case or a rater out of the analysis, on the record."""

from django.db import transaction

from analysis.errors import InputError
from analysis.tables import valid_text
from clinstudy.core import audit
from clinstudy.core.exclusions import MAX_REASON, standing
from clinstudy.core.states import SEALED, UNSEALED, lock
from clinstudy.models import Case, Exclusion, Rater
from clinstudy.raters.assignments import refill


def _promised(rater: Rater) -> bool:
    withdrawn = Rater.objects.filter(pk=rater.pk, state=Rater.State.WITHDRAWN).exists()
    return withdrawn and rater.study.spec.consent.on_withdrawal == "exclude"


def exclude(target: Case | Rater, reason: str, actor: str, *, lift: bool = False) -> Exclusion:
    """With `lift`, takes an exclusion back. One made while blind is final once the study is unsealed."""
    study, reason = target.study, valid_text(reason).strip()
    if not 0 < len(reason) <= MAX_REASON:
        raise InputError(f"Give a reason, of at most {MAX_REASON:,} characters. It goes into the study's record.")
    if isinstance(target, Case) and (target.dropped or target.practice):
        raise InputError(f"Case {target.key!r} is not part of the analysis anyway.")
    kind, name = ("case", target.key) if isinstance(target, Case) else ("rater", target.number)
    with transaction.atomic():
        lock(study, SEALED, UNSEALED)
        after = study.state == UNSEALED
        in_force = standing(study, **{kind: target})
        if bool(in_force) != lift:
            raise InputError(f"That {kind} is {'already' if in_force else 'not'} excluded.")
        if lift and isinstance(target, Rater) and _promised(target):
            raise InputError("This rater withdrew, and the consent promised that their judgments stay excluded.")
        if lift and after and not in_force[0].after_unsealing:
            raise InputError("An exclusion made before unsealing is part of the primary result, and stays.")
        audit.record(study, actor, "exclusion lifted" if lift else "excluded", reason=reason, **{kind: name})
        row = study.exclusions.create(reason=reason, author=actor, after_unsealing=after, lifted=lift, **{kind: target})
        if isinstance(target, Rater):
            refill(study, actor)
    return row
