"""Laying a rater's cases out as an Excel file."""

from collections.abc import Iterable, Sequence
from io import BytesIO
from typing import Any, NamedTuple

import xlsxwriter

from analysis.questions.base import OUTSIDE_MY_EXPERTISE
from clinstudy.models import Rater
from clinstudy.rating.judgment_log import Answer, Key
from clinstudy.workbooks import columns
from clinstudy.workbooks.text_pieces import Piece, pieces, right_to_left, writable

LINE_POINTS, INDENT_WIDTH = 15, 2
CONVERSATION_WIDTH, RESPONSE_WIDTH, CHOICE_WIDTH, COMMENT_WIDTH, NOTE_WIDTH = 38, 52, 11, 32, 90
CONTINUES = "[continues below]"
HOW_TO = (
    "If Excel shows a yellow bar, press Enable Editing: until then, nothing can be typed.\n"
    "Go to the sheet named Ratings. Each case starts below a dark line, and a long one goes on for several rows.\n"
    "Answer in the yellow cells of the case's first row: type or choose the letter of the better response, Tie, or"
    f" {OUTSIDE_MY_EXPERTISE.label}. A comment is optional.\n"
    "You can stop at any point. Save the file as .xlsx, and return it through your personal link or to the study team."
    " Do not sort the sheet or change its texts."
)


class CaseTexts(NamedTuple):
    position: int
    texts: list[list[Piece]]  # the conversation, then each response


def case_texts(position: int, conversation: str, responses: Iterable[str]) -> CaseTexts:
    texts = [pieces(conversation, CONVERSATION_WIDTH), *(pieces(text, RESPONSE_WIDTH) for text in responses)]
    return CaseTexts(position, [[*map(_continued, text[:-1]), text[-1]] for text in texts])


def _continued(piece: Piece) -> Piece:
    """So that a gap at the foot of a row is not taken for the text's end."""
    return Piece(f"{piece.text.rstrip()}\n{CONTINUES}", piece.lines + 1)


def workbook_bytes(
    rater: Rater, code: str, cases: Sequence[CaseTexts], asked: list[columns.AnswerColumn], answers: dict[Key, Answer]
) -> bytes:
    """Every cell is written as a string, so no text can become a formula or a link."""
    file = BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        styles = _styles(book)
        _instructions(book.add_worksheet("Instructions"), styles, rater, code)
        sheet = book.add_worksheet("Ratings")
        _head(sheet, styles, columns.text_headings(rater.study.spec), asked)
        first_rows = [1]
        for case in cases:
            first_rows.append(_case(sheet, styles, first_rows[-1], case, asked, answers, code))
        _dropdowns(sheet, asked, 2 + len(rater.study.spec.conditions), first_rows[:-1])
    return file.getvalue()


def _styles(book: Any) -> dict[str, Any]:
    cell = {"valign": "top", "text_wrap": True, "left": 1, "right": 1, "border_color": "#D9DCD8"}
    entry = cell | {"locked": False, "num_format": "@", "bg_color": "#FFF6D6", "border": 1}
    styles = {
        "title": {"bold": True, "font_size": 16, "text_wrap": True, "valign": "top"},
        "note": {"valign": "top", "text_wrap": True},
        "label": {"valign": "top", "bold": True},
        "heading": cell | {"bold": True, "font_color": "#FFFFFF", "bg_color": "#0D6470", "valign": "vcenter"},
        "number": cell | {"bold": True, "align": "center", "bg_color": "#F2F4F2"},
        "conversation": cell | {"bg_color": "#F2F4F2"},
        "response": cell | {"align": "left", "indent": 1},
        "conversation, right to left": cell | {"bg_color": "#F2F4F2", "align": "right", "reading_order": 2},
        "response, right to left": cell | {"align": "right", "indent": 1, "reading_order": 2},
        "choice": entry | {"bold": True, "align": "center"},
        "entry": entry,
        "check": {"valign": "top", "font_color": "#6B757A", "font_size": 8},
        "rule": {"bg_color": "#0D6470"},
    }
    return {name: book.add_format(style) for name, style in styles.items()}


def _instructions(sheet: Any, styles: dict[str, Any], rater: Rater, code: str) -> None:
    study, spec = rater.study, rater.study.spec
    questions = [question.instruction(columns.has_several(spec, question)) for question in spec.asked]
    entries = [
        ("", study.title, "title"),
        ("The task", spec.instructions, "note"),
        ("What we ask", "\n".join(filter(None, questions)), "note"),
        ("How to answer", HOW_TO, "note"),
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


def _head(sheet: Any, styles: dict[str, Any], texts: list[str], asked: list[columns.AnswerColumn]) -> None:
    widths = {columns.CASE: 6, columns.CONVERSATION: CONVERSATION_WIDTH} | dict.fromkeys(
        texts[1:], RESPONSE_WIDTH + INDENT_WIDTH
    )
    widths |= {column.heading: CHOICE_WIDTH if column.values else COMMENT_WIDTH for column in asked}
    widths[columns.CHECK] = 9
    for index, (heading, width) in enumerate(widths.items()):
        sheet.set_column(index, index, width)
        # A pair such as "A vs B" gets a line of its own.
        sheet.write_string(0, index, heading.replace(": ", ":\n"), styles["heading"])
    sheet.set_row(0, LINE_POINTS * max(pieces(heading, width)[0].lines for heading, width in widths.items()) + 24)
    sheet.freeze_panes(1, 1)
    sheet.hide_gridlines(2)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(0)
    # No password: it only prevents slips, such as typing over a response or sorting one column.
    sheet.protect(options=dict.fromkeys(["format_columns", "format_rows", "insert_columns", "insert_rows"], True))


def _case(
    sheet: Any,
    styles: dict[str, Any],
    first: int,
    case: CaseTexts,
    asked: list[columns.AnswerColumn],
    answers: dict[Key, Answer],
    code: str,
) -> int:
    """Returns the next free row."""
    rows = max(map(len, case.texts))
    last = len(case.texts) + len(asked) + 1
    for index in range(rows):
        cells = [text[index] if index < len(text) else Piece("", 0) for text in case.texts]
        sheet.set_row(first + index, LINE_POINTS * max(3, *(cell.lines for cell in cells)) + 6)
        sheet.write_blank(first + index, 0, None, styles["number"])
        for column, cell in enumerate(cells, 1):
            style = "conversation" if column == 1 else "response"
            if right_to_left(cell.text):
                style += ", right to left"
            _write(sheet, first + index, column, cell.text, styles[style])
    sheet.write_number(first, 0, case.position, styles["number"])
    for column, question in enumerate(asked, len(case.texts) + 1):
        value = answers.get((case.position, question.kind, question.item), Answer()).value
        shown = question.label_of(value) if question.values else writable(value)
        _write(sheet, first, column, shown, styles["choice" if question.values else "entry"])
    sheet.write_string(first, last, columns.check_mark(code, case.position), styles["check"])
    # The rule is a row of its own, so sorting a column of choices always moves one out of a first row.
    sheet.set_row(first + rows, 3)
    for column in range(last + 1):
        sheet.write_blank(first + rows, column, None, styles["rule"])
    return first + rows + 1


def _write(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    (sheet.write_string if text else sheet.write_blank)(row, column, text, style)


def _dropdowns(sheet: Any, asked: list[columns.AnswerColumn], start: int, first_rows: list[int]) -> None:
    for column, question in enumerate(asked, start):
        if question.values and first_rows:
            rule = {"validate": "list", "source": question.options, "error_type": "warning"}
            message = {"error_message": f"Choose one of: {', '.join(question.options)}."}
            sheet.data_validation(1, column, first_rows[-1], column, rule | message)
