"""The types of what `analyze` returns. At run time they are plain dicts, as in results.json."""

from typing import Any, Literal, NotRequired, TypedDict

Table = list[dict[str, Any]]


class PlannedResult(TypedDict):
    """A planned test: its settings, what it counted, and what it found."""

    outcome: str
    question: str
    predictor: str | None
    comparison: str | None  # None for one condition alone
    stratum: str
    test: str
    margin: float | None
    candidate: str | None
    better: str | None
    condition: str | None
    threshold: float | None
    answer: str | None
    at_least: float | None
    alpha: NotRequired[float]  # in the primary family
    description: str

    count: int | None  # None for a mean
    n: int
    cases: int
    share: float | None
    ci_low: float | None
    ci_high: float | None
    note: str | None
    first: NotRequired[str | None]  # of a comparison, the two conditions
    second: NotRequired[str | None]
    first_mean: NotRequired[float]  # of a difference, in the cases that have both
    second_mean: NotRequired[float]
    quantity: NotRequired[str]  # of ratings, what was averaged or counted, in words
    unit: NotRequired[str]
    strongest: NotRequired[float]  # of a graded preference
    adjusted_r: NotRequired[float | None]  # of a prediction

    family: Literal["primary", "secondary"]
    family_size: int
    measure: str  # what the estimate is, such as "share" or "slope"
    null: float | None  # None for an estimate that has no test
    sides: int
    p: float | None  # None if the test could not be run, or there is none
    p_uncorrected: NotRequired[float | None]  # in `primary`, whose `p` is the corrected one
    p_holm: NotRequired[float | None]  # in every other row
    significant: bool
    estimate: float | None
    estimate_low: float | None
    estimate_high: float | None
    level: float
    finding: str
    sentence: str


class Counts(TypedDict):
    judgments: int
    ties: int
    cases: int
    raters: int


class Results(TypedDict):
    """The keys that every study has. The primary question's tables and each type of question add their own."""

    format_version: int
    study: dict[str, Any]
    simulated_raters: list[str]
    conditions: list[str]
    predictor: str | None
    plan: dict[str, Any] | None
    plan_source: Literal["default", "sealed", "supplied"]
    plan_sentences: list[str]
    primary: PlannedResult | None
    secondary: list[PlannedResult]
    question: str
    counts: Counts
    notes: dict[str, str]  # why a table is empty or cut short, by its key
    other_questions: Table
    sensitivity: Table
    consistency: Table
    rating_consistency: Table
    rated_questions: Table
    scales: Table
    differences: Table
    scale_reliability: Table
    scale_inter_rater: Table
    case_flow: Table
    judgment_flow: Table
    raters: Table
    exclusions: Table
    deviations: list[str]
