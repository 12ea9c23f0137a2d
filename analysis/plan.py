"""The analysis plan: the tests that a study commits to when it is sealed."""

from collections.abc import Iterable, Sequence
from itertools import permutations
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from analysis.errors import InputError
from analysis.number_text import counted, percent
from analysis.scores import DOMINANCE, IMPORTED, LENGTH, LOGPROB

ALL = "all"
DEFAULT_QUESTION = "overall"
STRATUM_WORDS = {
    "all": "all pairs",
    "top_half": "the half of pairs with the larger gaps",
    "top_quarter": "the quarter of pairs with the largest gaps",
}
TEST_WORDS = {
    "p_adjusted": "the case-level test that allows for the condition",
    "p_case": "the case-level test",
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
    condition of a comparison is preferred to the other. With a `margin`, it asks instead whether the `candidate` is no
    worse than the other by that much.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    outcome: Literal["agreement", "preference"] | None = None
    question: str | None = None
    predictor: str | None = None
    comparison: str | None = None
    stratum: Literal["all", "top_half", "top_quarter"] = "all"
    test: Literal["p_adjusted", "p_case"] | None = None
    margin: float | None = Field(default=None, gt=0, lt=0.5)
    candidate: str | None = None

    @property
    def in_every_comparison(self) -> bool:
        """Such a test is run in each comparison, where a prediction's is run once over them all."""
        return self.outcome != "agreement" and self.comparison == ALL

    @property
    def is_spelled_out(self) -> bool:
        if self.outcome == "agreement" and not self.predictor:
            return False
        return all((self.outcome, self.question, self.comparison, self.test)) and bool(self.margin) == bool(
            self.candidate
        )


class PrimaryTest(PlannedTest):
    alpha: float = Field(default=0.05, gt=0, lt=0.5)


class Plan(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    primary: PrimaryTest = PrimaryTest()
    secondary: list[PlannedTest] | None = Field(default=None, max_length=5000)
    planned_cases: int | None = Field(default=None, ge=1, le=10**7)
    planned_raters: int | None = Field(default=None, ge=1, le=10**5)

    def is_explicit(self) -> bool:
        if self.secondary is None or any(test.in_every_comparison for test in self.secondary):
            return False
        return all(test.is_spelled_out for test in (self.primary, *self.secondary))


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
    occurring: Sequence[str] | None = None,
) -> Plan:
    """The plan with every default spelled out. Resolving it again changes nothing.

    Questions and conditions come in the study's order. `predictors` are those that predict at least one pair.
    `occurring` names the comparisons that are judged, where that is not all of them.
    """
    if len(conditions) < 2:
        raise InputError("An analysis plan needs at least two conditions.")
    pairs = {f"{a} vs {b}": (a, b) for a, b in permutations(conditions, 2)}
    possible = alphabetical({comparison_name(*pair) for pair in pairs.values()})
    judged = possible if occurring is None else alphabetical(occurring)
    question = plan.primary.question or (questions[0] if questions else DEFAULT_QUESTION)
    predictor = plan.primary.predictor or primary_predictor or default_predictor(predictors)

    def explicit(test: AnyTest, where: str, usual_comparison: str) -> AnyTest:
        filled = _with_defaults(test, question, predictor, usual_comparison, where)
        _require(filled.question, questions or [DEFAULT_QUESTION], "question", where)
        if filled.outcome == "agreement":
            _require(filled.predictor, predictors, "predictor", where)
        if filled.comparison == ALL and (filled.margin or filled.candidate):
            raise InputError(f"{where} is of non-inferiority, so it must name one comparison.")
        if filled.comparison == ALL:
            return filled
        if filled.comparison not in pairs:
            _require(filled.comparison, possible, "comparison", where)
        pair = pairs[filled.comparison or ""]
        changes = {"comparison": comparison_name(*pair), "candidate": _candidate(test, pair, where)}
        return filled.model_copy(update=changes)

    # A preference test that names no pair is run on every pair, so that the conditions' names never choose one.
    every_pair = judged[0] if len(judged) == 1 else ALL
    primary = explicit(plan.primary, "The primary test", every_pair)
    family = _default_family(predictor) if plan.secondary is None else plan.secondary
    listed = [explicit(test, f"Secondary test {n}", every_pair) for n, test in enumerate(family, 1)]
    covered = _each_comparison(PlannedTest(**primary.model_dump(exclude={"alpha"})), judged)
    secondary = dict.fromkeys(each for test in listed for each in _each_comparison(test, judged) if each not in covered)
    return plan.model_copy(update={"primary": primary, "secondary": list(secondary)})


def _default_family(predictor: str | None) -> list[PlannedTest]:
    strata = [PlannedTest(stratum="top_half"), PlannedTest(stratum="top_quarter")] if predictor else []
    return [*strata, PlannedTest(outcome="preference")]


def _each_comparison(test: PlannedTest, comparisons: Sequence[str]) -> list[PlannedTest]:
    if not test.in_every_comparison:
        return [test]
    return [test.model_copy(update={"comparison": name}) for name in comparisons]


def _candidate(test: PlannedTest, pair: tuple[str, str], where: str) -> str | None:
    """The condition that a test of non-inferiority is about. It is never guessed: a swap would reverse the claim."""
    if test.margin is None and test.candidate is None:
        return None
    if test.margin is None or test.candidate not in pair:
        raise InputError(
            f"{where} needs both a margin and a candidate: the one of {pair[0]} and {pair[1]} that is to be no worse."
        )
    return test.candidate


def _with_defaults(test: AnyTest, question: str, predictor: str | None, usual_comparison: str, where: str) -> AnyTest:
    needs_scores = bool(test.predictor or test.test == "p_adjusted" or test.stratum != ALL)
    non_inferiority = bool(test.margin or test.candidate)
    outcome = test.outcome or ("agreement" if needs_scores or (predictor and not non_inferiority) else "preference")
    if outcome == "agreement":
        if not (test.predictor or predictor):
            raise InputError(f'{where} needs scores. Name a predictor, or set outcome = "preference".')
        if non_inferiority:
            raise InputError(f"{where} is of a prediction, so it takes no margin and no candidate.")
        defaults = {"predictor": predictor, "comparison": ALL, "test": "p_adjusted"}
    elif needs_scores:
        raise InputError(f"{where} is of a preference, so it takes no predictor, no stratum and only the test p_case.")
    else:
        defaults = {"comparison": usual_comparison, "test": "p_case"}
    defaults |= {"outcome": outcome, "question": question}
    return test.model_copy(update={field: getattr(test, field) or value for field, value in defaults.items()})


def _require(name: str | None, known: Sequence[str], kind: str, where: str) -> None:
    if name not in known:
        raise InputError(f"{where} names the {kind} {name!r}, but the study has {', '.join(known) or 'none'}.")


def predictor_words(name: str | None) -> str:
    return PREDICTOR_WORDS.get(name or IMPORTED, f"the {name} score")


def describe_test(test: PlannedTest) -> str:
    """What an explicit test asks, as a clause that starts with "whether"."""
    if test.margin:
        wins = f"winning more than {percent(0.5 - test.margin)} of decided judgments"
        other = (test.comparison or "").removeprefix(f"{test.candidate} vs ").removesuffix(f" vs {test.candidate}")
        return f"whether {test.candidate} is no worse than {other}, by {wins}"
    if test.outcome == "preference":
        where = "any comparison" if test.comparison == ALL else test.comparison
        return f"whether raters prefer one condition in {where}"
    beyond = " beyond the condition" if test.test == "p_adjusted" else ""
    within = "" if test.comparison == ALL else f", within {test.comparison}"
    return (
        f"whether {predictor_words(test.predictor)} predicts the preferred response{beyond}, "
        f"in {STRATUM_WORDS[test.stratum]}{within}"
    )


def _test_in_words(test: PlannedTest, alpha: float) -> str:
    level = f"one-sided at the {alpha / 2:g} level" if test.margin else f"two-sided at the {alpha:g} level"
    return f"{TEST_WORDS[test.test or 'p_case']}, {level}"


def describe_plan(plan: Plan) -> list[str]:
    """An explicit plan in plain sentences, for a registration or a methods section."""
    primary = plan.primary
    sentences = [
        f"The primary test asks {describe_test(primary)}, on the question “{primary.question}”.",
        f"It is {_test_in_words(primary, primary.alpha)}.",
    ]
    if primary.in_every_comparison:
        sentences.append("Each comparison that is judged is tested, with Holm's correction for their number.")
    for number, test in enumerate(plan.secondary or [], 1):
        other = "" if test.question == primary.question else f", on the question “{test.question}”"
        sentences.append(
            f"Secondary test {number} asks {describe_test(test)}{other}, by {_test_in_words(test, primary.alpha)}."
        )
    if plan.secondary:
        sentences.append("The secondary tests get Holm's correction as one family.")
    sentences.append("Every other analysis is exploratory.")
    sizes = [(plan.planned_cases, "case"), (plan.planned_raters, "rater")]
    if planned := [counted(count, noun) for count, noun in sizes if count]:
        sentences.append(f"The planned size is {' and '.join(planned)}.")
    return sentences
