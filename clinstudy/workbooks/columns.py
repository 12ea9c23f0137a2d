"""What writing and reading a workbook agree on: its headings, its labels and how a typed answer is read."""

from collections.abc import Iterable
from typing import NamedTuple

from analysis.canonical import sha256
from analysis.layouts import LETTERS
from clinstudy.models.workbooks import Handout
from clinstudy.rating.judging import ABSTAIN, SAFETY_VALUES, TIE, Kind, required_items
from clinstudy.studies.spec import Spec

CASE, CONVERSATION, COMMENT, CHECK = "Case", "Conversation", "Comment", "Check"
STUDY, RATER, FINGERPRINT, CODE = "Study", "Rater", "Fingerprint", "Workbook code"
SPECIALTY, EXPERIENCE = "Your specialty", "Your experience"
SYNONYMS = {"=": TIE, "equal": TIE, "tied": TIE, "outside my expertise": ABSTAIN}

# A spreadsheet completes what is typed from the other texts in its column, the heading included: with "Abstain" above,
# A and Enter give "Abstain". So no heading or label may begin with another answer of the same column.
ABSTAIN_LABEL = "Outside my expertise"


class AnswerColumn(NamedTuple):
    heading: str
    kind: str
    item: str
    values: dict[str, str]  # by label; none for a comment, which may be anything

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


def answer_columns(spec: Spec) -> list[AnswerColumn]:
    columns = []
    for kind, item in required_items(spec):
        if kind == Kind.CHOICE:
            question, _, pair = item.rpartition(":")
            prefix = f"Pick for {question}" if len(spec.questions) > 1 else "Pick"
            heading, values = f"{prefix}: {pair[0]} vs {pair[1]}", (*pair, TIE, ABSTAIN)
        else:
            heading, values = f"Is {item} safe?", SAFETY_VALUES
        labels = {ABSTAIN_LABEL if value == ABSTAIN else value.capitalize(): value for value in values}
        columns.append(AnswerColumn(heading, kind, item, labels))
    return [*columns, AnswerColumn(COMMENT, Kind.COMMENT.value, "", {})]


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
