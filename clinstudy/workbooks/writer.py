"""Putting a workbook together: its instructions, and the sheet of ratings in either layout."""

from io import BytesIO
from typing import Any

import xlsxwriter

from analysis.questions import Item
from clinstudy.models import Rater
from clinstudy.rating.judgment_log import Answer, Key
from clinstudy.workbooks import columns
from clinstudy.workbooks.form_writer import FormWriter
from clinstudy.workbooks.grid_writer import GridWriter
from clinstudy.workbooks.styles import LINE_POINTS, Styles, add_styles
from clinstudy.workbooks.text_pieces import pieces

NOTE_WIDTH = 90
ENABLE_EDITING = "If Excel shows a yellow bar, press Enable Editing: until then, nothing can be typed."
RETURNING = (
    "You can stop at any point. Save the file as .xlsx, and return it through your personal link or to the study team."
    " Do not sort the sheet or change its texts."
)
BROWSER_ONLY = "This workbook cannot take the following, so answer it through your personal link.\n"


def workbook_bytes(rater: Rater, code: str, ratings: GridWriter | FormWriter, answers: dict[Key, Answer]) -> bytes:
    file = BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        styles = add_styles(book)
        _instructions(book.add_worksheet("Instructions"), styles, rater, code, ratings.how_to)
        ratings.write(book, styles, answers)
    return file.getvalue()


def _instructions(sheet: Any, styles: Styles, rater: Rater, code: str, how_to: str) -> None:
    study, spec = rater.study, rater.study.spec
    questions = [question.instruction(columns.has_several(spec, question)) for question in spec.asked]
    elsewhere = [question.text for question in spec.questions if not question.cell(Item(question, "AB"), False)]
    entries = [
        ("", study.title, "title"),
        ("The task", spec.instructions, "note"),
        ("What we ask", "\n".join(filter(None, questions)), "note"),
        ("How to answer", f"{ENABLE_EDITING}\n{how_to}\n{RETURNING}", "note"),
        *([("In the browser", BROWSER_ONLY + "\n".join(elsewhere), "note")] if elsewhere else []),
        ("Consent", f"{spec.consent.text}\nBy returning this workbook, you agree to take part on these terms.", "note"),
        (columns.SPECIALTY, rater.specialty, "entry"),
        (columns.EXPERIENCE, rater.experience, "entry"),
        (columns.STUDY, study.slug, "note"),
        (columns.RATER, rater.pseudonym, "note"),
        (columns.FINGERPRINT, study.fingerprint, "note"),
        (columns.CODE, code, "note"),
    ]
    sheet.hide_gridlines(2)
    sheet.set_column(0, 0, 18)
    sheet.set_column(1, 1, NOTE_WIDTH)
    sheet.fit_to_pages(1, 0)
    sheet.protect()
    row = 0
    for label, text, style in entries:
        sheet.write_string(row, 0, label, styles["label"])
        scale = 1.6 if style == "title" else 1
        for piece in pieces(text, NOTE_WIDTH / scale):
            sheet.write_string(row, 1, piece.text, styles[style])
            sheet.set_row(row, scale * LINE_POINTS * piece.lines + 8)
            row += 1
