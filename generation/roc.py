"""The area under the ROC curve, for concept centers and for probes. Ties count one half."""

import numpy as np
from scipy.stats import rankdata


def area_under_curve(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Along the first axis. `positive` marks the positive examples, and broadcasts against `scores`."""
    return area_from_rank_sums((rankdata(scores, axis=0) * positive).sum(0), positive.sum(0), len(scores))


def area_from_rank_sums(sums: np.ndarray, positives: np.ndarray, examples: int) -> np.ndarray:
    """From the sum of the positive examples' ranks. NaN without both positive and negative examples."""
    pairs = positives * (examples - positives)
    return np.where(pairs > 0, (sums - positives * (positives + 1) / 2) / np.maximum(pairs, 1), np.nan)
