"""A probe's arithmetic: normalise each dimension, then take the difference of means."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
NOISE = 1e-6  # A dimension that varies by less than this share of its mean holds only rounding.


@dataclass(frozen=True)
class Direction:
    """Each array is (width,), or (layers, width) for all layers at once."""

    mean: Floats  # of both classes
    spread: Floats  # their standard deviation; zero for a dimension that is left out
    difference: Floats  # the positive texts' mean state minus the negative texts'

    @property
    def precision(self) -> Floats:
        return np.divide(1, self.spread**2, out=np.zeros_like(self.spread), where=self.spread > 0)

    def linear(self) -> tuple[Floats, Floats]:
        """`(weight, bias)`, with the normalisation folded in, scaled so that the fitted classes average +1 and -1."""
        weight = self.difference * self.precision
        gap = (weight * self.difference).sum(-1, keepdims=True)
        weight = np.divide(2 * weight, gap, out=np.zeros_like(weight), where=gap > 0)
        return weight, -(weight * self.mean).sum(-1)

    def score(self, states: NDArray) -> Floats:
        weight, bias = self.linear()
        return np.einsum("...d,...d->...", states, weight) + bias

    def at(self, index: int) -> "Direction":
        return Direction(self.mean[index], self.spread[index], self.difference[index])

    def unnormalised(self) -> "Direction":
        return Direction(self.mean, np.ones_like(self.spread), self.difference)


class Fitter:
    """Keeps sums by cell, so that the hundreds of fits of a nested validation each cost a few additions."""

    def __init__(self, states: NDArray, cells: NDArray[np.intp]) -> None:
        """`states` is (pairs, 2, layers, width), the positive text first."""
        self._cells, self._sums = cells, {}
        for cell in np.unique(cells):
            own = states[cells == cell].astype(np.float64)
            self._sums[cell] = np.stack([*own.sum(0), np.square(own).sum((0, 1))])

    def fit(self, pairs: NDArray[np.bool_]) -> Direction:
        """`pairs` must mark whole cells."""
        positive, negative, squares = sum(self._sums[cell] for cell in np.unique(self._cells[pairs])) / pairs.sum()
        mean = (positive + negative) / 2
        spread = np.sqrt(np.maximum(squares / 2 - mean**2, 0))
        return Direction(mean, np.where(spread > NOISE * np.abs(mean), spread, 0), positive - negative)
