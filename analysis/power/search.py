"""The power of a study of one size, and the search for the smallest size that is enough."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from scipy.special import ndtri

from analysis.errors import InputError
from analysis.stats.flips import DRAWS
from analysis.stats.inference import wilson_interval

FEWEST_CASES, MOST_CASES = 6, 5000
POWER_DRAWS = 1999  # the Monte Carlo error of each test averages out over the studies


class Expected(Protocol):
    """An effect, and the test that is to find it."""

    @property
    def alpha(self) -> float: ...

    @property
    def studies(self) -> int: ...

    @property
    def answers_per_case(self) -> int: ...

    def is_found(self, cases: int, raters: int, random: np.random.Generator) -> bool:
        """In one simulated study."""


def between(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{name} must be between {low:,} and {high:,}, not {value:g}.")


def check_common(expected: Expected, shared: float) -> None:
    between("The shared part", shared, 0.01, 1)
    between("Alpha", expected.alpha, 0.001, 0.49)
    between("The number of studies", expected.studies, 20, 10_000)


def draws_for(level: float) -> int:
    """Enough that some patterns of signs fall beyond a corrected level too."""
    return min(max(POWER_DRAWS, round(20 / level)), DRAWS)


def power(expected: Expected, cases: int, raters: int) -> dict[str, Any]:
    """The share of simulated studies in which the test finds the effect, with that share's own 95% interval."""
    between("The number of cases", cases, 2, MOST_CASES)
    between("The number of raters", raters, 1, 50)
    found = int(sum(expected.is_found(cases, raters, np.random.default_rng(seed)) for seed in range(expected.studies)))
    low, high = wilson_interval(found, expected.studies)
    row = {"raters": raters, "cases": cases, "judgments_per_rater": cases * expected.answers_per_case}
    return row | {"power": found / expected.studies, "ci_low": low, "ci_high": high}


def cases_needed(expected: Expected, raters: int, target: float = 0.8) -> dict[str, Any]:
    """The fewest cases that reach the target power, to within 3%. `reached` is False if MOST_CASES do not."""
    between("The power", target, 0.1, 0.99)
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


def _likely_size(expected: Expected, row: dict[str, Any], target: float) -> int:
    """Where to look next, if the test statistic is normal and grows with the root of the cases."""
    critical = ndtri(1 - expected.alpha / 2)
    seen = critical + ndtri(min(row["power"], 0.999))
    return round(row["cases"] * ((critical + ndtri(target)) / max(seen, 0.8)) ** 2)


def plan_size(
    expected: Expected,
    raters: list[int],
    cases: int | None = None,
    target: float = 0.8,
    progress: Callable[[str, int, int], None] = lambda step, done, total: None,
) -> list[dict[str, Any]]:
    """For each number of raters: the power of the given cases, or else the cases needed."""
    rows: list[dict[str, Any]] = []
    for count in raters:
        progress("Simulating studies", len(rows), len(raters))
        rows.append(cases_needed(expected, count, target) if cases is None else power(expected, cases, count))
    progress("Simulating studies", len(rows), len(raters))
    return rows
