"""A form's rows: each question in its own words, with its help, its choices and when it applies."""

from collections import defaultdict
from functools import lru_cache
from itertools import zip_longest
from typing import Literal, NamedTuple

from analysis.questions import Cell, Item
from analysis.spec import Items
from clinstudy.workbooks.blanks import TICK, WAYS_OUT, Blank
from clinstudy.workbooks.form import Form
from clinstudy.workbooks.text_pieces import Piece, pieces

QUESTION_WIDTH, CHOICES_WIDTH, ANSWER_WIDTH = 40, 26, 21
LINES_FOR_WORDS = 4
QUOTED_LENGTH = 80
BROWSER_ONLY = "Answer this in the browser, through your personal link."


class Row(NamedTuple):
    style: Literal["banner", "question", "lead", "gap"]
    lines: int
    question: str = ""
    choices: str = ""
    blank: int | None = None  # its place among the form's
    needed: bool = False  # the case is incomplete without it, whatever else is answered


class QuestionRows:
    def __init__(self, form: Form, cells: dict[Item, Cell]) -> None:
        self.form = form
        self.cells = {item.key: cell for item, cell in cells.items()}
        self.places = defaultdict(list)
        for place, blank in enumerate(form.blanks):
            self.places[blank.kind, blank.item].append(place)
        self.rubric_questions = {item.question.name for item in cells if item.criterion}

    def of(self, item: Item, asked: Items, criteria: list[str]) -> list[Row]:
        """`criteria` are the texts of the case's rubric."""
        question, text = item.question, _wording(item, asked)
        if item.key not in self.cells:
            return _rows(text, BROWSER_ONLY) if question.in_specs else []
        cell, places = self.cells[item.key], self.places[item.key]
        blank = self.form.blanks[places[0]]
        needed = question.required and not question.show_if
        if cell.entry == "ticks":
            rows = _rows(text, f"Choose {TICK} beside each that applies.")
            for place in places:
                tick = self.form.blanks[place]
                rows = rows + _rows(f"☐ {tick.caption}", _ways_out(tick), place, needed)
            return rows
        choices = _choices(cell, blank)
        if not item.criterion:
            return _rows(text, choices, places[0], needed, _lines_to_answer(blank))
        criterion = f"{item.criterion}. {criteria[item.criterion - 1].strip()}"
        if len(self.rubric_questions) > 1:
            return _rows(f"{criterion}\n{text}", choices, places[0], needed)
        lead = _rows(text, choices) if item.criterion == 1 else []
        return lead + _rows(criterion, _listed(blank), places[0], needed)


def _wording(item: Item, asked: Items) -> str:
    question = item.question
    text = question.text if question.in_specs else question.widget(item).text
    lines = [text if question.required else f"{text} (optional)", question.help]
    if question.show_if and (opener := asked.opener(item)):
        labels = {option.value: option.label for option in opener.question.options(opener)}
        answers = " or ".join(f"“{labels[answer]}”" for answer in question.show_if.answers)
        earlier = opener.question.text
        earlier = earlier if len(earlier) <= QUOTED_LENGTH else f"{earlier[:QUOTED_LENGTH]}…"
        lines.insert(0, f"ONLY IF you chose {answers} for “{earlier}”:")
    return "\n".join(filter(None, lines))


def _listed(blank: Blank) -> str:
    labels = [label for label, value in blank.labels.items() if value not in WAYS_OUT]
    on_one_line = " · ".join(labels)
    return on_one_line if len(on_one_line) <= CHOICES_WIDTH else "\n".join(labels)


def _ways_out(blank: Blank) -> str:
    labels = [label for label, value in blank.labels.items() if value in WAYS_OUT]
    return f"or {', '.join(labels)}" if labels else ""


def _choices(cell: Cell, blank: Blank) -> str:
    """Every list has "Outside my expertise", which the instructions say once."""
    offers_more = sum(value in WAYS_OUT for value in blank.labels.values()) > 1
    return "\n".join(filter(None, [cell.hint or _listed(blank), _ways_out(blank) if offers_more else ""]))


def _lines_to_answer(blank: Blank) -> int:
    if blank.entry == "words":
        return LINES_FOR_WORDS
    return max((_pieces(label, ANSWER_WIDTH)[0].lines for label in blank.labels), default=1)


@lru_cache(maxsize=1024)
def _pieces(text: str, width: int) -> list[Piece]:
    return pieces(text, width)


def _rows(text: str, choices: str, blank: int | None = None, needed: bool = False, least_lines: int = 1) -> list[Row]:
    """One row, unless the texts are too long for it. Without a blank, it leads in to the rows below."""
    style: Literal["lead", "question"] = "lead" if blank is None else "question"
    both = zip_longest(_pieces(text, QUESTION_WIDTH), _pieces(choices, CHOICES_WIDTH), fillvalue=Piece("", 0))
    first, *rest = (Row(style, max(left.lines, right.lines), left.text, right.text) for left, right in both)
    return [first._replace(lines=max(first.lines, least_lines), blank=blank, needed=needed), *rest]
