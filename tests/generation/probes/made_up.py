"""Pairs and states whose signal is known. Neither needs torch."""

import numpy as np

from generation.probes.folds import make_folds
from generation.probes.pairs import Pair
from generation.probes.validation import fit_and_validate

LAYERS, WIDTH, SIGNAL_LAYER = 3, 16, 2


def grid(topics=10, templates=6):
    """A pair for each topic and template. The texts say nothing of which is positive."""
    cells = [(f"topic {t}", f"template {f}") for t in range(topics) for f in range(templates)]
    return [Pair(f"text {2 * n:04}", f"text {2 * n + 1:04}", "", *cell) for n, cell in enumerate(cells)]


def states_for(pairs, signal=0.0, seed=0):
    """Unit noise. At one layer, four dimensions of the positive texts are higher by `signal`."""
    states = np.random.default_rng(seed).normal(size=(len(pairs), 2, LAYERS, WIDTH))
    states[:, 0, SIGNAL_LAYER, 1:5] += signal
    return states


def validate(states, pairs):
    return fit_and_validate(states, pairs, make_folds(pairs), range(states.shape[2]))
