"""A form's columns and blanks. A form has a row for each question, beside the response that it is about."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from analysis.canonical import sha256
from analysis.questions import Cell, Item
from analysis.spec import Items, Spec
from clinstudy.models.workbooks import Handout
from clinstudy.workbooks.blanks import ANSWER, PICK, WORDS, Blank, blanks_for
from clinstudy.workbooks.columns import CHECK, CONVERSATION, text_hash

QUESTION, CHOICES = "Question", "Choices"
MOST_SIDE_BY_SIDE = 3
RESPONSES = {
    1: ["Response"],
    2: ["Response (left)", "Response (right)"],
    3: ["Response (left)", "Response (middle)", "Response (right)"],
}


class Form(NamedTuple):
    texts: list[str]  # the headings of the columns that a rater must leave as they are
    answers: list[str]  # the headings of those that they fill in
    blanks: list[Blank]

    @property
    def responses(self) -> list[str]:
        return self.texts[1 : self.texts.index(QUESTION)]


def cells_of(cases: Iterable[Items]) -> dict[Item, Cell]:
    """For each item that any of the cases asks, and that a cell can answer."""
    asked = {item.key: item for each in dict.fromkeys(cases) for item in each.rating}
    return {item: cell for item in asked.values() if (cell := item.question.cell(item, several=False))}


def form_for(spec: Spec, cells: dict[Item, Cell]) -> Form:
    blanks = [blank for of_item in blanks_for(cells).values() for blank in of_item]
    answers = [column for column in (ANSWER, PICK, WORDS) if any(blank.column == column for blank in blanks)]
    return Form([CONVERSATION, *RESPONSES[_side_by_side(spec)], QUESTION, CHOICES, CHECK], answers, blanks)


def _side_by_side(spec: Spec) -> int:
    if any(question.compares for question in spec.questions) and len(spec.conditions) <= MOST_SIDE_BY_SIDE:
        return len(spec.conditions)
    return 2 if any(question.target == "pair" for question in spec.questions) else 1


def recorded_form(form: Form) -> dict[str, Any]:
    """The labels are pairs, because PostgreSQL reorders an object's keys."""
    blanks = [blank._asdict() | {"labels": list(blank.labels.items())} for blank in form.blanks]
    return form._asdict() | {"blanks": blanks}


def handed_out_form(handout: Handout) -> Form:
    """The form as it was written, so that a later change of wording strands no file."""
    blanks = [Blank(**blank | {"labels": dict(blank["labels"])}) for blank in handout.form["blanks"]]
    return Form(handout.form["texts"], handout.form["answers"], blanks)


def row_mark(code: str, position: int, blank: int, question: str) -> str:
    """Stands beyond an answer, and says which blank it is. It fits only the question in its own row."""
    return f"{position}-{blank}-x{sha256(f'{code}:{position}:{blank}:{text_hash([question])}')[:4]}"
