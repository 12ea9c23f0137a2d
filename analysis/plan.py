"""The analysis plan: the tests that a study commits to when it is sealed."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from analysis.errors import InputError
from analysis.report.numbers import counted
from analysis.scores import DOMINANCE, IMPORTED, LENGTH, LOGPROB

ALL = "all"
DEFAULT_QUESTION = "overall"
STRATUM_WORDS = {
    "all": "all pairs",
    "top_half": "the half of pairs with the larger gaps",
    "top_quarter": "the quarter of pairs with the largest gaps",
}
PREDICTOR_WORDS = {
    DOMINANCE: "concept dominance",
    IMPORTED: "the score",
    LENGTH: "response length",
    LOGPROB: "mean log-probability",
}


class PlannedTest(BaseModel):
    """One test. A field left out takes its default in `resolve_plan`.

    The outcome `agreement` asks whether a predictor picks the preferred response, and `preference` whether one
    condition of a comparison is preferred to the other.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    outcome: Literal["agreement", "preference"] | None = None
    question: str | None = None
    predictor: str | None = None
    comparison: str | None = None
    stratum: Literal["all", "top_half", "top_quarter"] = "all"
    test: Literal["p_adjusted", "p_case"] | None = None


class PrimaryTest(PlannedTest):
    alpha: float = Field(default=0.05, gt=0, lt=0.5)


class Plan(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    primary: PrimaryTest = PrimaryTest()
    secondary: list[PlannedTest] | None = Field(default=None, max_length=5000)
    planned_cases: int | None = Field(default=None, ge=1, le=10**7)
    planned_raters: int | None = Field(default=None, ge=1, le=10**5)

    def is_explicit(self) -> bool:
        return self.secondary is not None and all(
            test.outcome and test.question and test.comparison and test.test
            and (test.predictor or test.outcome == "preference")
            for test in (self.primary, *self.secondary)
        )  # fmt: skip


AnyTest = TypeVar("AnyTest", bound=PlannedTest)


def alphabetical(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (name.casefold(), name))


def comparison_name(one: str, other: str) -> str:
    return " vs ".join(alphabetical((one, other)))


def default_predictor(predictors: Iterable[str]) -> str | None:
    """Length, log-probability and probes are rivals: they lead only where a plan says so."""
    available = set(predictors)
    return next((name for name in (DOMINANCE, IMPORTED) if name in available), None)


def resolve_plan(
    plan: Plan,
    questions: Sequence[str],
    conditions: Sequence[str],
    predictors: Sequence[str],
    primary_predictor: str | None = None,
) -> Plan:
    """The plan with every default spelled out. Resolving it again changes nothing.

    Questions and conditions come in the study's order. `predictors` are those that predict at least one pair.
    """
    if len(conditions) < 2:
        raise InputError("An analysis plan needs at least two conditions.")
    pairs = list(combinations(conditions, 2))
    comparisons = {f"{a} vs {b}": comparison_name(a, b) for pair in pairs for a, b in (pair, pair[::-1])}
    question = plan.primary.question or (questions[0] if questions else DEFAULT_QUESTION)
    predictor = plan.primary.predictor or primary_predictor or default_predictor(predictors)

    def explicit(test: AnyTest, where: str) -> AnyTest:
        filled = _with_defaults(test, question, predictor, comparison_name(*pairs[0]), where)
        _require(filled.question, questions or [DEFAULT_QUESTION], "question", where)
        if filled.outcome == "agreement":
            _require(filled.predictor, predictors, "predictor", where)
        if filled.outcome == "agreement" and filled.comparison == ALL:
            return filled
        name = comparisons.get(filled.comparison or "", filled.comparison)
        _require(name, list(dict.fromkeys(comparisons.values())), "comparison", where)
        return filled.model_copy(update={"comparison": name})

    primary = explicit(plan.primary, "The primary test")
    family = _default_family(predictor, comparisons.values()) if plan.secondary is None else plan.secondary
    secondary = dict.fromkeys(explicit(test, f"Secondary test {n}") for n, test in enumerate(family, 1))
    secondary.pop(PlannedTest(**primary.model_dump(exclude={"alpha"})), None)
    return plan.model_copy(update={"primary": primary, "secondary": list(secondary)})


def _default_family(predictor: str | None, comparisons: Iterable[str]) -> list[PlannedTest]:
    strata = [PlannedTest(stratum="top_half"), PlannedTest(stratum="top_quarter")] if predictor else []
    return strata + [PlannedTest(outcome="preference", comparison=name) for name in alphabetical(set(comparisons))]


def _with_defaults(test: AnyTest, question: str, predictor: str | None, first_comparison: str, where: str) -> AnyTest:
    needs_scores = bool(test.predictor or test.test == "p_adjusted" or test.stratum != ALL)
    outcome = test.outcome or ("agreement" if predictor or needs_scores else "preference")
    if outcome == "agreement":
        if not (test.predictor or predictor):
            raise InputError(f'{where} needs scores. Name a predictor, or set outcome = "preference".')
        defaults = {"predictor": predictor, "comparison": ALL, "test": "p_adjusted"}
    elif needs_scores:
        raise InputError(f"{where} is of a preference, so it takes no predictor, no stratum and only the test p_case.")
    else:
        defaults = {"comparison": first_comparison, "test": "p_case"}
    defaults |= {"outcome": outcome, "question": question}
    return test.model_copy(update={field: getattr(test, field) or value for field, value in defaults.items()})


def _require(name: str | None, known: Sequence[str], kind: str, where: str) -> None:
    if name not in known:
        raise InputError(f"{where} names the {kind} {name!r}, but the study has {', '.join(known) or 'none'}.")


def predictor_words(name: str | None) -> str:
    return PREDICTOR_WORDS.get(name or IMPORTED, f"the {name} score")


def describe_test(test: PlannedTest) -> str:
    """What an explicit test asks, as a clause that starts with "whether"."""
    if test.outcome == "preference":
        return f"whether raters prefer one condition in {test.comparison}"
    beyond = " beyond the condition" if test.test == "p_adjusted" else ""
    within = "" if test.comparison == ALL else f", within {test.comparison}"
    return (
        f"whether {predictor_words(test.predictor)} predicts the preferred response{beyond}, "
        f"in {STRATUM_WORDS[test.stratum]}{within}"
    )


def describe_plan(plan: Plan) -> list[str]:
    """An explicit plan in plain sentences, for a registration or a methods section."""
    primary = plan.primary
    sentences = [
        f"The primary test asks {describe_test(primary)}, on the question “{primary.question}”.",
        f"It is the two-sided, case-level test {primary.test}, at the {primary.alpha:g} level.",
    ]
    for number, test in enumerate(plan.secondary or [], 1):
        other = "" if test.question == primary.question else f", on the question “{test.question}”"
        sentences.append(f"Secondary test {number} asks {describe_test(test)}{other} ({test.test}).")
    if plan.secondary:
        sentences.append("The secondary tests get Holm's correction as one family.")
    sentences.append("Every other analysis is exploratory.")
    sizes = [(plan.planned_cases, "case"), (plan.planned_raters, "rater")]
    if planned := [counted(count, noun) for count, noun in sizes if count]:
        sentences.append(f"The planned size is {' and '.join(planned)}.")
    return sentences
