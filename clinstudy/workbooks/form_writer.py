"""Writing the sheet of ratings as a form, with a row for each question."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from xlsxwriter.utility import xl_range_abs, xl_rowcol_to_cell

from analysis.questions import Item
from analysis.questions.base import OUTSIDE_MY_EXPERTISE
from analysis.spec import Items, Spec
from clinstudy.rating.judgment_log import Answer, Key
from clinstudy.workbooks.blanks import ANSWER, PICK, TYPED_FREELY, WORDS, Blank
from clinstudy.workbooks.case_texts import CaseTexts
from clinstudy.workbooks.columns import CASE, CHECK, CONVERSATION
from clinstudy.workbooks.form import CHOICES, QUESTION, cells_of, form_for, recorded_form
from clinstudy.workbooks.form_layout import RESPONSE_WIDTHS, Block, LaidOut, conversation_width, lay_out
from clinstudy.workbooks.form_rows import ANSWER_WIDTH, CHOICES_WIDTH, QUESTION_WIDTH, QuestionRows, Row
from clinstudy.workbooks.styles import INDENT_WIDTH, LINE_POINTS, Styles, set_up, text_style, write_text

LISTS = "Lists"
CELLS_PER_RULE = 100  # keeps each dropdown's list of cells short


class FormWriter:
    how_to = (
        "Go to the sheet named Ratings. Each case starts at a dark bar. Read a response, and answer the questions"
        " beside it in the yellow cells, by typing or from the cell's list.\n"
        "A pale cell is optional, or applies only after the answer that its question names. For a choice in [brackets],"
        f" use the list. Choose {OUTSIDE_MY_EXPERTISE.label} for what you cannot judge."
    )

    def __init__(self, spec: Spec, cases: list[CaseTexts], asked: Mapping[int, Items], code: str) -> None:
        cells = cells_of(asked.values())
        self.items: dict[tuple[str, str], Item] = {item.key: item for item in cells}
        self.form = form_for(spec, cells)
        questions, width = QuestionRows(self.form, cells), conversation_width(cases)
        self.cases = [lay_out(case, asked[case.position], questions, code, width) for case in cases]
        responses = self.form.responses
        widths = {CASE: 5, CONVERSATION: width}
        widths |= dict.fromkeys(responses, RESPONSE_WIDTHS[len(responses)] + INDENT_WIDTH)
        widths |= {QUESTION: QUESTION_WIDTH + INDENT_WIDTH, CHOICES: CHOICES_WIDTH}
        widths |= {heading: {ANSWER: ANSWER_WIDTH, PICK: 12, WORDS: 32}[heading] for heading in self.form.answers}
        self.widths = widths | {CHECK: 12}
        self.index = {heading: index for index, heading in enumerate(self.widths)}

    def record(self) -> dict[str, Any]:
        shown = {case.position: case.hashes(self.form) for case in self.cases}
        return {"shown": shown, "form": recorded_form(self.form)}

    def write(self, book: Any, styles: Styles, answers: dict[Key, Answer]) -> None:
        sheet = book.add_worksheet("Ratings")
        set_up(sheet, styles, self.widths)
        top, places = 1, defaultdict(list)
        for case in self.cases:
            for number, (row, mark) in enumerate(zip(case.rows, case.marks, strict=True), top):
                self._row(sheet, styles, number, row, opens_case=number == top)
                if row.blank is not None:
                    blank = self.form.blanks[row.blank]
                    stored = answers.get((case.position, blank.kind, blank.item), Answer()).value
                    self._blank(sheet, styles, number, row, blank, stored)
                    sheet.write_string(number, self.index[CHECK], mark, styles["check"])
                    places[row.blank].append((number, self.index[blank.column]))
            self._texts(sheet, styles, top, case)
            top += len(case.rows)
        self._dropdowns(book, sheet, places)

    def _row(self, sheet: Any, styles: Styles, number: int, row: Row, opens_case: bool) -> None:
        sheet.set_row(number, LINE_POINTS * row.lines + 6)
        if row.style == "banner":
            style = styles["case banner" if opens_case else "banner"]
            for column in range(0 if opens_case else self.index[CONVERSATION] + 1, self.index[CHECK]):
                sheet.write_blank(number, column, None, style)
            sheet.write_string(number, self.index[QUESTION], row.question, style)
        elif row.style != "gap":
            write_text(sheet, number, self.index[QUESTION], row.question, styles[row.style])
            write_text(sheet, number, self.index[CHOICES], row.choices, styles["choices"])

    def _blank(self, sheet: Any, styles: Styles, number: int, row: Row, blank: Blank, stored: str) -> None:
        name = "entry" if blank.entry == "words" else "figure" if blank.holds_numbers else "choice"
        style = styles[name if row.needed else f"{name}, pale"]
        shown = blank.shown(self.items[blank.kind, blank.item].question.chosen(stored)) if stored else ""
        _write_answer(sheet, number, self.index[blank.column], shown, blank.holds_numbers, style)

    def _texts(self, sheet: Any, styles: Styles, top: int, case: LaidOut) -> None:
        sheet.write_number(top, 0, case.position, styles["case banner"])
        for block in case.blocks:
            first, left, right = top + block.first, self.index[block.columns[0]], self.index[block.columns[-1]]
            style = _style_of(block, styles)
            if block.first < block.last or left < right:
                sheet.merge_range(first, left, top + block.last, right, "", style)
            write_text(sheet, first, left, block.text, style)

    def _dropdowns(self, book: Any, sheet: Any, places: dict[int, list[tuple[int, int]]]) -> None:
        """Their lists stand on a sheet, because a list within a rule can hold no comma and only 255 characters."""
        by_list: dict[tuple[tuple[str, ...], bool, bool], list[tuple[int, int]]] = defaultdict(list)
        for place, cells in places.items():
            blank = self.form.blanks[place]
            warns = blank.entry not in (*TYPED_FREELY, "numbered", "ticks")
            if blank.labels:
                by_list[tuple(blank.labels), blank.holds_numbers, warns] += cells
        lists = book.add_worksheet(LISTS)
        lists.hide()
        for column, ((labels, holds_numbers, warns), cells) in enumerate(by_list.items()):
            for row, label in enumerate(labels):
                _write_answer(lists, row, column, label, holds_numbers, None)
            rule = {
                "validate": "list",
                "source": f"={LISTS}!{xl_range_abs(0, column, len(labels) - 1, column)}",
                "show_error": warns,
                "error_type": "warning",
                "error_message": "Choose an answer from this cell's list.",
            }
            for start in range(0, len(cells), CELLS_PER_RULE):
                names = " ".join(xl_rowcol_to_cell(*cell) for cell in cells[start : start + CELLS_PER_RULE])
                sheet.data_validation(*cells[start], *cells[start], rule | {"multi_range": names})


def _style_of(block: Block, styles: Styles) -> Any:
    if block.style == "banner":
        return styles["banner" if block.first else "case banner"]
    return text_style(styles, block.style, block.text)


def _write_answer(sheet: Any, row: int, column: int, text: str, holds_numbers: bool, style: Any) -> None:
    """A number written as a text would be offered as a completion: 1 would become 10."""
    if holds_numbers and text.removeprefix("-")[:1].isdigit():
        sheet.write_number(row, column, float(text), style)
    else:
        write_text(sheet, row, column, text, style)
