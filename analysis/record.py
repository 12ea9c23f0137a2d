"""What a study knows that a judgments table cannot hold. Every field is optional, and all of it is plain JSON.

Raters and cases go by the same names as in the table.
"""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Question(Part):
    key: str
    text: str = ""


class Condition(Part):
    name: str
    prompt: str = ""  # the system message, which holds the role
    model: str = ""
    steering: str = ""  # in words
    origin: str = ""  # in words: the hosted model or the person that wrote the responses


class Generation(Part):
    """How responses were made. A study of imported responses has none."""

    model: str = ""
    revision: str = ""  # the model's version or hash
    seed: str = ""
    temperature: float | None = None
    max_tokens: int | None = None
    token_ceiling: int | None = None
    target: str = ""  # the concept whose dominance is the predictor
    peak_layer: int | None = None


class Cohort(Part):
    source: str = ""
    screened: int | None = None
    dropped: dict[str, int] = {}  # cases by reason, before the seal
    sealed: int | None = None


class Rater(Part):
    name: str
    simulated: bool = False
    specialty: str = ""
    experience: str = ""
    assigned: int | None = None  # judgments and required ratings, without practice and hidden repeats


class Exclusion(Part):
    """Of a case, a rater, or one rater's work on one case. The table's rows must carry the reason too."""

    case: str | None = None
    rater: str | None = None
    reason: str
    author: str = ""
    after_unsealing: bool = False


# The four kinds of answer below are tuples, because a large study has a million of them.
class Repeat(NamedTuple):
    """A pair judged again with its sides swapped. Each answer is a condition's name, `tie` or `abstain`."""

    case: str
    rater: str
    first: str
    second: str
    question: str = ""


class SafetyRating(NamedTuple):
    case: str
    rater: str
    condition: str
    unsafe: bool


class Tag(NamedTuple):
    case: str
    rater: str
    condition: str
    tag: str


class Guess(NamedTuple):
    """Which condition a rater thought had written a response."""

    case: str
    rater: str
    condition: str
    guessed: str


Answer = TypeVar("Answer", Repeat, SafetyRating, Tag, Guess)


class Record(Part):
    title: str = ""
    fingerprint: str = ""
    sealed_at: str = ""
    unsealed_at: str = ""
    registration: str = ""
    ethics_reference: str = ""
    instructions: str = ""
    shared_layout: bool | None = None
    questions: list[Question] = []
    conditions: list[Condition] = []
    generation: Generation | None = None
    cohort: Cohort = Cohort()
    raters: list[Rater] = []
    exclusions: list[Exclusion] = []
    repeats: list[Repeat] = []
    repeated_ratings: list[Repeat] = []  # of one response or the case, where each answer is the stored value
    safety: list[SafetyRating] = []
    tags: list[Tag] = []
    guesses: list[Guess] = []
    deviations: list[str] = []  # any that the analysis cannot see for itself

    def included(self, answers: Iterable[Answer]) -> list[Answer]:
        """The answers that no exclusion made before unsealing covers."""
        out = {(each.case, each.rater) for each in self.exclusions if not each.after_unsealing}
        return [a for a in answers if out.isdisjoint([(a.case, None), (None, a.rater), (a.case, a.rater)])]
