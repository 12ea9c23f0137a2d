"""Tests that flip the sign of each case's total independently."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, ndtri

from analysis.stats.inference import sign_test
from analysis.stats.resampling import random_words

DRAWS = 99_999
ENUMERATED_CASES = 16  # 2**16 sign patterns are fewer than the draws
FLIPPED_CASES = 512
ENUMERATED_FOR_INTERVALS, FLIPPED_FOR_INTERVALS = 14, 128
BLOCK = 10_000  # draws at a time, which stay in the processor's cache
BYTE_SIGNS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1) * 2.0 - 1


def exact_flip_test(totals: NDArray) -> float:
    """For whole-number totals. Exact at any size, far into the tail."""
    observed = abs(int(totals.sum()))
    if not observed:
        return 1.0
    tally = np.bincount(np.abs(totals).astype(np.int64))
    sizes = np.flatnonzero(tally[1:]) + 1
    counts = tally[sizes]
    if len(sizes) == 1:
        return sign_test(int((totals > 0).sum()), int(counts[0]))
    # The flipped sum reaches the observed one when the cases that fall negative weigh at most this much.
    limit = (int(sizes @ counts) - observed) // 2
    direct_cost = limit * counts.sum()
    transform_cost = 300 * len(sizes) * _window(sizes, counts)
    lower_tail = tail_by_convolution if direct_cost <= transform_cost else tail_by_transform
    return min(1.0, 2 * lower_tail(sizes, counts, limit))


def tail_by_convolution(sizes: NDArray, counts: NDArray, limit: int) -> float:
    """The chance that a random subset of the cases weighs at most `limit`."""
    chances = np.zeros(limit + 1)
    chances[0], heaviest = 1, 0
    for size in np.repeat(sizes, counts).tolist():
        heaviest += size
        possible = chances[: heaviest + 1]
        possible[size:] += possible[:-size]
        possible *= 0.5
    return float(chances.sum())


def tail_by_transform(sizes: NDArray, counts: NDArray, limit: int) -> float:
    """The same convolution through a Fourier transform.

    A transform's rounding error would drown a small tail, so the distribution is first tilted to centre on the limit.
    """
    low, high = -50.0, 0.0
    for _ in range(50):
        tilt = (low + high) / 2
        low, high = (low, tilt) if (counts * sizes) @ expit(tilt * sizes) > limit else (tilt, high)
    window = _window(sizes, counts)
    angles = -2j * np.pi * np.arange(window // 2 + 1) / window
    spectrum = np.ones(len(angles), dtype=complex)
    for size, count, chance in zip(sizes, counts, expit(tilt * sizes), strict=True):
        spectrum *= (1 - chance + chance * np.exp(angles * size)) ** count
    below = np.arange(min(limit + 1, window // 2))
    tilted = np.fft.irfft(spectrum, window)[(limit - below) % window] @ np.exp(tilt * below)
    return float(tilted * math.exp(counts @ (np.logaddexp(0, tilt * sizes) - math.log(2)) - tilt * limit))


def _window(sizes: NDArray, counts: NDArray) -> int:
    """Wide enough that, by Hoeffding's bound, less than 1e-20 of the distribution wraps around."""
    return 1 << math.ceil(math.log2(10 * math.sqrt(counts @ np.square(sizes, dtype=float))))


def flip_test(totals: NDArray, draws: int = DRAWS) -> float:
    """For real totals: exact for a few cases, else seeded Monte Carlo. The order of the cases makes no difference."""
    return _chance_of_reaching(totals, abs(totals.sum()) - _rounding(totals), draws)


def one_sided_flip_test(totals: NDArray) -> float:
    """The chance that the flipped sum is at least the observed one."""
    if totals.sum() > _rounding(totals):
        return flip_test(totals) / 2
    if not totals.any():
        return 1.0
    return 1 - _chance_of_reaching(totals, abs(totals.sum()) + _rounding(totals), DRAWS) / 2


def _rounding(totals: NDArray) -> float:
    return 1e-9 * math.sqrt(totals @ totals)


def _chance_of_reaching(totals: NDArray, reach: float, draws: int) -> float:
    """The largest cases are flipped one by one. The many small ones of a large study enter as one normal term."""
    sizes = np.sort(np.abs(totals[totals != 0]))[::-1]
    if len(sizes) <= ENUMERATED_CASES:
        return float(np.mean(np.abs(_every_pattern(sizes)) >= reach))
    tables, rest = _byte_tables(sizes[:FLIPPED_CASES]), sizes[FLIPPED_CASES:]
    spread, reached = math.sqrt(rest @ rest), 0
    for start in range(0, draws, BLOCK):
        block = slice(start, min(start + BLOCK, draws))
        sums = _normal_draws()[block] * spread + _drawn_patterns(tables, block)
        reached += int(np.count_nonzero(np.abs(sums) >= reach))
    return (1 + reached) / (1 + draws)


def flipped_sums(excess: NDArray, weights: NDArray) -> tuple[NDArray, NDArray]:
    """Both totals under the same patterns of signs, for an interval. It needs fewer patterns than a small p does."""
    if len(excess) <= ENUMERATED_FOR_INTERVALS:
        return _every_pattern(excess), _every_pattern(weights)
    order = np.lexsort((excess, -weights, -np.abs(excess)))
    flipped, rest = order[:FLIPPED_FOR_INTERVALS], order[FLIPPED_FOR_INTERVALS:]
    excesses, weighed = (_drawn_patterns(_byte_tables(each[flipped]), slice(BLOCK)) for each in (excess, weights))
    if len(rest):
        # The rest's two totals are jointly normal: the weights follow the excess by a slope, with noise of their own.
        first, second = _normal_draws()[: 2 * BLOCK].reshape(2, BLOCK)
        squares = excess[rest] @ excess[rest]
        slope = excess[rest] @ weights[rest] / squares if squares else 0
        excesses += first * math.sqrt(squares)
        weighed += slope * first * math.sqrt(squares) + second * np.linalg.norm(weights[rest] - slope * excess[rest])
    return excesses, weighed


def _every_pattern(values: NDArray) -> NDArray[np.float64]:
    sums = np.zeros(1)
    for value in values:
        sums = np.concatenate([sums + value, sums - value])
    return sums


def _byte_tables(values: NDArray) -> NDArray[np.float64]:
    """One random byte gives eight cases their signs, through a table of their 256 possible sums."""
    return np.pad(values, (0, -len(values) % 8)).reshape(-1, 8) @ BYTE_SIGNS.T


def _drawn_patterns(tables: NDArray, block: slice) -> NDArray[np.float64]:
    sums = tables[0].take(_sign_bytes(0)[block])
    for index in range(1, len(tables)):
        sums += tables[index].take(_sign_bytes(index)[block])
    return sums


@cache
def _sign_bytes(index: int) -> NDArray[np.uint8]:
    return (random_words(DRAWS, seed=1000 + index) >> 24).astype(np.uint8)


@cache
def _normal_draws() -> NDArray[np.float64]:
    return ndtri((random_words(DRAWS, seed=999) + 0.5) / 2**32)
