"""The cases and raters that a study needs, by simulating it and running the real test."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from analysis.errors import InputError
from analysis.judgments import Judgments
from analysis.plan import DEFAULT_QUESTION
from analysis.scores import IMPORTED
from analysis.stats.estimates import two_sided_p
from analysis.stats.inference import wilson_interval
from analysis.stats.prediction import adjusted_test, agreement_sums
from analysis.stats.preference import preference_sums
from analysis.stats.simulation import Design, simulate, tie_band
from analysis.stats.votes import Votes

TESTS = ("p_adjusted", "p_case", "preference")
FEWEST_CASES, MOST_CASES = 6, 5000
POWER_DRAWS = 1999  # the Monte Carlo error of each test averages out over the studies
GRID = np.linspace(-8, 8, 32001)


@dataclass(frozen=True)
class Expectation:
    """`agreement` is the predictor's share of the decided judgments or, for a preference, the better condition's."""

    agreement: float
    test: str = "p_adjusted"
    conditions: int = 3
    ties: float = Design.ties
    shared: float = Design.shared
    alpha: float = 0.05
    studies: int = 500

    def __post_init__(self) -> None:
        _between("The agreement", self.agreement, 0.5, 0.99)
        _between("The number of conditions", self.conditions, 2, 6)
        _between("The share of ties", self.ties, 0, 0.9)
        _between("The shared part", self.shared, 0.01, 1)
        _between("Alpha", self.alpha, 0.001, 0.49)
        _between("The number of studies", self.studies, 20, 10_000)
        if self.test not in TESTS:
            raise InputError(f"The test must be one of {', '.join(TESTS)}.")


def _between(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{name} must be between {low:,} and {high:,}, not {value:g}.")


@cache
def design_for(expected: Expectation) -> Design:
    """The design whose long-run agreement is the expected one."""
    from scipy.optimize import brentq

    band = tie_band(expected.ties)
    design = Design(conditions=expected.conditions, shared=expected.shared, ties=expected.ties)
    if expected.test == "preference":
        mean = brentq(lambda m: ndtr(m - band) / (ndtr(m - band) + ndtr(-m - band)) - expected.agreement, 0, 10)
        return replace(design, conditions=2, shift=mean * math.sqrt(2 / expected.shared))
    size = np.abs(GRID[np.abs(GRID) >= band])
    density = np.exp(-(size**2) / 2)

    def agreement(correlation: float) -> float:
        # The correlation between the gap in scores and one rater's impression of the pair.
        link = min(correlation * math.sqrt(expected.shared), 1 - 1e-12)
        return float(np.average(ndtr(size * link / math.sqrt(1 - link**2)), weights=density))

    if agreement(1) < expected.agreement:
        raise InputError(
            f"Raters who share {expected.shared:g} of their impressions cannot agree with any predictor in more than "
            f"{agreement(1):.1%} of judgments. Lower the agreement, or raise the shared part."
        )
    return replace(design, correlation=brentq(lambda c: agreement(c) - expected.agreement, -0.01, 1))


def power(expected: Expectation, cases: int, raters: int) -> dict[str, Any]:
    """The share of simulated studies in which the test finds the effect, with that share's own 95% interval."""
    _between("The number of cases", cases, 2, MOST_CASES)
    _between("The number of raters", raters, 1, 50)
    design = replace(design_for(expected), cases=cases, raters=raters)
    found = sum(_finds(expected, simulate(design, np.random.default_rng(seed))) for seed in range(expected.studies))
    low, high = wilson_interval(found, expected.studies)
    row = {"raters": raters, "cases": cases, "judgments_per_rater": cases * math.comb(design.conditions, 2)}
    return row | {"power": found / expected.studies, "ci_low": low, "ci_high": high}


def _finds(expected: Expectation, table: Judgments) -> bool:
    votes = Votes.of(table, DEFAULT_QUESTION, np.ones(len(table), dtype=bool))
    if expected.test == "preference":
        p = two_sided_p(preference_sums(votes), 0.5)
    elif expected.test == "p_adjusted":
        p = adjusted_test(votes, votes.gap(IMPORTED), POWER_DRAWS)["p_adjusted"]
    else:
        p = two_sided_p(agreement_sums(votes, IMPORTED), 0.5)
    return p is not None and p <= expected.alpha


def cases_needed(expected: Expectation, raters: int, target: float = 0.8) -> dict[str, Any]:
    """The fewest cases that reach the target power, to within 3%. `reached` is False if MOST_CASES do not."""
    _between("The power", target, 0.1, 0.99)
    too_few, enough, cases = FEWEST_CASES - 1, None, 32
    while True:
        row = power(expected, cases, raters)
        if row["power"] >= target:
            enough = row
        elif (too_few := cases) == MOST_CASES:
            return row | {"reached": False}
        step = max(1, int(0.03 * too_few))
        if enough and enough["cases"] - too_few <= step:
            return enough | {"reached": True}
        most = enough["cases"] - step if enough else MOST_CASES
        cases = min(max(_likely_size(expected, row, target), too_few + step), most)


def _likely_size(expected: Expectation, row: dict[str, Any], target: float) -> int:
    """Where to look next, if the test statistic is normal and grows with the root of the cases."""
    critical = ndtri(1 - expected.alpha / 2)
    seen = critical + ndtri(min(row["power"], 0.999))
    return round(row["cases"] * ((critical + ndtri(target)) / max(seen, 0.8)) ** 2)


def plan_size(
    expected: Expectation,
    raters: list[int],
    cases: int | None = None,
    target: float = 0.8,
    progress: Callable[[str, int, int], None] = lambda step, done, total: None,
) -> list[dict[str, Any]]:
    """For each number of raters: the power of the given cases, or else the cases needed."""
    rows: list[dict[str, Any]] = []
    design_for(expected)
    for count in raters:
        progress("Simulating studies", len(rows), len(raters))
        rows.append(cases_needed(expected, count, target) if cases is None else power(expected, cases, count))
    progress("Simulating studies", len(rows), len(raters))
    return rows
