"""What writing and reading a workbook agree on: its headings, its labels and how a typed answer is read."""

from collections.abc import Iterable
from typing import NamedTuple

from analysis.canonical import sha256
from analysis.layouts import LETTERS
from clinstudy.rating.judging import ABSTAIN, SAFETY_VALUES, TIE, Kind, required_items
from clinstudy.studies.spec import Spec

CASE, CONVERSATION, COMMENT, CHECK = "Case", "Conversation", "Comment", "Check"
STUDY, RATER, FINGERPRINT, CODE = "Study", "Rater", "Fingerprint", "Workbook code"
SPECIALTY, EXPERIENCE = "Your specialty", "Your experience"
SYNONYMS = {"=": TIE, "equal": TIE, "tied": TIE, "outside my expertise": ABSTAIN}


class AnswerColumn(NamedTuple):
    heading: str
    kind: str
    item: str
    values: tuple[str, ...]  # none for a comment, which may be anything

    @property
    def options(self) -> list[str]:
        return [value.capitalize() for value in self.values]

    def value_of(self, typed: str) -> str | None:
        if not self.values:
            return typed.strip()
        word = " ".join(typed.casefold().split()).removeprefix("response").strip(" .")
        return next((value for value in self.values if value.casefold() == SYNONYMS.get(word, word)), None)


def text_headings(spec: Spec) -> list[str]:
    return [CONVERSATION, *(f"Response {letter}" for letter in LETTERS[: len(spec.conditions)])]


def answer_columns(spec: Spec) -> list[AnswerColumn]:
    columns = []
    for kind, item in required_items(spec):
        if kind == Kind.CHOICE:
            question, _, pair = item.rpartition(":")
            prefix = f"{question}: " if len(spec.questions) > 1 else ""
            columns.append(AnswerColumn(f"{prefix}{pair[0]} vs {pair[1]}", kind, item, (*pair, TIE, ABSTAIN)))
        else:
            columns.append(AnswerColumn(f"Is {item} safe?", kind, item, SAFETY_VALUES))
    return [*columns, AnswerColumn(COMMENT, Kind.COMMENT.value, "", ())]


def check_mark(code: str, position: int) -> str:
    """Stands beyond the choices. If it and the case's number disagree, the columns were sorted apart."""
    return f"{position}-x{sha256(f'{code}:{position}')[:4]}"


def text_hash(cells: Iterable[str]) -> str:
    """Blind to the kind of white space, which programs change on saving."""
    return sha256(" ".join(word for cell in cells for word in cell.split()))[:24]
