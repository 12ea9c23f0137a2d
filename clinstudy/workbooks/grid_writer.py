"""Writing the sheet of ratings as a grid, with a column for each response and for each answer."""

from collections.abc import Mapping
from math import comb
from typing import Any

from analysis.questions import Item
from analysis.questions.base import OUTSIDE_MY_EXPERTISE
from analysis.spec import Items, Spec
from clinstudy.rating.judgment_log import Answer, Key
from clinstudy.workbooks import columns
from clinstudy.workbooks.case_texts import CaseTexts
from clinstudy.workbooks.styles import INDENT_WIDTH, LINE_POINTS, Styles, set_up, text_style, write_text
from clinstudy.workbooks.text_pieces import Piece, continued, pieces, writable

CONVERSATION_WIDTH, RESPONSE_WIDTH, CHOICE_WIDTH, COMMENT_WIDTH = 38, 52, 11, 32
MOST_PICKS = 6


def fits_a_grid(spec: Spec, cases: list[CaseTexts]) -> bool:
    """A grid has only a short heading for each answer, and the same answers in every case."""
    for question in spec.questions:
        cell = question.cell(Item(question, "AB"), several=False)
        if not cell or cell.entry != "pick" or question.help or not question.required:
            return False
    picks = len(spec.questions) * comb(len(spec.conditions), 2)
    return picks <= MOST_PICKS and spec.rating.pairs == "all" and not any(case.sources for case in cases)


class GridWriter:
    how_to = (
        "Go to the sheet named Ratings. Each case starts below a dark line, and a long one goes on for several rows.\n"
        "Answer in the yellow cells of the case's first row: type or choose the letter of the better response, Tie, or"
        f" {OUTSIDE_MY_EXPERTISE.label}. A comment is optional."
    )

    def __init__(self, spec: Spec, cases: list[CaseTexts], asked: Mapping[int, Items], code: str) -> None:
        self.code, self.headings = code, columns.text_headings(spec)
        self.asked = columns.answer_columns(spec, asked.values())
        self.texts = {case.position: _cut(case) for case in cases}

    def record(self) -> dict[str, Any]:
        shown = {
            position: [columns.text_hash(piece.text for piece in text) for text in texts]
            for position, texts in self.texts.items()
        }
        return {"shown": shown, "columns": columns.recorded(self.asked)}

    def write(self, book: Any, styles: Styles, answers: dict[Key, Answer]) -> None:
        sheet = book.add_worksheet("Ratings")
        widths = {columns.CASE: 6, columns.CONVERSATION: CONVERSATION_WIDTH}
        widths |= dict.fromkeys(self.headings[1:], RESPONSE_WIDTH + INDENT_WIDTH)
        widths |= {column.heading: CHOICE_WIDTH if column.values else COMMENT_WIDTH for column in self.asked}
        set_up(sheet, styles, widths | {columns.CHECK: 9})
        first_rows = [1]
        for position in self.texts:
            first_rows.append(self._case(sheet, styles, first_rows[-1], position, answers))
        for column, question in enumerate(self.asked, len(self.headings) + 1):
            if question.values:
                rule = {"validate": "list", "source": question.options, "error_type": "warning"}
                message = {"error_message": f"Choose one of: {', '.join(question.options)}."}
                sheet.data_validation(1, column, first_rows[-2], column, rule | message)

    def _case(self, sheet: Any, styles: Styles, first: int, position: int, answers: dict[Key, Answer]) -> int:
        """Returns the next free row."""
        texts = self.texts[position]
        rows = max(map(len, texts))
        last = len(texts) + len(self.asked) + 1
        for index in range(rows):
            cells = [text[index] if index < len(text) else Piece("", 0) for text in texts]
            sheet.set_row(first + index, LINE_POINTS * max(3, *(cell.lines for cell in cells)) + 6)
            sheet.write_blank(first + index, 0, None, styles["number"])
            for column, cell in enumerate(cells, 1):
                style = text_style(styles, "conversation" if column == 1 else "response", cell.text)
                write_text(sheet, first + index, column, cell.text, style)
        sheet.write_number(first, 0, position, styles["number"])
        for column, question in enumerate(self.asked, len(texts) + 1):
            value = answers.get((position, question.kind, question.item), Answer()).value
            shown = question.label_of(value) if question.values else writable(value)
            write_text(sheet, first, column, shown, styles["choice" if question.values else "entry"])
        sheet.write_string(first, last, columns.check_mark(self.code, position), styles["check"])
        # The rule is a row of its own, so sorting a column of choices always moves one out of a first row.
        sheet.set_row(first + rows, 3)
        for column in range(last + 1):
            sheet.write_blank(first + rows, column, None, styles["rule"])
        return first + rows + 1


def _cut(case: CaseTexts) -> list[list[Piece]]:
    """The conversation, and then each response."""
    responses = (pieces(text, RESPONSE_WIDTH) for text in case.responses.values())
    return [continued(text) for text in (pieces(case.conversation, CONVERSATION_WIDTH), *responses)]
