"""The types of what a rater is shown. `listed_fields` fills them in."""

from collections.abc import Mapping
from typing import Literal, NotRequired, TypedDict

from analysis.manifest import SourceDocument
from analysis.questions import Option

Stage = Literal["waiting", "closed", "consent", "rating", "finished"]  # "waiting" is for the seal


class Progress(TypedDict):
    done: int
    total: int
    next: int | None  # the first case that is not complete


class DraftOverview(TypedDict):
    rater: str
    stage: Stage


class Overview(DraftOverview, total=False):
    """The rest comes with the seal."""

    title: str
    fingerprint: str
    instructions: str
    consent: str
    on_withdrawal: str
    ethics_reference: str
    specialty: str
    experience: str
    has_closing_question: bool
    progress: Progress


class ListedCase(TypedDict):
    position: int
    practice: bool
    answered: int
    required: int
    done: bool


class ClosingCase(TypedDict):
    position: int
    done: bool


class Turn(TypedDict):
    role: str
    content: str


class Criterion(TypedDict):
    criterion: str
    points: NotRequired[float]  # left out where raters grade the rubric


class LetteredResponse(TypedDict):
    letter: str
    text: str


class Contents(TypedDict):
    conversation: list[Turn]
    rubric: list[Criterion]
    sources: list[SourceDocument]
    responses: list[LetteredResponse]
    plain_text: bool


class NumberedCriterion(TypedDict):
    number: int  # counted from 1
    text: str


class ShowIf(TypedDict):
    """The earlier item that decides whether a question is shown, and the answers to it that do."""

    kind: str
    item: str
    answers: list[str]
    separator: str  # between that item's options, if it takes several


class Field(TypedDict):
    """One item, ready for its widget."""

    kind: str
    item: str
    type: str
    target: str
    text: str
    help: str
    required: bool
    letters: str  # the responses on screen
    screen: int | None  # counted from 1; None for what stands beside the questions
    criterion: NumberedCriterion | None
    show_if: ShowIf | None
    applies: bool  # False while its branch hides it
    options: list[Option]
    widget: str
    place: str
    settings: Mapping[str, object]
    withheld: bool  # its answer is closed to the rater's link


class OwnAnswer(TypedDict):
    kind: str
    item: str
    value: str
    revision: int


class OwnCase(Contents):
    position: int
    practice: bool
    closing: bool  # it is a case of the closing question, and `questions` are that question's
    questions: list[Field]  # in the order of their screens
    beside: list[Field]  # shown on every screen
    tags: list[str]
    answers: list[OwnAnswer]
    withheld: int
    withheld_items: list[str]  # each as KIND:ITEM
