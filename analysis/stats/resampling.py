"""The bootstrap. Seeded, and the same in every NumPy release."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

DRAWS = 2000
MAX_UNITS = 1000
BLOCK_NUMBERS = 1_000_000


def random_words(count: int, seed: int) -> NDArray:
    """Uniform 32-bit numbers. NumPy promises a stable stream for the bit generator, but not for its distributions."""
    return np.random.PCG64(seed).random_raw(count) >> 32


def resampling_units(cases: NDArray) -> NDArray[np.intp]:
    """The unit that each row is resampled in: its case, or in a large study a random group of whole cases."""
    present = np.bincount(cases) > 0
    count = int(present.sum())
    position = (np.cumsum(present) - 1)[cases]
    return position if count <= MAX_UNITS else _groups(count)[position]


@lru_cache(maxsize=4)
def _groups(count: int) -> NDArray[np.intp]:
    return np.argsort(random_words(count, seed=1), kind="stable") % MAX_UNITS


@lru_cache(maxsize=4)
def resampling_weights(units: int, draws: int = DRAWS, seed: int = 0) -> NDArray[np.float64]:
    """How often each unit is picked in each draw: (draws, units)."""
    picks = (random_words(draws * units, seed) * units >> 32).astype(np.intp).reshape(draws, units)
    picks += units * np.arange(draws)[:, None]
    return np.bincount(picks.ravel(), minlength=draws * units).reshape(draws, units).astype(float)


def sum_by(keys: NDArray, size: int, features: NDArray) -> NDArray[np.float64]:
    """The rows of `features` summed by key: (size, features)."""
    return np.stack([np.bincount(keys, column, size) for column in features.T], axis=1)


def resample_sums(sums: NDArray, statistic: Callable[[NDArray], NDArray], draws: int = DRAWS) -> NDArray:
    """A statistic of totals in every draw. `sums` has a row per unit; `statistic` gets a row per draw."""
    flat = sums.reshape(len(sums), -1)
    weights = resampling_weights(len(sums), draws)
    step = max(1, BLOCK_NUMBERS // flat.shape[1])
    with np.errstate(divide="ignore", invalid="ignore"):
        blocks = [statistic((weights[i : i + step] @ flat).reshape(-1, *sums.shape[1:])) for i in range(0, draws, step)]
    return np.concatenate(blocks)


def percentile_interval(estimates: NDArray, level: float = 0.95) -> tuple[float, float] | None:
    """None where over a tenth of the draws leave the statistic undefined."""
    defined = estimates[np.isfinite(estimates)]
    if len(defined) < 0.9 * len(estimates):
        return None
    low, high = np.quantile(defined, [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)
