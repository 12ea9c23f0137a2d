"""All that a rater may receive, as listed fields. The pages and the API show these and nothing else."""

from typing import Any, NamedTuple

from django.db.models import Count, F, QuerySet, Subquery

from analysis.errors import InputError
from analysis.layouts import LETTERS
from analysis.spec import ShownCase, Spec, items
from clinstudy.core.prepared import prepared
from clinstudy.core.states import DRAFT
from clinstudy.models import Assignment, Case, Rater, Response
from clinstudy.rating.case_items import items_by_position
from clinstudy.rating.judgment_log import (
    current_answers,
    open_answers,
    require_consent,
    stored_answers,
    values_by_position,
)
from clinstudy.rating.participation import closing_question_positions
from clinstudy.rating.shown_types import (
    ClosingCase,
    Contents,
    Criterion,
    Field,
    ListedCase,
    Overview,
    OwnCase,
    Progress,
    Stage,
)
from clinstudy.rating.steps import fields_of, in_own_order
from clinstudy.rating.withheld_answers import CaseWithheld


class NoSuchCase(InputError):
    pass


def stage(rater: Rater) -> Stage:
    if not rater.study.rating_open:
        return "waiting" if rater.study.state == DRAFT else "closed"
    return "consent" if not rater.consented_at else "finished" if rater.finished_at else "rating"


def overview(rater: Rater) -> Overview:
    """What a rater reads before consenting. A draft's texts may still change, and nobody has reviewed them."""
    study, spec = rater.study, rater.study.spec
    if study.state == DRAFT:
        return {"rater": rater.pseudonym, "stage": stage(rater)}
    return {
        "rater": rater.pseudonym,
        "stage": stage(rater),
        "title": study.title,
        "fingerprint": study.fingerprint,
        "instructions": spec.instructions,
        "consent": spec.consent.text,
        "on_withdrawal": spec.consent.on_withdrawal,
        "ethics_reference": spec.ethics_reference,
        "specialty": rater.specialty,
        "experience": rater.experience,
        "has_closing_question": bool(spec.rating.guess_cases),
        "progress": progress(rater),
    }


def progress(rater: Rater) -> Progress:
    return _as_progress(*_progress(rater.pk)[0])


def _as_progress(done: int | None, last: int | None, released: int | None, unfinished: int | None) -> Progress:
    return {"done": done or 0, "total": (last or 0) - (released or 0), "next": unfinished}  # positions have no gaps


@prepared
def _progress(rater: int) -> QuerySet[Rater, tuple[Any, ...]]:
    return Rater.objects.filter(pk=rater).values_list(*_progress_parts(Assignment.objects.filter(rater=rater)))


def _progress_parts(own: QuerySet[Assignment]) -> tuple[Subquery, ...]:
    """Each reads a few entries of an index, however many cases are still to do. SQLite needs `__in` to use it."""
    return (
        _count(own.filter(active__in=[True], done__in=[True])),
        _first(own, "-position"),
        _count(own.filter(active__in=[False])),
        _first(own.filter(active__in=[True], done__in=[False])),
    )


def _count(own: QuerySet[Assignment]) -> Subquery:
    return Subquery(own.values("rater").annotate(count=Count("*")).values("count"))


def _first(own: QuerySet[Assignment], order: str = "position") -> Subquery:
    return Subquery(own.order_by(order).values("position")[:1])


class Bearings(NamedTuple):
    before: int | None
    after: int | None
    unfinished: int | None  # the next case that is not complete
    progress: Progress


def bearings(rater: Rater, position: int) -> Bearings:
    """Where a case stands among the rater's. Every case's page needs it all, so it is one query."""
    before, after, unfinished, *counts = _bearings(rater.pk, position)[0]
    if rater.finished_at:
        asked = closing_question_positions(rater)
        after = unfinished = min((other for other in asked if other > position), default=None)
        before = max((other for other in asked if other < position), default=None)
    return Bearings(before, after, unfinished, _as_progress(*counts))


@prepared
def _bearings(rater: int, position: int) -> QuerySet[Rater, tuple[Any, ...]]:
    own = Assignment.objects.filter(rater=rater)
    return Rater.objects.filter(pk=rater).values_list(
        _first(own.filter(position__lt=position, active=True), "-position"),
        _first(own.filter(position__gt=position, active=True)),
        _first(own.filter(position__gt=position, active__in=[True], done__in=[False])),
        *_progress_parts(own),
    )


def case_list(rater: Rater, start: int = 0, count: int | None = None) -> list[ListedCase]:
    """No text of the cases, since two like entries would give a repeat away."""
    found = rater.assignments.filter(active=True).order_by("position").annotate(practice=F("case__practice"))
    listed = found[start : count and start + count]
    asked = items_by_position(rater.study.spec, listed)
    has_branches = any(question.show_if for question in rater.study.spec.questions)
    begun = [each for each in listed if has_branches and each.answered and not each.done]
    # A withheld answer opens no branch here, since the count would give it away.
    values = values_by_position(open_answers(rater, begun) if begun else {})

    def required(each: Assignment) -> int:
        if each.done:
            return each.answered
        return max(len(asked[each.position].required_after(values[each.position])), each.answered + 1)

    return [
        {
            "position": each.position,
            "practice": each.practice,
            "answered": each.answered,
            "required": required(each),
            "done": each.done,
        }
        for each in listed
    ]


def closing_question_cases(rater: Rater) -> list[ClosingCase]:
    """The cases of the closing question, and whether each has all its answers."""
    assignments = rater.assignments.filter(position__in=closing_question_positions(rater)).order_by("position")
    answered = {key for key, answer in current_answers(assignments).items() if answer.value}
    return [
        {"position": position, "done": all((position, *item.key) in answered for item in asked.closing)}
        for position, asked in items_by_position(rater.study.spec, assignments).items()
    ]


def case_for(rater: Rater, position: int) -> OwnCase:
    """One case with the rater's own answers. In a case of the closing question, `questions` are that question's.

    An answer that their link may not open is left out, and so is its question.
    """
    require_consent(rater)
    found = _assignment_with_case(rater.pk, position) if 0 < position < 2**31 else []
    if not found:
        raise NoSuchCase(f"You have no case {position}.")
    spec, case, conditions = rater.study.spec, found[0].case, found[0].conditions
    texts = dict(_texts(case.pk))
    answers, closed = stored_answers(found, rater.link)
    asked, closing = (
        items(spec, ShownCase(conditions, len(case.rubric), case.pairs)),
        position in closing_question_positions(rater),
    )
    values = {key[1:]: answer.value for key, answer in answers.items() if key not in closed}
    letters, withheld = LETTERS[: len(conditions)], {key[1:] for key in closed}
    fields = fields_of(asked, letters, _criteria(case), values, withheld, closing=closing)
    if closing:
        fields = [in_own_order(rater, asked, field) for field in fields]
    steps = [field for field in fields if field["place"] == "step" and not field["withheld"]]
    if not steps:
        raise CaseWithheld
    return {
        "position": position,
        "practice": case.practice,
        "closing": closing,
        **_contents(case, [texts[condition] for condition in conditions], spec),
        "questions": steps,
        "beside": [field for field in fields if field["place"] != "step"],
        "tags": list(spec.rating.tags),
        "answers": [
            {"kind": kind, "item": item, "value": answer.value, "revision": answer.revision}
            for (_, kind, item), answer in answers.items()
            if (position, kind, item) not in closed
        ],
        "withheld": len(closed),
        "withheld_items": [f"{kind}:{item}" for _, kind, item in sorted(closed)],
    }


@prepared
def _assignment_with_case(rater: int, position: int) -> QuerySet[Assignment]:
    return Assignment.objects.filter(rater=rater, position=position).select_related("case")


@prepared
def _texts(case: int) -> QuerySet[Response, tuple[str, str]]:
    return Response.objects.filter(case=case).values_list("condition", "text")


def previewed(case: Case, texts: list[str]) -> Contents:
    """What a rater would be given of the case, with these responses."""
    return _contents(case, texts, case.study.spec)


def previewed_questions(case: Case, conditions: list[str]) -> list[Field]:
    """What a rater would be asked about the case, with every branch open."""
    asked = items(case.study.spec, ShownCase(conditions, len(case.rubric)))
    fields = fields_of(asked, LETTERS[: len(conditions)], _criteria(case), {})
    return [field | {"applies": True} for field in fields if field["place"] == "step"]


def _criteria(case: Case) -> list[str]:
    return [line["criterion"] for line in case.rubric]


def shown_rubric(spec: Spec, case: Case) -> list[Criterion]:
    """Raters who grade a rubric never get its points, which would tell them what each tick is worth."""
    if not spec.rating.show_rubric:
        return []
    if any(question.target == "criterion" for question in spec.questions):
        return [{"criterion": line["criterion"]} for line in case.rubric]
    return [{"criterion": line["criterion"], "points": line["points"]} for line in case.rubric]


def _contents(case: Case, texts: list[str], spec: Spec) -> Contents:
    return {
        "conversation": [{"role": message["role"], "content": message["content"]} for message in case.messages],
        "rubric": shown_rubric(spec, case),
        "sources": [{"title": source["title"], "text": source["text"]} for source in case.sources],
        "responses": [{"letter": letter, "text": text} for letter, text in zip(LETTERS, texts, strict=False)],
        "plain_text": spec.rating.plain_text,
    }
