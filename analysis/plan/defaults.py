"""Spelling out a plan: every default filled in, and every test checked against the study."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Any, TypeVar

from analysis.errors import InputError
from analysis.plan.measurable import Measurable
from analysis.plan.names import ALL, DEFAULT_QUESTION, alphabetical, comparison_name
from analysis.plan.settings import PREDICTIONS, WIDEST_PREFERENCE_MARGIN, Outcome, Plan, PlannedTest, PrimaryTest
from analysis.plan.words import question_words
from analysis.scores import DOMINANCE, IMPORTED

AnyTest = TypeVar("AnyTest", bound=PlannedTest)
Settings = dict[str, Any]


def default_predictor(predictors: Iterable[str]) -> str | None:
    """Length, log-probability and probes are rivals: they lead only where a plan says so."""
    available = set(predictors)
    return next((name for name in (DOMINANCE, IMPORTED) if name in available), None)


def resolve_plan(
    plan: Plan,
    questions: Sequence[Measurable | str],
    conditions: Sequence[str],
    predictors: Sequence[str],
    primary_predictor: str | None = None,
) -> Plan:
    """The plan with every default spelled out. Resolving it again changes nothing.

    Questions and conditions come in the study's order, and a question given by its name alone is a preference.
    `predictors` are those that predict something.
    """
    asked = [Measurable.of_pairs(each) if isinstance(each, str) else each for each in questions or [DEFAULT_QUESTION]]
    usual = next((each for each in asked if each.outcomes), None)
    if plan.primary.outcome == "none" and usual:
        raise InputError("The primary test needs an outcome: none is for a study that asks only for words.")
    if usual is None and not plan.primary.question and not plan.secondary:
        return plan.model_copy(update={"primary": PrimaryTest(outcome="none"), "secondary": []})
    predictor = plan.primary.predictor or primary_predictor or default_predictor(predictors)
    study = _Study(asked, conditions, predictors, plan.primary.question or (usual or asked[0]).name, predictor)
    primary = study.explicit(plan.primary, "The primary test")
    family = study.usual_family(primary) if plan.secondary is None else plan.secondary
    listed = [study.explicit(test, f"Secondary test {n}") for n, test in enumerate(family, 1)]
    covered = study.one_by_one(PlannedTest(**primary.model_dump(exclude={"alpha"})))
    secondary = dict.fromkeys(each for test in listed for each in study.one_by_one(test) if each not in covered)
    return plan.model_copy(update={"primary": primary, "secondary": list(secondary)})


@dataclass(frozen=True)
class _Study:
    questions: Sequence[Measurable]
    conditions: Sequence[str]
    predictors: Sequence[str]
    primary_question: str
    predictor: str | None

    def question(self, name: str | None, where: str = "A test") -> Measurable:
        known = {question_words(each.name): each for each in reversed(self.questions)}
        known |= {each.name: each for each in self.questions}
        name = name or self.primary_question
        if name not in known:
            _require(name, [question_words(each.name) for each in self.questions if each.outcomes], "question", where)
        if not known[name].outcomes:
            raise InputError(f"{where} names the question {name!r}, whose answers cannot be tested.")
        return known[name]

    def judged(self, question: Measurable) -> list[str]:
        every = (comparison_name(*pair) for pair in combinations(self.conditions, 2))
        return alphabetical(question.comparisons or every)

    def one_by_one(self, test: PlannedTest) -> list[PlannedTest]:
        if not test.in_every_comparison:
            return [test]
        return [test.model_copy(update={"comparison": name}) for name in self.judged(self.question(test.question))]

    def usual_family(self, primary: PlannedTest) -> list[PlannedTest]:
        """The primary question's conditions are always compared, and its predictor also tested in the larger gaps."""
        question = self.question(primary.question)
        strata = [PlannedTest(stratum="top_half"), PlannedTest(stratum="top_quarter")]
        outcome = question.outcomes[0] if primary.is_prediction else primary.outcome
        compared = PlannedTest(outcome=outcome, answer=primary.answer, at_least=primary.at_least)
        if self.is_alone(question) and not primary.is_prediction:
            return []
        return [*strata, compared] if self.predictor and question.is_about_pairs else [compared]

    def is_alone(self, question: Measurable) -> bool:
        return question.about_case or len(self.conditions) < 2

    def explicit(self, test: AnyTest, where: str) -> AnyTest:
        question = self.question(test.question, where)
        if question.is_about_pairs and len(self.conditions) < 2:
            raise InputError("An analysis plan needs at least two conditions.")
        if test.condition == "" and not self.is_alone(question):  # left from a question about the case
            test = test.model_copy(update={"condition": None})
        outcome = test.outcome or self._usual_outcome(test, question)
        if outcome not in question.outcomes:
            raise InputError(
                f"{where} has the outcome {outcome}, but the question {question_words(question.name)!r} takes"
                f" {' or '.join(question.outcomes)}."
            )
        test = test.model_copy(update={"outcome": outcome, "question": question.name})
        settings = self._predictor(test, where) | _counted(test, question, where)
        if self.is_alone(question) or test.is_alone:
            return test.model_copy(update=settings | self._alone(test, question, where))
        return test.model_copy(update=settings | self._compared(test, question, where))

    def _usual_outcome(self, test: PlannedTest, question: Measurable) -> Outcome:
        prediction = next((each for each in question.outcomes if each in PREDICTIONS), None)
        if prediction and _needs_scores(test):
            return prediction
        if test.answer is not None or test.at_least is not None:
            return "share"
        about_conditions = test.margin or test.candidate or test.is_alone or test.threshold is not None
        if prediction and self.predictor and not about_conditions and not self.is_alone(question):
            return prediction
        return question.outcomes[0]

    def _predictor(self, test: PlannedTest, where: str) -> Settings:
        if not test.is_prediction:
            if _needs_scores(test):
                raise InputError(
                    f"{where} is of a {test.outcome}, so it takes no predictor, no stratum and only the test p_case."
                )
            return {"test": "p_case"}
        predictor = test.predictor or self.predictor
        if not predictor:
            instead = "preference" if test.outcome == "agreement" else "mean"
            raise InputError(f'{where} needs scores. Name a predictor, or set outcome = "{instead}".')
        if test.margin or test.candidate or test.better or test.threshold is not None:
            raise InputError(f"{where} is of a prediction, so it takes no margin, no candidate and no threshold.")
        if test.outcome == "prediction" and (test.stratum != ALL or test.test == "p_case"):
            raise InputError(f"{where} predicts ratings, so it takes no stratum and only the test p_adjusted.")
        _require(predictor, self.predictors, "predictor", where)
        return {"predictor": predictor, "test": test.test or "p_adjusted"}

    def _alone(self, test: PlannedTest, question: Measurable, where: str) -> Settings:
        if question.is_about_pairs:
            raise InputError(f"{where} is about pairs, so it takes a comparison and not one condition.")
        if test.comparison not in (None, ALL) or test.margin or test.candidate or test.better:
            raise InputError(f"{where} compares no conditions, so it takes a threshold, and no comparison or margin.")
        if question.about_case and test.condition:
            raise InputError(f"{where} is of a question about the case, so it takes no condition.")
        condition = "" if question.about_case or not self.conditions else test.condition or self.conditions[0]
        if condition:
            _require(condition, self.conditions, "condition", where)
        low, high = (0, 1) if test.outcome == "share" else question.limits
        threshold = test.threshold
        if threshold is not None and not low < threshold < high:
            raise InputError(f"{where} needs a threshold above {low:g} and below {high:g}.")
        if threshold is None and test.outcome == "mean" and question.threshold != high:
            threshold = question.threshold
        return {"comparison": None, "condition": condition, "threshold": threshold}

    def _compared(self, test: PlannedTest, question: Measurable, where: str) -> Settings:
        if test.threshold is not None:
            raise InputError(f"{where} has a threshold, so it must name one condition.")
        judged = self.judged(question)
        # A test that names no pair is run on every pair, so that the conditions' names never choose one.
        comparison = test.comparison or (judged[0] if len(judged) == 1 and not test.is_prediction else ALL)
        if comparison == ALL:
            if test.margin or test.candidate or test.better:
                raise InputError(f"{where} is of non-inferiority, so it must name one comparison.")
            return {"comparison": ALL}
        pairs = {f"{a} vs {b}": (a, b) for a, b in permutations(self.conditions, 2)}
        if comparison not in pairs:
            _require(comparison, judged, "comparison", where)
        pair = pairs[comparison]
        return {"comparison": comparison_name(*pair)} | _non_inferiority(test, question, pair, where)


def _needs_scores(test: PlannedTest) -> bool:
    return bool(test.predictor or test.test == "p_adjusted" or test.stratum != ALL)


def _counted(test: PlannedTest, question: Measurable, where: str) -> Settings:
    """What a share counts: one of the question's options, or the ratings from some point up."""
    if test.outcome != "share":
        if test.answer is not None or test.at_least is not None:
            raise InputError(f"{where} is not of a share, so it takes neither answer nor at_least.")
        return {}
    if question.answers:
        if test.at_least is not None:
            raise InputError(f"{where} counts an option, so it takes answer and not at_least.")
        answer = test.answer or question.answers[0]
        _require(answer, question.answers, "answer", where)
        return {"answer": answer}
    at_least = question.threshold if test.at_least is None else test.at_least
    low, high = question.limits
    if test.answer is not None or at_least is None or not low < at_least <= high:
        raise InputError(f"{where} counts the ratings from at_least up. Set it above {low:g}, and at most {high:g}.")
    return {"at_least": at_least}


def _non_inferiority(test: PlannedTest, question: Measurable, pair: tuple[str, str], where: str) -> Settings:
    """Neither the candidate nor the good direction is ever guessed: a swap would reverse the claim."""
    if test.margin is None and test.candidate is None and test.better is None:
        return {}
    if test.margin is None or test.candidate not in pair:
        raise InputError(
            f"{where} needs both a margin and a candidate: the one of {pair[0]} and {pair[1]} that is to be no worse."
        )
    low, high = question.limits
    widest = {"preference": WIDEST_PREFERENCE_MARGIN, "share": 1, "strength": high}.get(test.outcome or "", high - low)
    if test.margin >= widest:
        raise InputError(f"{where} needs a margin of less than {widest:g}.")
    if question.is_about_pairs:
        if test.better == "lower":
            raise InputError(f"{where} is of a preference, where winning is always better.")
        return {"better": None}
    # What the type says holds for its usual answer. A share of the opposite one runs the other way.
    better = test.better or (question.better if test.answer in (None, *question.answers[:1]) else None)
    if better is None:
        raise InputError(f'{where} has a margin, so it must say which way is good: better = "higher" or "lower".')
    return {"better": better}


def _require(name: str | None, known: Sequence[str], kind: str, where: str) -> None:
    if name not in known:
        raise InputError(f"{where} names the {kind} {name!r}, but the study has {', '.join(known) or 'none'}.")
