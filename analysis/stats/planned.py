"""Running the plan's tests, each with the estimate that it tests."""

from collections.abc import Callable
from dataclasses import dataclass

from analysis.findings import finding, sentence
from analysis.plan import Plan, PlannedTest, describe_test
from analysis.stats.estimates import CaseSums, matching_interval, one_sided_p, two_sided_p
from analysis.stats.inference import holm
from analysis.stats.prediction import agreement, agreement_sums, slope_sums
from analysis.stats.preference import preference, preference_sums
from analysis.stats.votes import Row, Votes, interval_fields

REPORTED = ("n", "cases", "share", "ci_low", "ci_high", "note")


@dataclass(frozen=True)
class Evidence:
    """What one planned test works on."""

    test: PlannedTest
    counts: Row  # reported beside the test
    cases: CaseSums | None  # None where the test cannot be run
    measure: str  # what the estimate is, such as "share" or "slope"
    no_effect: float

    @property
    def direction(self) -> int:
        """1 if a test of non-inferiority is about the comparison's first condition, and -1 if about its second."""
        return 1 if self.test.candidate == self.counts.get("first") else -1

    @property
    def null(self) -> float:
        return self.no_effect - self.direction * (self.test.margin or 0)

    @property
    def sides(self) -> int:
        return 1 if self.test.margin else 2


def planned_tests(plan: Plan, votes_on: Callable[[str], Votes]) -> Row:
    """Where the primary test covers every comparison, the one with the smallest p leads and the rest follow it."""
    alpha = plan.primary.alpha
    leading = [_evidence(test, votes_on) for test in _one_by_one(plan.primary, votes_on)]
    rows = _family(leading, alpha, "primary")
    first = min(range(len(rows)), key=lambda index: _strength(rows[index]))
    primary = rows.pop(first)
    # The headline's p is the corrected one, so its interval is widened to match.
    primary |= {"p_uncorrected": primary["p"], "p": primary.pop("p_holm")}
    primary |= _estimate(leading[first], primary["p"], alpha, len(leading))
    secondary = _family([_evidence(test, votes_on) for test in plan.secondary or []], alpha, "secondary")
    for row in (primary, *rows, *secondary):
        row |= {"finding": finding(row, alpha), "sentence": sentence(row, alpha)}
    return {"primary": primary, "secondary": [*rows, *secondary]}


def _strength(row: Row) -> tuple[float, float]:
    return (2, 0) if row["p"] is None else (row["p"], -abs(row["estimate"] - row["null"]))


def _one_by_one(test: PlannedTest, votes_on: Callable[[str], Votes]) -> list[PlannedTest]:
    if not test.in_every_comparison:
        return [test]
    occurring = [name for name, _ in votes_on(test.question or "").by_comparison()]
    return [test.model_copy(update={"comparison": name}) for name in occurring] or [test]


def _evidence(test: PlannedTest, votes_on: Callable[[str], Votes]) -> Evidence:
    votes = votes_on(test.question or "").within(test.comparison)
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


def _family(members: list[Evidence], alpha: float, name: str) -> list[Row]:
    """Holm's correction. A test that cannot be run stays in the family, so that losing it never helps the others."""
    p_values = [_p_value(each) for each in members]
    # A one-sided test has half of alpha, so its p counts double.
    two_sided = [1 if p is None else min(1, p * 2 / each.sides) for each, p in zip(members, p_values, strict=True)]
    rows = []
    for each, p, corrected in zip(members, p_values, holm(two_sided), strict=True):
        row = each.test.model_dump() | {"description": describe_test(each.test)} | each.counts
        row |= {"family": name, "family_size": len(members), "measure": each.measure, "null": each.null}
        row |= {"sides": each.sides, "p": p, "p_holm": None if p is None else max(p, corrected * each.sides / 2)}
        rows.append(row | {"significant": corrected <= alpha} | _estimate(each, p, alpha))
    return rows


def _p_value(evidence: Evidence) -> float | None:
    if evidence.cases is None:
        return None
    if evidence.test.margin:
        return one_sided_p(evidence.cases, evidence.null, evidence.direction)
    return two_sided_p(evidence.cases, evidence.null)


def _estimate(evidence: Evidence, p: float | None, alpha: float, corrected_for: int = 1) -> Row:
    """The interval leaves out the null value exactly if `p` is small enough."""
    cases, level = evidence.cases, alpha / corrected_for
    if cases is None or p is None:
        return {"estimate": None, **interval_fields(None, "estimate"), "level": 1 - level}
    rejected = p <= alpha * evidence.sides / 2
    if evidence.sides == 1 and p > 0.5:  # The test cannot reject on its other side, though the interval may lie there.
        rejected = two_sided_p(cases, evidence.null) <= level
    interval = matching_interval(cases, evidence.null, rejected, level)
    return {"estimate": cases.estimate, **interval_fields(interval, "estimate"), "level": 1 - level}
