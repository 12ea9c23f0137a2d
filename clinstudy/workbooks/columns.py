"""What writing and reading a workbook agree on: its headings, its labels and how a typed answer is read."""

from collections.abc import Iterable
from typing import NamedTuple

from analysis.canonical import sha256
from analysis.layouts import LETTERS
from analysis.questions import ABSTAIN, Question
from analysis.questions.preference import TIE
from analysis.spec import Items, Spec
from clinstudy.models.workbooks import Handout

CASE, CONVERSATION, CHECK = "Case", "Conversation", "Check"
STUDY, RATER, FINGERPRINT, CODE = "Study", "Rater", "Fingerprint", "Workbook code"
SPECIALTY, EXPERIENCE = "Your specialty", "Your experience"
SYNONYMS = {"=": TIE, "equal": TIE, "tied": TIE, "outside my expertise": ABSTAIN}


class AnswerColumn(NamedTuple):
    heading: str
    kind: str
    item: str
    values: dict[str, str]  # by label; none where the answer is typed freely

    @property
    def options(self) -> list[str]:
        return list(self.values)

    def label_of(self, value: str) -> str:
        return next((label for label, stored in self.values.items() if stored == value), "")

    def value_of(self, typed: str) -> str | None:
        if not self.values:
            return typed.strip()
        offered = self.values.values()
        known = {word: value for word, value in SYNONYMS.items() if value in offered and not self.completed_from(word)}
        known |= {_as_word(label): value for label, value in self.values.items()}
        return known.get(_as_word(typed))

    def completed_from(self, text: str) -> str | None:
        """The answer that a spreadsheet may have completed to this text, if there is one."""
        shorter = (label for label in self.values if len(label) < len(text))
        return next((label for label in shorter if text.casefold().startswith(label.casefold())), None)


def _as_word(typed: str) -> str:
    return " ".join(typed.casefold().split()).removeprefix("response").strip(" .")


def text_headings(spec: Spec) -> list[str]:
    return [CONVERSATION, *(f"Response {letter}" for letter in LETTERS[: len(spec.conditions)])]


def has_several(spec: Spec, question: Question) -> bool:
    return sum(other.type == question.type for other in spec.asked) > 1


def answer_columns(spec: Spec, cases: Iterable[Items]) -> list[AnswerColumn]:
    """A column for each item that any of the cases asks, and that a cell can answer."""
    several = {question.type: has_several(spec, question) for question in spec.asked}
    asked = {item.key: item for each in dict.fromkeys(cases) for item in each.rating}
    return [
        AnswerColumn(cell.heading, *key, {option.label: option.value for option in cell.options})
        for key, item in asked.items()
        if (cell := item.question.cell(item, several[item.question.type]))
    ]


def recorded(asked: list[AnswerColumn]) -> list[list[object]]:
    """The columns as a handout keeps them. The labels are pairs, because PostgreSQL reorders an object's keys."""
    return [[column.heading, column.kind, column.item, list(column.values.items())] for column in asked]


def handed_out(handout: Handout) -> list[AnswerColumn]:
    """The columns as they were written, so that a later change of wording strands no file."""
    return [AnswerColumn(heading, kind, item, dict(labels)) for heading, kind, item, labels in handout.columns]


def check_mark(code: str, position: int) -> str:
    """Stands beyond the choices. If it and the case's number disagree, the columns were sorted apart."""
    return f"{position}-x{sha256(f'{code}:{position}')[:4]}"


def text_hash(cells: Iterable[str]) -> str:
    """Blind to the kind of white space, which programs change on saving."""
    return sha256(" ".join(word for cell in cells for word in cell.split()))[:24]
