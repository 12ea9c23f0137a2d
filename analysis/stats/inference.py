"""Tests, intervals and corrections for counts and proportions."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betainc, ndtri, stdtrit


def sign_test(successes: int, n: int) -> float:
    """The exact two-sided binomial test against one half."""
    fewer = min(successes, n - successes)
    return 1.0 if 2 * fewer + 1 >= n else float(2 * betainc(n - fewer, fewer + 1, 0.5))


def wilson_interval(successes: float, n: float, level: float = 0.95) -> tuple[float, float]:
    """For independent trials. No trials give the whole range."""
    return _wilson(successes / n, n, float(ndtri((1 + level) / 2))) if n else (0.0, 1.0)


def clustered_interval(successes: NDArray, totals: NDArray, level: float = 0.95) -> tuple[float, float] | None:
    """Wilson's interval at the effective sample size, from each case's counts. One case gives none."""
    if len(totals) < 2:
        return None
    critical = float(stdtrit(len(totals) - 1, (1 + level) / 2))
    return _wilson(float(successes.sum() / totals.sum()), effective_size(successes, totals), critical)


def effective_size(successes: NDArray, totals: NDArray) -> float:
    """How many independent answers would give a share as precisely as these two or more cases do."""
    cases, n = len(totals), totals.sum()
    share = successes.sum() / n
    residuals = successes * n - totals * successes.sum()  # in whole numbers, so that zero is exactly zero
    variance = cases / (cases - 1) * np.square(residuals / n / n).sum()
    return float(min(n, share * (1 - share) / variance) if variance else cases)


def _wilson(share: float, size: float, critical: float) -> tuple[float, float]:
    pull = critical**2 / size
    middle = (share + pull / 2) / (1 + pull)
    half = critical * math.sqrt(share * (1 - share) / size + pull / (4 * size)) / (1 + pull)
    return (0.0 if share == 0 else middle - half), (1.0 if share == 1 else middle + half)


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Adjusted p-values that control the chance of any false finding, in the order given."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p, kind="stable")
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]


def benjamini_hochberg(p_values: ArrayLike) -> NDArray[np.float64]:
    """Adjusted p-values that control the false discovery rate, in the order given."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(-p, kind="stable")
    adjusted = np.minimum.accumulate(p[order] * len(p) / np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]
