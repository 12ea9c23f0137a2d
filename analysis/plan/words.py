"""A plan in plain sentences, for a registration or a methods section."""

from analysis.number_text import counted, percent
from analysis.plan.names import ALL
from analysis.plan.settings import Plan, PlannedTest
from analysis.scores import DOMINANCE, IMPORTED, LENGTH, LOGPROB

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
NOTHING_TO_TEST = "The questions ask only for words, which no test can compare."


def predictor_words(name: str | None) -> str:
    return PREDICTOR_WORDS.get(name or IMPORTED, f"the {name} score")


def question_words(name: str | None) -> str:
    """A question that a setting adds, such as safety, has its target before its key."""
    return (name or "").removeprefix("response.")


def share_words(test: PlannedTest) -> str:
    if test.answer is not None:
        return f"share of “{test.answer}” answers"
    return f"share of ratings of {test.at_least:g} or more"


def describe_test(test: PlannedTest) -> str:
    """What an explicit test asks, as a clause that starts with "whether", or with "what" for an estimate alone."""
    if test.is_prediction:
        return _prediction(test)
    if test.margin:
        other = (test.comparison or "").removeprefix(f"{test.candidate} vs ").removesuffix(f" vs {test.candidate}")
        return f"whether {test.candidate} is no worse than {other}, {_within_margin(test, test.margin)}"
    where = "any comparison" if test.comparison == ALL else test.comparison
    if test.outcome == "preference":
        return f"whether raters prefer one condition in {where}"
    if test.outcome == "strength":
        return f"whether raters prefer one condition in {where}, counting how strongly"
    if not test.is_alone:
        return f"whether the {_quantity(test)} differs in {where}"
    whose = f" for {test.condition}" if test.condition else ""
    if test.threshold is None:
        return f"what the {_quantity(test)} is{whose}"
    threshold = percent(test.threshold) if test.outcome == "share" else f"{test.threshold:g}"
    return f"whether the {_quantity(test)}{whose} is above or below {threshold}"


def _quantity(test: PlannedTest) -> str:
    return share_words(test) if test.outcome == "share" else "mean"


def _within_margin(test: PlannedTest, margin: float) -> str:
    if test.outcome == "preference":
        return f"by winning more than {percent(0.5 - margin)} of decided judgments"
    if test.outcome == "strength":
        return f"by trailing it by less than {margin:g} in the mean strength of preference"
    size = f"{100 * margin:g} percentage points" if test.outcome == "share" else f"{margin:g}"
    return f"by a {_quantity(test)} that is less than {size} {'lower' if test.better == 'higher' else 'higher'}"


def _prediction(test: PlannedTest) -> str:
    predicts = f"whether {predictor_words(test.predictor)} predicts"
    if test.is_alone:
        return f"{predicts} how {test.condition} is rated, from case to case"
    beyond = " beyond the condition" if test.test == "p_adjusted" else ""
    within = "" if test.comparison == ALL else f", within {test.comparison}"
    if test.outcome == "prediction":
        return f"{predicts} how a response is rated{beyond}{within}"
    return f"{predicts} the preferred response{beyond}, in {STRATUM_WORDS[test.stratum]}{within}"


def _method(test: PlannedTest, alpha: float) -> str:
    if test.is_estimate_only:
        return "an estimate with its interval, and no test"
    level = f"one-sided at the {alpha / 2:g} level" if test.margin else f"two-sided at the {alpha:g} level"
    if test.is_alone and test.outcome == "share":
        return f"Wilson's test, allowing for cases, {level}"
    return f"{TEST_WORDS['p_case' if test.is_alone else test.test or 'p_case']}, {level}"


def describe_plan(plan: Plan) -> list[str]:
    """The plan must be explicit."""
    sentences = [NOTHING_TO_TEST] if plan.primary.outcome == "none" else _tests(plan)
    sizes = [(plan.planned_cases, "case"), (plan.planned_raters, "rater")]
    if planned := [counted(count, noun) for count, noun in sizes if count]:
        sentences.append(f"The planned size is {' and '.join(planned)}.")
    return sentences


def _tests(plan: Plan) -> list[str]:
    primary = plan.primary
    noun = "analysis" if primary.is_estimate_only else "test"
    sentences = [
        f"The primary {noun} asks {describe_test(primary)}, on the question “{question_words(primary.question)}”.",
        f"It is {_method(primary, primary.alpha)}.",
    ]
    if primary.in_every_comparison:
        sentences.append("Each comparison that is judged is tested, with Holm's correction for their number.")
    for number, test in enumerate(plan.secondary or [], 1):
        other = "" if test.question == primary.question else f", on the question “{question_words(test.question)}”"
        sentences.append(
            f"Secondary test {number} asks {describe_test(test)}{other}, by {_method(test, primary.alpha)}."
        )
    if any(not test.is_estimate_only for test in plan.secondary or []):
        sentences.append("The secondary tests get Holm's correction as one family.")
    return [*sentences, "Every other analysis is exploratory."]
