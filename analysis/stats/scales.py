"""Means, paired differences and distributions of one question's answers."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
from numpy.typing import NDArray

from analysis.plan import Measurable, alphabetical, comparison_name
from analysis.ratings.table import MISSING, Ratings
from analysis.stats.estimates import CaseSums, matching_interval, two_sided_p
from analysis.stats.means import Values
from analysis.stats.votes import Row, interval_fields, share

MAX_POINTS = 15  # a question with more distinct answers is counted in bands
MAX_BANDS = 6
FEWEST_CASES = 6  # with fewer, no pattern of signs is rare enough to reject anything
UNBOUNDED = Measurable("")
SHARE = Measurable("", limits=(0, 1), step=1)  # of answers that are 1 or 0
TOO_FEW = "With fewer than six cases there is no interval."
ALL_ALIKE = "Where every case gives the same value, there is no interval."


def _interval(cases: CaseSums, null: float | None, rejected: bool) -> Row:
    interval = matching_interval(cases, null, rejected) if len(cases) >= FEWEST_CASES else None
    if interval is None or not np.isfinite(interval).all():
        return interval_fields(None) | {"note": TOO_FEW}
    if not cases.step and not cases.excess(cases.estimate).any():
        return interval_fields(None) | {"note": ALL_ALIKE}
    return interval_fields(interval) | {"note": ""}


def mean_of(cases: CaseSums, measured: Measurable = UNBOUNDED) -> Row:
    """Of one condition. The interval is the one that a planned test of it would have."""
    if not len(cases):
        return {"cases": 0, "mean": None, **interval_fields(None), "note": "A mean needs an answer."}
    cases = replace(cases, step=measured.step, limits=measured.limits, is_alone=True)
    return {"cases": len(cases), "mean": cases.clipped_estimate} | _interval(cases, None, rejected=False)


def tested_mean(cases: CaseSums, step: float, reach: float) -> Row:
    """Against zero, with the interval that matches the test. It cannot lie further from zero than `reach`."""
    if not len(cases):
        note = "No case has an answer about both conditions."
        return {"cases": 0, "estimate": None, **interval_fields(None), "p_case": None, "note": note}
    cases = replace(cases, step=step, limits=(-reach, reach))
    p = two_sided_p(cases, 0)
    row = {"cases": len(cases), "estimate": cases.clipped_estimate, "p_case": p}
    return row | _interval(cases, 0, rejected=p <= 0.05)


def missing_answers(ratings: Ratings) -> dict[str, Row]:
    """For each condition that has a row."""
    codes, names = ratings.text["condition"].compact()
    not_applicable, abstained = (
        np.bincount(codes[ratings.having("value", [value])], minlength=len(names)) for value in MISSING
    )
    rows = {name: {"not_applicable": not_applicable[n], "abstained": abstained[n]} for n, name in enumerate(names)}
    return {name: rows[name] for name in alphabetical(rows)}


def mean_rows(values: Values, ratings: Ratings, measured: Measurable = UNBOUNDED) -> list[Row]:
    """A row for each condition of `ratings`, which are the answers that gave the values."""
    means, by_condition, rows = values.case_means(), dict(values.by_condition()), []
    for condition, missing in missing_answers(ratings).items():
        own = by_condition.get(condition, values[np.zeros(0, np.intp)])
        quartiles = np.quantile(own.numbers, [0.25, 0.5, 0.75]) if len(own) else [None] * 3
        row = {"condition": condition, "n": len(own)} | mean_of(means.alone(condition), measured) | missing
        row |= dict(zip(("q1", "median", "q3"), quartiles, strict=True))
        if (threshold := measured.threshold) is not None:
            reached = share_of(own, own.numbers >= threshold)
            row |= {"threshold": threshold, "reaching": reached["count"], "share": reached["share"]}
            row |= {"share_low": reached["ci_low"], "share_high": reached["ci_high"]}
        rows.append(row)
    return rows


def difference_rows(values: Values, measured: Measurable = UNBOUNDED) -> list[Row]:
    means, reach = values.case_means(), measured.limits[1] - measured.limits[0]
    measure = "share_difference" if measured is SHARE else "difference"
    return [
        {"comparison": comparison_name(first, second), "first": first, "second": second, "measure": measure}
        | tested_mean(means.difference(first, second), measured.step, reach)
        for first, second in combinations(alphabetical(filter(None, means.by_condition)), 2)
    ]


def share_of(values: Values, success: NDArray[np.bool_]) -> Row:
    order = np.argsort(values.case.codes, kind="stable")
    return {"count": success.sum()} | share(values.case.codes[order], success[order])


def points_of(values: Values) -> list[float]:
    """The scale that a bare table shows: whole numbers from the lowest to the highest, or else those that occur."""
    seen = np.unique(values.numbers)
    if len(seen) and (seen % 1 == 0).all() and seen[-1] - seen[0] < MAX_POINTS:
        return np.arange(seen[0], seen[-1] + 1).tolist()
    return seen.tolist()


def _round_edges(lowest: float, highest: float) -> NDArray[np.float64]:
    """Of a few equal bands that cover the range, at multiples of 1, 2 or 5 times a power of ten."""
    least = (highest - lowest) / (MAX_BANDS - 1)
    power = math.floor(math.log10(least))
    width = next(step * 10.0**power for step in (1, 2, 5, 10) if step * 10.0**power >= least)
    edges = np.round(np.arange(math.floor(lowest / width), math.ceil(highest / width) + 1) * width, -power)
    return np.concatenate([[min(edges[0], lowest)], edges[1:]])


def distribution_rows(values: Values, labels: Mapping[float, str]) -> list[Row]:
    """`labels` has every point of the scale, in rising order."""
    points = np.array(list(labels), dtype=float)
    if len(points) <= MAX_POINTS:
        lowest, answers = points, [(f"{point:z.15g}", label) for point, label in labels.items()]
    else:
        edges = _round_edges(points[0], points[-1])
        lowest = edges[:-1]
        answers = [(f"{low:z.6g} to under {high:z.6g}", "") for low, high in pairwise(edges[:-1])]
        answers.append((f"{edges[-2]:z.6g} to {edges[-1]:z.6g}", ""))
    rows = []
    for condition, own in values.by_condition():
        own = own[np.argsort(own.case.codes, kind="stable")]  # sorted once, so that each share finds it in order
        place = np.searchsorted(lowest, own.numbers, side="right") - 1
        rows += [
            {"condition": condition, "answer": answer, "label": label} | share_of(own, place == number)
            for number, (answer, label) in enumerate(answers)
        ]
    return rows
