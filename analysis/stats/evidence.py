"""What each kind of planned test works on: its cases' sums, and the counts that are reported beside it."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from analysis.plan import ALL, Measurable, PlannedTest, alphabetical, comparison_name
from analysis.plan.words import share_words
from analysis.ratings import Ratings
from analysis.scores import comparable
from analysis.stats.estimates import CaseSums
from analysis.stats.means import NO_MEANS, CaseMeans, Means, Values, distinct_rows
from analysis.stats.prediction import ONE_CASE, agreement, agreement_sums, slope_of, slope_sums
from analysis.stats.preference import preference, preference_sums
from analysis.stats.votes import Row, Votes

REPORTED = ("n", "cases", "share", "ci_low", "ci_high", "note")
NOTHING_COUNTED = dict.fromkeys(("count", "share", "ci_low", "ci_high")) | {"n": 0, "cases": 0}
NO_RATINGS = "There are no ratings."


@dataclass(frozen=True)
class Evidence:
    test: PlannedTest
    counts: Row
    cases: CaseSums | None  # None where the test cannot be run
    measure: str  # what the estimate is, such as "share" or "slope"
    no_effect: float | None  # None for an estimate without a test

    @property
    def direction(self) -> int:
        """1 if non-inferiority is shown by an estimate above its null, and -1 if by one below."""
        side = 1 if self.test.candidate == self.counts.get("first") else -1
        return -side if self.test.better == "lower" else side

    @property
    def null(self) -> float | None:
        return None if self.no_effect is None else self.no_effect - self.direction * (self.test.margin or 0)

    @property
    def sides(self) -> int:
        return 1 if self.test.margin else 2


@dataclass(frozen=True)
class Rated:
    """One question's answers as numbers."""

    question: Measurable
    values: Values
    ratings: Ratings  # that they came from, which hold each response's scores

    @cached_property
    def means(self) -> CaseMeans:
        return self.values.case_means()

    @cached_property
    def pairs(self) -> dict[str, tuple[str, str]]:
        """The comparisons that some case has both sides of."""
        pairs = combinations(alphabetical(self.means.by_condition), 2)
        return {comparison_name(*pair): pair for pair in pairs if len(self.means.paired(*pair).cases)}

    def count(self, *conditions: str) -> int:
        return sum(self._counts.get(condition, 0) for condition in conditions)

    @cached_property
    def _counts(self) -> dict[str, int]:
        codes, names = self.values.condition
        return dict(zip(names, np.bincount(codes, minlength=len(names)).tolist(), strict=True))


def of_votes(test: PlannedTest, votes: Votes) -> Evidence:
    votes = votes.within(test.comparison)
    if test.outcome == "preference":
        row = preference(votes)
        first, second = votes.conditions_of(votes.comparison[0]) if len(votes) else (None, None)
        counts = {"count": row["first_wins"], "first": first, "second": second} | {key: row[key] for key in REPORTED}
        return Evidence(test, counts, preference_sums(votes) if row["n"] else None, "share", 0.5)
    predictor = test.predictor or ""
    row = agreement(votes, predictor, test.stratum)
    counts = {"count": row["agree"], "adjusted_r": row["adjusted_r"]} | {key: row[key] for key in REPORTED}
    if test.test == "p_adjusted":
        return Evidence(test, counts, slope_sums(votes, predictor, test.stratum), "slope", 0.0)
    return Evidence(test, counts, agreement_sums(votes, predictor, test.stratum) if row["n"] else None, "share", 0.5)


def of_strengths(test: PlannedTest, rated: Rated, votes: Votes) -> Evidence:
    votes, comparison = votes.within(test.comparison), test.comparison or ""
    first, second = votes.conditions_of(votes.comparison[0]) if len(votes) else (None, None)
    cases = replace(rated.means.alone(comparison), step=rated.question.step, limits=rated.question.limits)
    counts = {"n": rated.count(comparison), "first": first, "second": second, "strongest": rated.question.limits[1]}
    return _evidence(test, counts, cases, "strength", 0.0, "There are no graded judgments.")


def of_ratings(test: PlannedTest, rated: Rated) -> Evidence:
    if test.is_prediction:
        return _prediction(test, rated)
    question, is_share = rated.question, test.outcome == "share"
    if is_share:
        question = replace(question, quantity=share_words(test), unit="", limits=(0, 1), step=1)
    words = {"quantity": question.quantity, "unit": question.unit}
    if test.condition is not None:
        return _share_alone(test, rated, words) if is_share else _mean_alone(test, rated, words)
    measure = "share_difference" if is_share else "difference"
    if test.comparison not in rated.pairs:
        return _evidence(test, words, None, measure, 0.0, "No case has ratings of both conditions.")
    first, second = rated.pairs[test.comparison]
    paired, reach = rated.means.paired(first, second), question.limits[1] - question.limits[0]
    cases = CaseSums(paired.means, np.ones(len(paired.means)), step=question.step, limits=(-reach, reach))
    counts = words | {"n": rated.count(first, second), "first": first, "second": second}
    for side, condition in (("first", first), ("second", second)):
        own = rated.means.by_condition[condition]
        counts[f"{side}_mean"] = own.means[np.isin(own.cases, paired.cases)].mean()
    return _evidence(test, counts, cases, measure, 0.0)


def _mean_alone(test: PlannedTest, rated: Rated, words: Row) -> Evidence:
    condition, question = test.condition or "", rated.question
    cases = replace(rated.means.alone(condition), step=question.step, limits=question.limits, is_alone=True)
    return _evidence(test, words | {"n": rated.count(condition)}, cases, "mean", test.threshold)


def _share_alone(test: PlannedTest, rated: Rated, words: Row) -> Evidence:
    own = dict(rated.values.by_condition()).get(test.condition or "")
    if own is None:
        return _evidence(test, words, None, "rate", test.threshold)
    _, case = np.unique(own.case.codes, return_inverse=True)
    counted = np.bincount(case, own.numbers).round().astype(np.int64)
    cases = CaseSums(counted, np.bincount(case), is_share=True, is_alone=True)
    counts = words | {"count": counted.sum(), "n": len(own), "share": cases.estimate}
    return _evidence(test, counts, cases, "rate", test.threshold)


def _prediction(test: PlannedTest, rated: Rated) -> Evidence:
    """As for preferences, with the difference between two responses' mean ratings in place of their net votes."""
    predictor, ratings = test.predictor or "", rated.ratings
    responses = ratings[distinct_rows(ratings.text["case"], ratings.text["condition"])[0]]
    scores = Values.of(responses, responses.numbers.get(f"score.{predictor}", np.full(len(responses), np.nan)))
    scored = scores.case_means()
    if test.condition is not None:
        conditions = [test.condition]
        groups = [tuple(each.by_condition.get(test.condition, NO_MEANS) for each in (scored, rated.means))]
    else:
        pairs = [pair for name, pair in rated.pairs.items() if test.comparison in (ALL, name)]
        conditions = list({condition for pair in pairs for condition in pair})
        groups = [(_gaps(responses, scored, predictor, *pair), rated.means.paired(*pair)) for pair in pairs]
    columns = [np.zeros((4, 0))]
    for number, (gaps, leads) in enumerate(groups):
        case, in_gaps, in_leads = np.intersect1d(gaps.cases, leads.cases, assume_unique=True, return_indices=True)
        columns.append(np.array([case, np.full(len(case), number), gaps.means[in_gaps], leads.means[in_leads]]))
    table = np.hstack(columns)
    case, group, gap, lead = table[:, np.argsort(table[0], kind="stable")]
    cases = slope_of(case.astype(np.intp), group.astype(np.intp), gap, lead)
    counts = {"n": rated.count(*conditions), "quantity": rated.question.quantity, "unit": rated.question.unit}
    unable = "The scores are missing, or they or the ratings never vary beyond the condition."
    return _evidence(test, counts, cases, "rating_slope", 0.0, unable if len(rated.values) else NO_RATINGS)


def _gaps(responses: Ratings, scored: CaseMeans, predictor: str, first: str, second: str) -> Means:
    """The pairs that have a prediction: their scores differ, and can be compared."""
    gaps = scored.paired(first, second)
    kept = gaps.means != 0
    if "model" in responses.text:
        models = responses.text["model"]
        of_case = np.zeros((2, len(responses.text["case"].values)), dtype=np.intp)
        for side, condition in enumerate((first, second)):
            own = responses.having("condition", [condition])
            of_case[side, responses.text["case"].codes[own]] = models.codes[own]
        alike = np.array([[comparable(predictor, one, other) for other in models.values] for one in models.values])
        kept &= alike[of_case[0, gaps.cases], of_case[1, gaps.cases]]
    return Means(gaps.cases[kept], gaps.means[kept])


def _evidence(
    test: PlannedTest, counts: Row, cases: CaseSums | None, measure: str, null: float | None, unable: str = NO_RATINGS
) -> Evidence:
    size = len(cases) if cases else 0
    counts = NOTHING_COUNTED | counts | {"cases": size, "note": {0: unable, 1: ONE_CASE}.get(size, "")}
    return Evidence(test, counts, cases or None, measure, null)


def of_nothing(test: PlannedTest) -> Evidence:
    """The plan names a question that the data do not have."""
    return _evidence(test, {}, None, test.outcome or "", None)
