"""All that a rater may receive, as listed fields. The pages and the API show these and nothing else."""

import json
from typing import Any

from django.db.models import F

from analysis.errors import InputError
from analysis.layouts import LETTERS
from analysis.spec import ShownCase, items
from clinstudy.core.states import DRAFT
from clinstudy.models import Assignment, Case, Rater
from clinstudy.rating.case_items import items_by_position
from clinstudy.rating.judgment_log import current_answers, require_consent
from clinstudy.rating.participation import closing_question_positions
from clinstudy.rating.sql import rows
from clinstudy.rating.steps import fields_of
from clinstudy.rating.withheld_answers import CaseWithheld, withheld

OWN = "FROM clinstudy_assignment WHERE rater_id = %s"
CASE = """
    SELECT a.id, a.conditions, c.id, c.practice, c.messages, c.rubric
    FROM clinstudy_assignment a JOIN clinstudy_case c ON c.id = a.case_id
    WHERE a.rater_id = %s AND a.position = %s"""
# Each part reads a few entries of an index, however many cases are still to do. Positions have no gaps.
PROGRESS = f"""
    SELECT (SELECT COUNT(*) {OWN} AND active = TRUE AND done = TRUE),
           (SELECT COALESCE(MAX(position), 0) {OWN}) - (SELECT COUNT(*) {OWN} AND active = FALSE),
           (SELECT MIN(position) {OWN} AND active = TRUE AND done = FALSE)"""
NEIGHBOURS = f"""
    SELECT (SELECT position {OWN} AND position < %s AND active ORDER BY position DESC LIMIT 1),
           (SELECT position {OWN} AND position > %s AND active ORDER BY position LIMIT 1),
           (SELECT MIN(position) {OWN} AND position > %s AND active = TRUE AND done = FALSE)"""


class NoSuchCase(InputError):
    pass


def stage(rater: Rater) -> str:
    """One of "waiting" (for the seal), "closed", "consent", "rating" and "finished"."""
    if not rater.study.rating_open:
        return "waiting" if rater.study.state == DRAFT else "closed"
    return "consent" if not rater.consented_at else "finished" if rater.finished_at else "rating"


def overview(rater: Rater) -> dict[str, Any]:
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


def progress(rater: Rater) -> dict[str, Any]:
    """`next` is the first case that is not complete, or None."""
    return dict(zip(("done", "total", "next"), rows(PROGRESS, *[rater.pk] * 4)[0], strict=True))


def neighbours(rater: Rater, position: int) -> tuple[int | None, ...]:
    """The case before, the case after, and the next one that is not complete."""
    if rater.finished_at:
        asked = closing_question_positions(rater)
        after = min((other for other in asked if other > position), default=None)
        return max((other for other in asked if other < position), default=None), after, after
    return rows(NEIGHBOURS, *[rater.pk, position] * 3)[0]


def case_list(rater: Rater, start: int = 0, count: int | None = None) -> list[dict[str, Any]]:
    """No text of the cases, since two like entries would give a repeat away."""
    found = rater.assignments.filter(active=True).order_by("position").annotate(practice=F("case__practice"))
    listed = found[start : count and start + count]
    asked = items_by_position(rater.study.spec, listed)
    return [
        {
            "position": each.position,
            "practice": each.practice,
            "answered": each.answered,
            "required": len(asked[each.position].required),
            "done": each.done,
        }
        for each in listed
    ]


def closing_question_cases(rater: Rater) -> list[dict[str, Any]]:
    """The cases of the closing question, and whether each has all its answers."""
    assignments = rater.assignments.filter(position__in=closing_question_positions(rater)).order_by("position")
    answered = {key for key, answer in current_answers(assignments).items() if answer.value}
    return [
        {"position": position, "done": all((position, *item.key) in answered for item in asked.closing)}
        for position, asked in items_by_position(rater.study.spec, assignments).items()
    ]


def case_for(rater: Rater, position: int) -> dict[str, Any]:
    """One case with the rater's own answers. In a case of the closing question, `questions` are that question's.

    An answer that their link may not open is left out, and so is its step.
    """
    require_consent(rater)
    found = rows(CASE, rater.pk, position) if 0 < position < 2**31 else []
    if not found:
        raise NoSuchCase(f"You have no case {position}.")
    assignment, conditions, case, practice, messages, rubric = found[0]
    spec, conditions, rubric = rater.study.spec, json.loads(conditions), json.loads(rubric)
    texts = dict(rows("SELECT condition, text FROM clinstudy_response WHERE case_id = %s", case))
    own = [Assignment(pk=assignment, position=position)]
    answers, closed = current_answers(own), withheld(rater, own)
    asked, closing = items(spec, ShownCase(conditions, len(rubric))), position in closing_question_positions(rater)
    fields = [
        vars(field) | {"withheld": (position, field.kind, field.item) in closed}
        for field in fields_of(rater, asked.closing if closing else asked.rating)
    ]
    steps = [field for field in fields if field["place"] == "step" and not field["withheld"]]
    if not steps:
        raise CaseWithheld
    return {
        "position": position,
        "practice": bool(practice),
        "closing": closing,
        **contents(json.loads(messages), rubric if spec.rating.show_rubric else [], [texts[c] for c in conditions]),
        "plain_text": spec.rating.plain_text,
        "questions": steps,
        "beside": [field for field in fields if field["place"] != "step"],
        "tags": list(spec.rating.tags),
        "answers": [
            {"kind": kind, "item": item, **vars(answer)}
            for (_, kind, item), answer in answers.items()
            if (position, kind, item) not in closed
        ],
        "withheld": len(closed),
        "withheld_items": [f"{kind}:{item}" for _, kind, item in sorted(closed)],
    }


def previewed(case: Case, texts: list[str]) -> dict[str, Any]:
    """What a rater would be given of the case, with these responses."""
    rating = case.study.spec.rating
    return contents(case.messages, case.rubric if rating.show_rubric else [], texts) | {"plain_text": rating.plain_text}


def contents(messages: list[dict[str, str]], rubric: list[dict[str, Any]], texts: list[str]) -> dict[str, Any]:
    return {
        "conversation": [{"role": message["role"], "content": message["content"]} for message in messages],
        "rubric": [{"criterion": item["criterion"], "points": item["points"]} for item in rubric],
        "responses": [{"letter": letter, "text": text} for letter, text in zip(LETTERS, texts, strict=False)],
    }
