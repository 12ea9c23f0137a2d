"""Tests that take the variance at the value being tested, as Wilson's does, and not at the estimate.

A small sample of skewed answers often misses their long tail, and then looks both better and more certain than it is.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from analysis.stats.inference import effective_size


def wilson_p(successes: NDArray, totals: NDArray, null: float) -> float:
    """The two-sided test that `clustered_interval` inverts."""
    if len(totals) < 2:
        return 1.0
    error = math.sqrt(null * (1 - null) / effective_size(successes, totals))
    return _two_sided(abs(successes.sum() / totals.sum() - null) / error, len(totals))


def skewed_mean_p(values: NDArray, step: float, null: float) -> float:
    """A mean further out in the long tail would come with more variance. And however alike the cases are, a few more
    could have been a `step` away.
    """
    shift = null - float(values.mean())
    if len(values) < 2 or not shift:
        return 1.0
    variance, growth = _spread(values)
    variance = max(variance, variance + growth * shift, abs(shift) * (step - abs(shift)))
    return _two_sided(abs(shift) / math.sqrt(variance / len(values)), len(values)) if variance else 0.0


def skewed_mean_interval(values: NDArray, step: float, alpha: float) -> tuple[float, float]:
    """Every value that `skewed_mean_p` does not reject."""
    variance, growth = _spread(values)
    pull = float(stdtrit(len(values) - 1, 1 - alpha / 2)) ** 2 / len(values)

    def reach(direction: int) -> float:
        half = pull * max(direction * growth, 0) / 2
        return max(half + math.sqrt(half**2 + pull * variance), step * pull / (1 + pull))

    return float(values.mean()) - reach(-1), float(values.mean()) + reach(1)


def _spread(values: NDArray) -> tuple[float, float]:
    """The variance, and how fast it grows with the mean: the third moment over the second."""
    centred = values - values.mean()
    squares = float(centred @ centred)
    return squares / (len(values) - 1), float(np.sum(centred**3)) / squares if squares else 0.0


def _two_sided(statistic: float, cases: int) -> float:
    return float(2 * stdtr(cases - 1, -statistic))
