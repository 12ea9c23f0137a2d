"""All that a rater may receive, as listed fields. The pages and the API show these and nothing else."""

import json
from typing import Any

from analysis.errors import InputError
from analysis.layouts import LETTERS
from clinstudy.models import Assignment, Case, Rater
from clinstudy.rating.judging import Answer, Kind, current_answers, require_consent, required_items
from clinstudy.rating.sql import rows
from clinstudy.rating.steps import Step, closing_steps, rating_steps
from clinstudy.rating.taking_part import closing_positions
from clinstudy.rating.withholding import CaseWithheld, withheld
from clinstudy.studies.states import DRAFT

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
        asked = closing_positions(rater)
        after = min((other for other in asked if other > position), default=None)
        return max((other for other in asked if other < position), default=None), after, after
    return rows(NEIGHBOURS, *[rater.pk, position] * 3)[0]


def case_list(rater: Rater, start: int = 0, count: int | None = None) -> list[dict[str, Any]]:
    """No text of the cases, since two like entries would give a repeat away."""
    required = len(required_items(rater.study.spec))
    found = rater.assignments.filter(active=True).order_by("position")
    listed = found.values_list("position", "case__practice", "answered", "done")[start : count and start + count]
    return [
        {"position": position, "practice": practice, "answered": answered, "required": required, "done": done}
        for position, practice, answered, done in listed
    ]


def closing_list(rater: Rater) -> list[dict[str, Any]]:
    """The cases of the closing question, and whether each has all its guesses."""
    positions = closing_positions(rater)
    answers = current_answers(rater.assignments.filter(position__in=positions))
    letters = LETTERS[: len(rater.study.spec.conditions)]
    return [
        {"position": at, "done": all(answers.get((at, Kind.GUESS, letter), Answer()).value for letter in letters)}
        for at in positions
    ]


def steps_for(rater: Rater, position: int) -> list[Step]:
    return closing_steps(rater) if position in closing_positions(rater) else rating_steps(rater.study.spec)


def case_for(rater: Rater, position: int) -> dict[str, Any]:
    """One case with the rater's own answers. In a case of the closing question, `questions` are the guesses.

    An answer that their link may not open is left out, and so is its question.
    """
    require_consent(rater)
    found = rows(CASE, rater.pk, position) if 0 < position < 2**31 else []
    if not found:
        raise NoSuchCase(f"You have no case {position}.")
    assignment, conditions, case, practice, messages, rubric = found[0]
    texts = dict(rows("SELECT condition, text FROM clinstudy_response WHERE case_id = %s", case))
    own = [Assignment(pk=assignment, position=position)]
    answers, closed = current_answers(own), withheld(rater, own)
    steps = [step for step in steps_for(rater, position) if (position, step.kind, step.item) not in closed]
    if not steps:
        raise CaseWithheld
    spec = rater.study.spec
    return {
        "position": position,
        "practice": bool(practice),
        **contents(
            json.loads(messages),
            json.loads(rubric) if spec.rating.show_rubric else [],
            [texts[name] for name in json.loads(conditions)],
        ),
        "plain_text": spec.rating.plain_text,
        "questions": [
            vars(step) | {"options": [{"value": value, "label": label} for value, label in step.options]}
            for step in steps
        ],
        "tags": list(spec.rating.tags),
        "answers": [
            {"kind": kind, "item": item, **vars(answer)}
            for (_, kind, item), answer in answers.items()
            if (position, kind, item) not in closed
        ],
        "withheld": len(closed),
        "comment_withheld": (position, Kind.COMMENT, "") in closed,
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
