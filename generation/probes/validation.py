"""Nested cross-validation: the normalisation, the direction and the choice of layer all stay inside a fold."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from analysis.stats.resampling import percentile_interval, random_words
from generation.probes import baselines, measures
from generation.probes.direction import Direction, Fitter
from generation.probes.folds import Folds, Mask
from generation.probes.pairs import Pair
from generation.probes.results import Baseline, Validation
from generation.progress import Progress, silent

SHUFFLES = 999
ALPHA = 0.05
NORMALISED, UNNORMALISED = 0, 1


def fit_and_validate(
    states: NDArray, pairs: Sequence[Pair], folds: Folds, layers: Sequence[int], progress: Progress = silent
) -> tuple[Direction, Validation]:
    """The direction fitted to all the pairs, and its validation. `states` is (pairs, 2, layers, width)."""
    fitter, everything = Fitter(states, folds.cells), np.ones(len(pairs), bool)
    splits = list(folds.splits())
    by_layer = _held_out(states, fitter, splits)
    nested = np.empty((2, len(pairs), 2))
    for done, (train, test) in enumerate(splits):
        progress("Validating", done, len(splits))
        inner = _held_out(states, fitter, list(folds.splits(train)))
        for variant in (NORMALISED, UNNORMALISED):
            nested[variant, test] = by_layer[variant, test, :, _best_layer(inner[variant])]
    best = _best_layer(by_layer[NORMALISED])
    rivals = {
        "length": baselines.by_length(pairs, folds),
        "bag_of_words": baselines.by_words(pairs, folds),
        "unnormalised": nested[UNNORMALISED],
    }
    draws = measures.resampled_aurocs(nested[NORMALISED], folds)
    summary = measures.summary(nested[NORMALISED], draws)
    p_shuffled = _shuffle_test(states, fitter, splits)
    progress("Validating", len(splits), len(splits))
    return fitter.fit(everything).at(best), {
        **summary,
        "baselines": {name: _baseline(scores, draws, folds) for name, scores in rivals.items()},
        "p_shuffled": p_shuffled,
        "beats_chance": summary["ci_low"] > 0.5 and p_shuffled <= ALPHA,
        "layer": layers[best],
        # From the layer that goes live, because the folds may have chosen others, whose scores are spread differently.
        "threshold": measures.threshold(by_layer[NORMALISED, ..., best]),
        "pairs": len(pairs),
        "topics": folds.held_out["topics"],
        "templates": folds.held_out["templates"],
    }


def _held_out(states: NDArray, fitter: Fitter, splits: Sequence[tuple[Mask, Mask]]) -> NDArray:
    """Scores at every layer, with and without normalisation: (2, pairs, 2, layers). NaN for a pair not tested."""
    scores = np.full((2, *states.shape[:-1]), np.nan)
    for train, test in splits:
        if train.any():
            direction, tested = fitter.fit(train), states[test].astype(np.float64)
            scores[:, test] = direction.score(tested), direction.unnormalised().score(tested)
    return scores


def _best_layer(scores: NDArray) -> int:
    """The highest AUROC. Among equals, the layer nearest the middle."""
    layers = scores.shape[-1]
    tested = scores[~np.isnan(scores[:, 0, 0])]
    aurocs = measures.auroc(tested) if len(tested) else np.zeros(layers)
    return int(np.lexsort((np.abs(np.arange(layers) - layers / 2), -aurocs))[0])


def _baseline(scores: NDArray, probe_draws: NDArray, folds: Folds) -> Baseline:
    draws = measures.resampled_aurocs(scores, folds)
    low, high = percentile_interval(probe_draws - draws) or (-1.0, 1.0)
    return {**measures.summary(scores, draws), "lead_low": low, "lead_high": high}


def _shuffle_test(states: NDArray, fitter: Fitter, splits: Sequence[tuple[Mask, Mask]]) -> float:
    """How often swapping the texts of random pairs gives as large a held-out margin, at the best of all layers.

    The bootstrap takes the folds' scores as given, though folds share their training pairs, and so passes noise too
    often. This refits. The normalisation ignores labels, so the summed margin is a quadratic form in the swaps.
    """
    count = len(states)
    signs = np.where(random_words((SHUFFLES + 1) * count, seed=2) & 1, 1, -1).reshape(-1, count).astype(np.float32)
    signs[0] = 1
    precisions = [fitter.fit(train).precision.astype(np.float32) for train, _ in splits]
    best = np.full(len(signs), -np.inf)
    for layer in range(states.shape[2]):
        differences = states[:, 0, layer] - states[:, 1, layer]
        margins = np.zeros((count, count), np.float32)  # [i, j]: what fitting pair j adds to tested pair i's margin
        for (train, test), precision in zip(splits, precisions, strict=True):
            margins[test] = (differences[test] * precision[layer]) @ differences.T * train
        best = np.maximum(best, ((signs @ margins) * signs).sum(1) / (np.linalg.norm(margins) or 1))
    return float((best >= best[0] - 1e-5 * abs(best[0])).mean())
