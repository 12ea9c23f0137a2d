"""What a workbook shows of each of a rater's cases, as plain text."""

from typing import NamedTuple

from analysis.layouts import LETTERS
from analysis.spec import Spec
from clinstudy.models import Assignment, Case, Rater, Response
from clinstudy.rating.listed_fields import shown_rubric
from clinstudy.rating.renderings import plain_texts

SPEAKERS = {"user": "USER", "assistant": "ASSISTANT", "system": "CONTEXT"}


class CaseTexts(NamedTuple):
    position: int
    conversation: str
    sources: list[str]
    responses: dict[str, str]  # by letter
    criteria: list[str]  # the lines of its rubric, without their points


def case_texts(rater: Rater, assignments: list[Assignment]) -> list[CaseTexts]:
    spec = rater.study.spec
    responses = Response.objects.filter(case__in=rater.assignments.filter(active=True).values("case"))
    texts = {(case, name): text for case, name, text in responses.values_list("case", "condition", "text")}
    said = [m["content"] for assignment in assignments for m in assignment.case.messages if m["role"] == "assistant"]
    plain = plain_texts([*texts.values(), *said], spec.rating.plain_text)
    return [
        CaseTexts(
            each.position,
            _conversation(spec, each.case, plain),
            [f"SOURCE: {source['title']}\n{source['text'].strip()}" for source in each.case.sources],
            {letter: plain[texts[each.case_id, name]] for letter, name in zip(LETTERS, each.conditions, strict=False)},
            [line["criterion"] for line in each.case.rubric],
        )
        for each in assignments
    ]


def _conversation(spec: Spec, case: Case, plain: dict[str, str]) -> str:
    parts = ["PRACTICE: this case is not scored."] if case.practice else []
    for message in case.messages:
        text = plain[message["content"]] if message["role"] == "assistant" else message["content"].strip()
        parts.append(f"{SPEAKERS[message['role']]}\n{text}")
    # A rubric without points is one that raters grade, and its lines stand among the questions.
    if rubric := [line for line in shown_rubric(spec, case) if "points" in line]:
        parts.append("\n".join(["RUBRIC", *(f"({item['points']:+g}) {item['criterion']}" for item in rubric)]))
    return "\n\n".join(parts)
