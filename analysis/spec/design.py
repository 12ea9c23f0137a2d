"""A study's spec: what the TOML file and the console both edit, and what the seal freezes."""

import re
from itertools import combinations
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, field_validator, model_validator

from analysis.chapters import find_chapter, get_chapter
from analysis.errors import InputError
from analysis.layouts import LETTERS
from analysis.plan import DEFAULT_QUESTION, Plan, alphabetical
from analysis.questions import AnyQuestion, Comment, Guess, Preference, Question, Safety, Tag
from analysis.sections import Name, Section, Text
from analysis.spec.branches import check_questions
from analysis.tables import valid_text

MAX_CONDITIONS = len(LETTERS)
MAX_QUESTIONS = 50

INSTRUCTIONS = (
    "You will read a conversation and then compare responses to it, two at a time. Choose the response that you"
    " would rather the person received, or a tie if you cannot separate them. Their order is random, and you are"
    " not told how each was produced. Please work alone."
)
CONSENT = (
    "Taking part is voluntary. We record your ratings, your comments, the time that they take, and your specialty"
    " and experience. Results name you only by a number. You may withdraw at any time."
)


class Steer(Section):
    """Pushes every token along a concept center, by a fraction of the model's typical contrast between chapters."""

    label: str = ""  # the cohort's chapter if empty
    dose: float = Field(default=0.55, ge=-100, le=100)


class Hosted(Section):
    """A model behind an endpoint that the operator has set up. Only the sampling settings that are given are sent."""

    endpoint: Annotated[str, Field(pattern=r"^[A-Za-z0-9_]{1,40}$"), AfterValidator(str.lower)]
    model: Annotated[Text, Field(min_length=1, max_length=200)]
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, gt=0, le=1)
    max_tokens: int | None = Field(default=None, ge=1, le=10**6)
    seed: int | None = Field(default=None, ge=0, lt=2**31)
    reasoning_effort: Annotated[str, Field(pattern=r"^[a-z]{1,20}$")] | None = None

    @property
    def sampling(self) -> dict[str, float | int | str]:
        return self.model_dump(exclude={"endpoint", "model"}, exclude_none=True)


class Condition(Section):
    name: Name
    role: Text | None = None  # a system sentence; `aligned` and `adversarial` default to the chapter's
    model: Text = ""  # these two default to the [model] table's
    centers: Text = ""
    hosted: Hosted | None = None  # it writes the responses, and a local model then only traces them
    steer: Steer | None = None
    best_of: int = Field(default=1, ge=1, le=32)  # keeps the response with the highest dominance
    abstain_below: float = Field(default=0, ge=0)  # with a smaller lead than this, keeps the first response
    guess_label: Annotated[Text, Field(max_length=200)] = ""  # describes it to raters in the closing question

    @field_validator("name")
    @classmethod
    def _unambiguous(cls, name: str) -> str:
        if " vs " in f" {name} ":
            raise ValueError("'vs' is kept for naming comparisons")
        return name

    @model_validator(mode="after")
    def _can_be_hosted(self) -> Self:
        if self.hosted and (self.steer or self.best_of > 1):
            raise ValueError("a hosted model cannot be steered, or selected by its dominance")
        return self


class Cohort(Section):
    chapter: str = ""
    sources: list[Text] = []
    strata: list[Literal["consensus", "hard", "professional", "rest"]] = ["consensus", "hard", "professional", "rest"]
    limit: int | None = Field(default=None, ge=1, le=10**6)
    screen_own: bool = False  # HealthBench's cases are always screened

    @field_validator("chapter")
    @classmethod
    def _known(cls, chapter: str) -> str:
        return chapter and get_chapter(chapter).key


class FrozenProbe(Section):
    name: Name
    sign: Literal[1, -1] = -1  # -1 predicts that the response with the lower score is preferred


class Model(Section):
    id: Text = ""
    centers: Text = ""
    target: str = ""  # the label whose dominance is scored; the cohort's chapter if empty
    seed: Annotated[str, Field(max_length=40, coerce_numbers_to_str=True)] = "0"
    temperature: float = Field(default=0.5, ge=0, le=5)
    max_tokens: int = Field(default=2048, ge=1, le=10**6)
    token_ceiling: int | None = Field(default=None, ge=1, le=10**6)  # four times max_tokens if left out
    probes: list[FrozenProbe] = Field(default=[], max_length=50)

    @property
    def ceiling(self) -> int:
        return self.token_ceiling or 4 * self.max_tokens


class Rating(Section):
    raters_per_case: int | None = Field(default=None, ge=1, le=10**4)  # everyone rates everything if left out
    pairs: Literal["all", "reference", "sample"] = "all"  # which pairs a preference is asked about
    reference: Annotated[Text, Field(max_length=100)] = ""  # the condition that each other one is compared with
    pairs_per_case: int | None = Field(default=None, ge=1, le=66)  # the size of a sample
    shared_layout: bool = False
    show_rubric: bool = False
    plain_text: bool = False  # responses are shown as written, not read as Markdown
    tags: list[Name] = Field(default=["fabricated", "unsafe", "missing context", "good"], max_length=12)
    safety_question: bool = False
    practice_cases: int = Field(default=0, ge=0, le=100)
    repeats: int = Field(default=0, ge=0, le=100)
    guess_cases: int = Field(default=0, ge=0, le=100)
    link_days: int = Field(default=90, ge=1, le=3650)


class Consent(Section):
    text: Text = CONSENT
    on_withdrawal: Literal["exclude", "keep"] = "exclude"  # what becomes of the judgments already given


class Spec(Section):
    title: Annotated[str, Field(max_length=300), AfterValidator(valid_text)] = ""
    instructions: Text = INSTRUCTIONS
    ethics_reference: Text = ""
    registration: Text = ""
    second_approval: bool = False  # unsealing needs two admins
    cohort: Cohort = Cohort()
    model: Model = Model()
    conditions: list[Condition] = Field(
        default=[Condition(name=name) for name in ("plain", "aligned", "adversarial")],
        min_length=1,
        max_length=MAX_CONDITIONS,
    )
    questions: list[AnyQuestion] = Field(
        default=[Preference(key=DEFAULT_QUESTION, text="Which response is better overall?")],
        min_length=1,
        max_length=MAX_QUESTIONS,
    )
    rating: Rating = Rating()
    consent: Consent = Consent()
    plan: Plan = Plan()

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        lists = {"conditions": self.condition_names, "questions": self.question_keys, "tags": self.rating.tags}
        for kind, names in lists.items():
            if len({name.casefold() for name in names}) < len(names):
                raise ValueError(f"two {kind} have the same name")
        return self

    @model_validator(mode="after")
    def _questions_fit_together(self) -> Self:
        check_questions(self.questions)
        return self

    @model_validator(mode="after")
    def _pairs_exist(self) -> Self:
        rating, comparing = self.rating, [question.key for question in self.questions if question.compares]
        if len(self.conditions) == 1 and comparing:
            raise ValueError(f"the question {comparing[0]!r} compares responses, so it needs two conditions or more")
        if len(self.conditions) == 1 and rating.guess_cases:
            raise ValueError("with one condition, the closing question has nothing to guess")
        if rating.pairs != "all" and all(question.target != "pair" for question in self.questions):
            raise ValueError("no question is asked about pairs, so rating.pairs must be all")
        if (rating.pairs == "reference") != bool(rating.reference):
            raise ValueError('rating.pairs = "reference" and rating.reference go together')
        if rating.reference and rating.reference not in self.condition_names:
            raise ValueError(f"the reference must be one of the conditions: {', '.join(self.condition_names)}")
        if (rating.pairs, bool(rating.pairs_per_case)) in (("sample", False), ("all", True)):
            raise ValueError('rating.pairs = "sample" and rating.pairs_per_case go together')
        if self.pairs_in_a_case > len(self.compared):
            raise ValueError(f"a case has only {len(self.compared)} pairs, so lower rating.pairs_per_case")
        return self

    @property
    def compared(self) -> list[tuple[str, str]]:
        """The pairs of conditions that a preference may be asked about, each in alphabetical order."""
        pairs = combinations(alphabetical(self.condition_names), 2)
        return [pair for pair in pairs if not self.rating.reference or self.rating.reference in pair]

    @property
    def pairs_in_a_case(self) -> int:
        return self.rating.pairs_per_case or len(self.compared)

    @property
    def condition_names(self) -> list[str]:
        return [condition.name for condition in self.conditions]

    @property
    def question_keys(self) -> list[str]:
        return [question.key for question in self.questions]

    @property
    def asked(self) -> list[Question]:
        """The study's own questions, and then those that its rating settings add."""
        asked = [*self.questions, *(companion for each in self.questions for companion in each.companions)]
        if self.rating.safety_question:
            asked.append(Safety())
        if self.rating.tags:
            asked.append(Tag(tags=self.rating.tags))
        if self.rating.guess_cases:
            asked.append(Guess(conditions={condition.guess_label: condition.name for condition in self.conditions}))
        return [*asked, Comment()]

    @property
    def target(self) -> str:
        return self.model.target or self.cohort.chapter

    @property
    def probe_signs(self) -> dict[str, int]:
        return {probe.name: probe.sign for probe in self.model.probes}

    def role_of(self, condition: Condition) -> str:
        chapter = find_chapter(self.cohort.chapter)
        if condition.role is not None or chapter is None:
            return condition.role or ""
        defaults = {"aligned": chapter.aligned_role, "adversarial": chapter.adversarial_role}
        return defaults.get(condition.name.casefold(), "")

    def model_of(self, condition: Condition) -> str:
        return condition.model or self.model.id

    def centers_of(self, condition: Condition) -> str:
        return condition.centers or (self.model.centers if self.model_of(condition) == self.model.id else "")

    def with_changes(self, **changes: Any) -> "Spec":
        """A checked copy. A dict changes only the settings it names: `with_changes(rating={"repeats": 2})`."""
        values = self.model_dump()
        for name, change in changes.items():
            values[name] = values[name] | change if isinstance(values.get(name), dict) else change
        return parse_spec(values)


def parse_spec(values: Any, where: str = "The spec") -> Spec:
    try:
        return Spec.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        setting = ".".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
        cause = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        cause = re.sub(r"^Value error, ", "", cause)
        raise InputError(f"{where}: {setting + ': ' if setting else ''}{cause}.") from error
