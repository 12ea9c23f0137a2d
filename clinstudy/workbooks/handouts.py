"""Exporting a rater's workbook."""

import secrets

from django.db import transaction

from analysis.errors import InputError
from clinstudy.core import audit
from clinstudy.core.states import SEALED, lock, require
from clinstudy.models import Rater
from clinstudy.models.workbooks import Handout
from clinstudy.rating.case_items import items_by_position
from clinstudy.rating.judgment_log import open_answers
from clinstudy.workbooks.case_texts import case_texts
from clinstudy.workbooks.form_writer import FormWriter
from clinstudy.workbooks.grid_writer import GridWriter, fits_a_grid
from clinstudy.workbooks.writer import workbook_bytes


def export_workbook(rater: Rater, actor: str) -> bytes:
    """The rater's own download carries the answers that their link opens. Anyone else's shows none."""
    study = rater.study
    require(study, SEALED)
    assignments = list(rater.assignments.filter(active=True).select_related("case").order_by("position"))
    if not assignments or rater.state != Rater.State.ACTIVE:
        raise InputError(f"{rater.pseudonym} has no cases to rate.")
    answers = open_answers(rater, assignments) if actor == rater.actor else {}
    cases = case_texts(rater, assignments)
    code = f"w{secrets.token_hex(6)}"  # The letter keeps a spreadsheet from taking it for a number.
    writer = GridWriter if fits_a_grid(study.spec, cases) else FormWriter
    ratings = writer(study.spec, cases, items_by_position(study.spec, assignments), code)
    bases = [[*key, answer.revision] for key, answer in answers.items()]
    handout = Handout(rater=rater, code=code, bases=bases, **ratings.record())
    content = workbook_bytes(rater, code, ratings, answers)
    with transaction.atomic():
        lock(study, SEALED)
        handout.save()
        Rater.objects.filter(pk=rater.pk).update(has_workbook=True)
        audit.record(study, actor, "workbook exported", rater=rater.number, cases=len(cases))
    return content


def file_name(rater: Rater) -> str:
    return f"{rater.study.slug}-rater-{rater.number}.xlsx"
