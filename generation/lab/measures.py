"""The lab's tests and intervals, on top of `analysis.stats`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.stats import rankdata

from analysis.stats.flips import flip_test
from analysis.stats.resampling import percentile_interval, resample_sums

BOOTSTRAP_DRAWS = 5000
SHUFFLES = 2000


def label_test(differences: np.ndarray, classes: np.ndarray) -> float:
    """Two-sided p of a paired difference, flipping whole labels.

    The notes of a label share one direction. A useless direction helps or harms all of them alike, so a test that took
    them as independent would find effects in shuffled labels.
    """
    return flip_test(np.bincount(classes, differences))


def shuffle_test(statistic: Callable[[np.ndarray], float], classes: np.ndarray) -> float:
    """One-sided p of a statistic of the labels, against shuffled labels."""
    generator, observed = np.random.default_rng(0), statistic(classes)
    reached = sum(statistic(generator.permutation(classes)) >= observed - 1e-12 for _ in range(SHUFFLES))
    return (1 + int(reached)) / (1 + SHUFFLES)


def own(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """From (notes, labels), each note's value for its own label."""
    return values[np.arange(len(classes)), classes]


def own_label_test(values: np.ndarray, classes: np.ndarray) -> float:
    """Whether notes score higher for their own label than for a label drawn at random."""
    return shuffle_test(lambda shuffled: float(own(values, shuffled).mean()), classes)


def auc_test(scores: np.ndarray, classes: np.ndarray) -> float:
    """The shuffle test of a macro AUC, which is a weighted sum of the ranks that notes have for their own label."""
    inside = np.bincount(classes, minlength=scores.shape[1])
    return own_label_test(rankdata(scores, axis=0) / np.maximum(inside * (len(classes) - inside), 1), classes)


def estimate(name: str, differences: np.ndarray, classes: np.ndarray) -> dict[str, Any]:
    """A mean over notes, with its 95% bootstrap interval and its test."""
    means = resample_sums(differences, lambda sums: sums / len(differences), BOOTSTRAP_DRAWS)
    low, high = (len(differences) > 1 and percentile_interval(means)) or (None, None)
    return {name: float(differences.mean()), "ci_low": low, "ci_high": high, "p": label_test(differences, classes)}


def effect_size(values: np.ndarray) -> float | None:
    """The mean over the standard deviation."""
    return ratio(values.mean(), values.std(ddof=1)) if len(values) > 1 else None


def ratio(above: float, below: float) -> float | None:
    return float(above / below) if below > 0 else None
