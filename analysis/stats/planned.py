"""Running the plan's tests, each with the estimate that it tests."""

from collections.abc import Callable

from analysis.findings import finding, sentence
from analysis.plan import Plan, PlannedTest, describe_test
from analysis.stats.estimates import matching_interval, one_sided_p, two_sided_p
from analysis.stats.evidence import Evidence, Rated, of_nothing, of_ratings, of_strengths, of_votes
from analysis.stats.inference import holm
from analysis.stats.votes import Row, Votes, interval_fields

VotesOn = Callable[[str], Votes]
RatedFor = Callable[[PlannedTest], Rated | None]
OF_VOTES = ("preference", "agreement")


def planned_tests(plan: Plan, votes_on: VotesOn, rated_for: RatedFor = lambda test: None) -> Row:
    """Where the primary test covers every comparison, the one with the smallest p leads and the rest follow it."""
    if plan.primary.outcome == "none":
        return {"primary": None, "secondary": []}
    alpha = plan.primary.alpha
    leading = [_evidence(test, votes_on, rated_for) for test in _one_by_one(plan.primary, votes_on, rated_for)]
    rows = _family(leading, alpha, "primary")
    first = min(range(len(rows)), key=lambda index: _strength(rows[index]))
    primary = rows.pop(first)
    # The headline's p is the corrected one, so its interval is widened to match.
    primary |= {"p_uncorrected": primary["p"], "p": primary.pop("p_holm")}
    primary |= _estimate(leading[first], primary["p"], alpha, len(leading))
    secondary = _family([_evidence(test, votes_on, rated_for) for test in plan.secondary or []], alpha, "secondary")
    for row in (primary, *rows, *secondary):
        row |= {"finding": finding(row, alpha), "sentence": sentence(row, alpha)}
    return {"primary": primary, "secondary": [*rows, *secondary]}


def _strength(row: Row) -> tuple[float, float]:
    return (2, 0) if row["p"] is None else (row["p"], -abs(row["estimate"] - row["null"]))


def _one_by_one(test: PlannedTest, votes_on: VotesOn, rated_for: RatedFor) -> list[PlannedTest]:
    if not test.in_every_comparison:
        return [test]
    if test.outcome in ("preference", "strength"):
        occurring = [name for name, _ in votes_on(test.question or "").by_comparison()]
    else:
        occurring = list(rated.pairs) if (rated := rated_for(test)) else []
    return [test.model_copy(update={"comparison": name}) for name in occurring] or [test]


def _evidence(test: PlannedTest, votes_on: VotesOn, rated_for: RatedFor) -> Evidence:
    if test.outcome in OF_VOTES:
        return of_votes(test, votes_on(test.question or ""))
    rated = rated_for(test)
    if rated is None:
        return of_nothing(test)
    if test.outcome == "strength":
        return of_strengths(test, rated, votes_on(test.question or ""))
    return of_ratings(test, rated)


def _family(members: list[Evidence], alpha: float, name: str) -> list[Row]:
    """Holm's correction. A test that cannot be run stays in the family, so that losing it never helps the others.

    An estimate that was sealed without a test is no part of it.
    """
    p_values = [_p_value(each) for each in members]
    # A one-sided test has half of alpha, so its p counts double.
    two_sided = {
        index: 1 if p is None else min(1, p * 2 / each.sides)
        for index, (each, p) in enumerate(zip(members, p_values, strict=True))
        if not each.test.is_estimate_only
    }
    after_holm = dict(zip(two_sided, holm(list(two_sided.values())), strict=True))
    rows = []
    for index, (each, p) in enumerate(zip(members, p_values, strict=True)):
        corrected = after_holm.get(index, 1)
        row = each.test.model_dump() | {"description": describe_test(each.test)} | each.counts
        row |= {"family": name, "family_size": len(two_sided), "measure": each.measure, "null": each.null}
        row |= {"sides": each.sides, "p": p, "p_holm": None if p is None else max(p, corrected * each.sides / 2)}
        rows.append(row | {"significant": corrected <= alpha} | _estimate(each, p, alpha))
    return rows


def _p_value(evidence: Evidence) -> float | None:
    if evidence.cases is None or evidence.null is None:
        return None
    if evidence.test.margin:
        return one_sided_p(evidence.cases, evidence.null, evidence.direction)
    return two_sided_p(evidence.cases, evidence.null)


def _estimate(evidence: Evidence, p: float | None, alpha: float, corrected_for: int = 1) -> Row:
    """The interval leaves out the null value exactly if `p` is small enough."""
    cases, null, level = evidence.cases, evidence.null, alpha / corrected_for
    if cases is None:
        return {"estimate": None, **interval_fields(None, "estimate"), "level": 1 - level}
    rejected = p is not None and p <= alpha * evidence.sides / 2
    # A one-sided test cannot reject on its other side, though the interval may lie there.
    if evidence.sides == 1 and null is not None and evidence.direction * (cases.estimate - null) < 0:
        rejected = two_sided_p(cases, null) <= level
    interval = matching_interval(cases, null, rejected, level)
    return {"estimate": cases.clipped_estimate, **interval_fields(interval, "estimate"), "level": 1 - level}
