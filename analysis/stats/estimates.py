"""An estimate, its test and its interval, which cannot contradict each other.

Each case gives a sum and a weight, and the estimate is the total of the sums over the total of the weights. A value is
tested by flipping the sign of each case's `sum - value * weight`. The interval is every value that is not rejected.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from analysis.stats.flips import DRAWS, exact_flip_test, flip_test, flipped_sums, one_sided_flip_test
from analysis.stats.inference import clustered_interval
from analysis.stats.score_tests import skewed_mean_interval, skewed_mean_p, wilson_p

ROUNDING = 1e-9


@dataclass(frozen=True)
class CaseSums:
    sums: NDArray
    weights: NDArray
    is_share: bool = False  # the sums count successes among the weights
    without_each: NDArray | None = None  # the estimate with each case left out, where it depends on more than the sums
    step: float | None = None  # set for a plain mean over cases: the distance between two neighbouring answers
    limits: tuple[float, float] = (-math.inf, math.inf)  # of such a mean
    is_alone: bool = False  # of one condition, so that no value makes the cases symmetric by design

    def __len__(self) -> int:
        return len(self.sums)

    @property
    def estimate(self) -> float:
        return float(self.sums.sum() / self.weights.sum())

    @property
    def clipped_estimate(self) -> float:
        """A case's rubric score may be negative, but their mean is not."""
        return min(max(self.estimate, self.limits[0]), self.limits[1])

    def excess(self, value: float) -> NDArray[np.float64]:
        """How far each case lies above `value`. What is only rounding becomes zero, so that it is a tie."""
        excess = self.sums - value * self.weights
        return np.where(np.abs(excess) > ROUNDING * np.abs(self.sums), excess, 0.0)


class Interval(NamedTuple):
    """A limit is infinite where the cases are too few to reject anything on that side."""

    low: float
    high: float


def two_sided_p(cases: CaseSums, null: float, draws: int = DRAWS) -> float:
    if cases.is_share and cases.is_alone:
        return wilson_p(cases.sums, cases.weights, null)
    if cases.is_share and null == 0.5:
        return exact_flip_test(2 * cases.sums - cases.weights)
    return max(flip_test(cases.excess(null), draws), _second_p(cases, null))


def one_sided_p(cases: CaseSums, null: float, direction: int) -> float:
    """Small where the truth lies above `null` for a direction of 1, or below it for -1."""
    return max(one_sided_flip_test(direction * cases.excess(null)), _second_p(cases, null) / 2)


def _second_p(cases: CaseSums, null: float) -> float:
    """Flipping signs assumes that cases lie symmetrically around the null value, as they do if two conditions are
    alike. Around a threshold or a margin they need not, so there a mean must also pass a test that allows for skew.
    """
    if cases.step is None or (null == 0 and not cases.is_alone):
        return 0.0
    return skewed_mean_p(cases.sums, cases.step, null)


def matching_interval(cases: CaseSums, null: float | None, rejected: bool, alpha: float = 0.05) -> Interval | None:
    """The interval that leaves `null` out exactly if its test, at `alpha`, has `rejected` it. One case gives none."""
    if len(cases) < 2:
        return None
    if cases.is_share and cases.is_alone:
        return Interval(*clustered_interval(cases.sums, cases.weights, 1 - alpha) or (0.0, 1.0))
    low, high = _inverted(cases, alpha)
    if cases.is_share:
        # A limit of zero is a difference of two equal numbers, which rounding can leave at 1e-17.
        low, high = low if low > ROUNDING else 0.0, min(high, 1.0)
    low, high = _widened(cases, Interval(low, high), null if rejected else None, alpha)
    if null is not None:
        low, high = _agreeing(Interval(low, high), cases.estimate, null, rejected)
    least, most = cases.limits
    return Interval(min(max(low, least), most), max(min(high, most), least))


def _agreeing(interval: Interval, estimate: float, null: float, rejected: bool) -> Interval:
    low, high = interval
    # The limits come from fewer sign patterns than the test does, so in a close call the test decides.
    step = 100 * ROUNDING * max(abs(null), abs(estimate))
    if not rejected:
        return Interval(min(low, null), max(high, null))
    return Interval(max(low, null + step), high) if estimate > null else Interval(low, min(high, null - step))


def _widened(cases: CaseSums, inverted: Interval, rejected: float | None, alpha: float) -> Interval:
    """Each side takes the second interval's limit if that is wider, unless it would take in a rejected value."""
    low, high = inverted
    if cases.is_share and low == high and cases.estimate in (0, 1):
        # Where every case agrees, inversion gives a single point. The exact limit for that many cases takes its place.
        edge = (alpha / 2) ** (1 / len(cases))
        low, high = (edge, 1.0) if cases.estimate else (0.0, 1 - edge)
    second_low, second_high = _second_interval(cases, alpha) or inverted
    if rejected is None or not second_low <= rejected < cases.estimate:
        low = min(inverted.low, second_low)
    if rejected is None or not cases.estimate < rejected <= second_high:
        high = max(inverted.high, second_high)
    return Interval(low, high)


def _second_interval(cases: CaseSums, alpha: float) -> tuple[float, float] | None:
    """Inversion runs short for a share near 0 or 1, for a skewed mean, and where the sums were centred and scaled by
    the same cases.
    """
    if cases.step is not None:
        return skewed_mean_interval(cases.sums, cases.step, alpha)
    if cases.is_share:
        return clustered_interval(cases.sums, cases.weights, 1 - alpha)
    if cases.without_each is None or not np.isfinite(cases.without_each).all():
        return None
    freedom = len(cases.without_each) - 1
    reach = stdtrit(freedom, 1 - alpha / 2) * math.sqrt(freedom * cases.without_each.var())  # the jackknife's error
    return cases.estimate - reach, cases.estimate + reach


def _inverted(cases: CaseSums, alpha: float) -> Interval:
    """No search is needed, because each pattern of signs supports one stretch of values around the estimate.

    A pattern splits the cases in two. Its sum is as far from zero as the observed one just while the value tested lies
    between the two parts' own estimates. So a value's p is the share of the stretches that reach it.
    """
    estimate = cases.estimate
    total = float(cases.weights.sum())
    excess, weight = flipped_sums(cases.excess(estimate), cases.weights.astype(float))
    split = np.abs(weight) < total * (1 - ROUNDING)  # A pattern that splits nothing supports every value.
    ends = excess[split] / np.array([weight[split] + total, weight[split] - total])
    still_needed = math.floor(alpha * len(split) * (1 + ROUNDING)) - np.count_nonzero(~split)
    if still_needed < 0:
        return Interval(-math.inf, math.inf)
    below = np.partition(ends.min(0), still_needed)[still_needed]
    above = -np.partition(-ends.max(0), still_needed)[still_needed]
    return Interval(estimate + float(below), estimate + float(above))
