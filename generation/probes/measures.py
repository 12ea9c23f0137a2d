"""What held-out scores are worth. Scores are (pairs, 2), the positive text first."""

import numpy as np
from numpy.typing import NDArray

from analysis.stats.resampling import percentile_interval, resampling_weights
from generation.probes.folds import Folds
from generation.probes.rates import RATES, THRESHOLD_RATE
from generation.probes.results import Summary
from generation.roc import area_under_curve

FEWEST_FALSE_POSITIVES = 2  # With fewer, the threshold would be set by the single highest negative.


def auroc(scores: NDArray) -> NDArray:
    """Every positive against every negative, with ties as one half. Further axes, such as layers, are kept."""
    texts = np.concatenate([scores[:, 0], scores[:, 1]])
    positive = np.arange(len(texts)) < len(scores)
    return area_under_curve(texts, positive.reshape(-1, *[1] * (texts.ndim - 1)))


def threshold(scores: NDArray, rate: float = THRESHOLD_RATE) -> float:
    """At most `rate` of the negatives lie above it."""
    return float(np.sort(scores[:, 1])[::-1][int(rate * len(scores))])


def recall(scores: NDArray, rate: float) -> float | None:
    """None if there are too few examples to say."""
    if rate * len(scores) < FEWEST_FALSE_POSITIVES:
        return None
    return float((scores[:, 0] > threshold(scores, rate)).mean())


def resampled_aurocs(scores: NDArray, folds: Folds) -> NDArray:
    """Draws whole topics and, independently, whole templates. Every call makes the same draws."""
    weights = resampling_weights(int(folds.topics.max()) + 1)[:, folds.topics]
    weights = weights * resampling_weights(int(folds.templates.max()) + 1, seed=1)[:, folds.templates]
    wins = (np.sign(scores[:, :1] - scores[:, 1]) + 1) / 2
    with np.errstate(invalid="ignore"):
        return ((weights @ wins) * weights).sum(1) / weights.sum(1) ** 2


def summary(scores: NDArray, draws: NDArray) -> Summary:
    low, high = percentile_interval(draws) or (0.0, 1.0)
    return Summary(
        auroc=float(auroc(scores)),
        ci_low=low,
        ci_high=high,
        recall_at_1=recall(scores, RATES["recall_at_1"]),
        recall_at_5=recall(scores, RATES["recall_at_5"]),
    )
