"""Exporting a rater's workbook."""

import secrets
from typing import Any

from django.db import transaction

from analysis.errors import InputError
from clinstudy.core import audit
from clinstudy.core.states import SEALED, lock, require
from clinstudy.models import Assignment, Rater, Response
from clinstudy.models.workbooks import Handout
from clinstudy.rating.case_items import items_by_position
from clinstudy.rating.judgment_log import open_answers
from clinstudy.rating.renderings import plain_texts
from clinstudy.workbooks.columns import answer_columns, recorded, text_hash
from clinstudy.workbooks.writer import CaseTexts, case_texts, workbook_bytes

SPEAKERS = {"user": "USER", "assistant": "ASSISTANT", "system": "CONTEXT"}


def export_workbook(rater: Rater, actor: str) -> bytes:
    """The rater's own download carries the answers that their link opens. Anyone else's shows none."""
    study = rater.study
    require(study, SEALED)
    assignments = list(rater.assignments.filter(active=True).select_related("case").order_by("position"))
    if not assignments or rater.state != Rater.State.ACTIVE:
        raise InputError(f"{rater.pseudonym} has no cases to rate.")
    answers = open_answers(rater, assignments) if actor == rater.actor else {}
    responses = Response.objects.filter(case__in=rater.assignments.filter(active=True).values("case"))
    texts = {(case, name): text for case, name, text in responses.values_list("case", "condition", "text")}
    said = [m["content"] for assignment in assignments for m in assignment.case.messages if m["role"] == "assistant"]
    plain = plain_texts([*texts.values(), *said], study.spec.rating.plain_text)
    cases = [_shown(assignment, texts, plain, study.spec.rating.show_rubric) for assignment in assignments]
    asked = answer_columns(study.spec, items_by_position(study.spec, assignments).values())
    handout = Handout(
        rater=rater,
        code=f"w{secrets.token_hex(6)}",  # The letter keeps a spreadsheet from taking it for a number.
        shown={case.position: [text_hash(piece.text for piece in text) for text in case.texts] for case in cases},
        bases=[[*key, answer.revision] for key, answer in answers.items()],
        columns=recorded(asked),
    )
    content = workbook_bytes(rater, handout.code, cases, asked, answers)
    with transaction.atomic():
        lock(study, SEALED)
        handout.save()
        Rater.objects.filter(pk=rater.pk).update(has_workbook=True)
        audit.record(study, actor, "workbook exported", rater=rater.number, cases=len(cases))
    return content


def file_name(rater: Rater) -> str:
    return f"{rater.study.slug}-rater-{rater.number}.xlsx"


def _shown(assignment: Assignment, texts: dict[Any, str], plain: dict[str, str], show_rubric: bool) -> CaseTexts:
    case = assignment.case
    parts = ["PRACTICE: this case is not scored."] if case.practice else []
    for message in case.messages:
        text = plain[message["content"]] if message["role"] == "assistant" else message["content"].strip()
        parts.append(f"{SPEAKERS[message['role']]}\n{text}")
    if show_rubric and case.rubric:
        parts.append("\n".join(["RUBRIC", *(f"({item['points']:+g}) {item['criterion']}" for item in case.rubric)]))
    responses = (plain[texts[case.pk, condition]] for condition in assignment.conditions)
    return case_texts(assignment.position, "\n\n".join(parts), responses)
