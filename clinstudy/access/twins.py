"""Studies that hold, or would generate, the responses of another study that is still blind.

Such a twin would show the other study's key: which response came from which condition.
"""

from typing import Any

from django.db.models import Q, QuerySet

from analysis.canonical import digest
from analysis.spec import Spec
from analysis.spec.design import Hosted
from clinstudy.core.states import DRAFT, SEALED, WrongState
from clinstudy.models import Case, Member, Response, Study

COLD = 0.3  # below this temperature, a model writes much the same whatever the seed


def blind_to(users: Any) -> QuerySet[Study]:
    """The studies whose key is kept from any of these users: sealed ones, and drafts that they do not run."""
    hidden = Q(study__state=SEALED) | Q(study__state=DRAFT) & ~Q(role=Member.Role.ADMIN, active=True)
    return Study.objects.filter(pk__in=Member.objects.filter(hidden, user__in=users).values("study"))


def blind_to_members(study: Study) -> QuerySet[Study]:
    return blind_to(study.members.filter(active=True).values("user")).exclude(pk=study.pk)


def holds_responses_of(cases: QuerySet[Case], others: QuerySet[Study]) -> bool:
    """Whether one of the other studies has the same response to the same conversation as one of these cases."""
    ours = Response.objects.filter(case__in=cases).exclude(text="")
    theirs = Response.objects.filter(case__study__in=others, text__in=ours.values("text"))
    shared = {_answer(*row) for row in theirs.values_list("case__messages", "text").iterator()}
    return bool(shared) and any(
        _answer(*row) in shared for row in ours.values_list("case__messages", "text").iterator()
    )


def refuse_regenerating(study: Study, conditions: set[str]) -> None:
    """Refuses to generate these conditions' responses if they would be those of a study that is blind to a member."""
    spec = study.spec
    models = _models(spec, conditions)
    _refuse_requesting_again(study, conditions)
    for other in blind_to_members(study):
        cold = max(spec.model.temperature, other.spec.model.temperature) < COLD
        if not (cold or spec.model.seed == other.spec.model.seed):
            continue
        if models.isdisjoint(_models(other.spec, _generated(other))):
            continue
        if _conversations(study).isdisjoint(_conversations(other)):
            continue
        remedy = f"Set a temperature of {COLD} or more and another seed" if cold else "Set another seed"
        raise WrongState(
            "This would write the responses of another study again, and show their conditions to a member who is"
            f" blind to them. {remedy} under Design, or wait until that study is unsealed."
        )


def _refuse_requesting_again(study: Study, conditions: set[str]) -> None:
    """A hosted model repeats itself at a low temperature, or where it is given the same seed."""
    ours = [each.hosted for each in study.spec.conditions if each.hosted and each.name in conditions]
    for other in blind_to_members(study) if ours else ():
        theirs = [each.hosted for each in other.spec.conditions if each.hosted]
        repeats = any(_would_repeat(one, another) for one in ours for another in theirs)
        if repeats and not _conversations(study).isdisjoint(_conversations(other)):
            raise WrongState(
                "This would ask for the responses of another study again, and show their conditions to a member who is"
                f" blind to them. Set a temperature of {COLD} or more and no seed, or wait for its unsealing."
            )


def _would_repeat(one: Hosted, another: Hosted) -> bool:
    cold = all(each.temperature is not None and each.temperature < COLD for each in (one, another))
    same_seed = one.seed is not None and one.seed == another.seed
    return one.model.casefold() == another.model.casefold() and (cold or same_seed)


def _models(spec: Spec, conditions: set[str]) -> set[str]:
    return {
        spec.model_of(each).casefold() for each in spec.conditions if each.name in conditions and not each.hosted
    } - {""}


def _generated(study: Study) -> set[str]:
    """The conditions that the study's model has answered, or has yet to."""
    responses = Response.objects.filter(case__study=study).values_list("condition", flat=True).distinct()
    only_imported = set(responses.filter(imported=True)) - set(responses.filter(imported=False))
    return set(study.spec.condition_names) - only_imported


def _conversations(study: Study) -> set[str]:
    return set(map(_conversation, study.cases.filter(dropped="").values_list("messages", flat=True).iterator()))


def _conversation(messages: list[dict[str, str]]) -> str:
    return digest(" ".join(" ".join(turn["content"] for turn in messages if turn["role"] != "system").split()))


def _answer(messages: list[dict[str, str]], text: str) -> str:
    return digest([_conversation(messages), text])
