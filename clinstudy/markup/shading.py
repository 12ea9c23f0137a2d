"""Text shaded token by token. Show the pieces with results/shaded.html and results-shading.css."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

STEPS = 5  # on each side of the middle; the stylesheet has a class for each


class Piece(NamedTuple):
    text: str
    level: int  # from -STEPS to STEPS
    value: float | None  # None outside every token
    marks: tuple[str, ...]


def read_offsets(offsets: ArrayLike) -> list[list[int]]:
    """For each row of a response's trace, the token that the model had just read.

    A row is the state that chose its token, so a concept shows in the row after its word. The first row has read only
    the prompt, and gets an empty span.
    """
    chosen = np.reshape(offsets, (-1, 2)).tolist()
    return [[0, 0], *chosen[:-1]] if chosen else []


def scale(values: ArrayLike, middle: float = 0.0) -> float:
    """The distance that gets the deepest shade. A few extreme tokens must not wash out the rest."""
    distances = np.abs(np.asarray(values, dtype=float) - middle)
    return float(np.quantile(distances[distances > 0], 0.95)) if distances.any() else 1.0


def levels(values: ArrayLike, limit: float, middle: float = 0.0) -> NDArray[np.int_]:
    return np.rint(STEPS * np.clip((np.asarray(values, dtype=float) - middle) / (limit or 1), -1, 1)).astype(int)


def shade(
    text: str,
    offsets: ArrayLike,
    values: ArrayLike,
    limit: float | None = None,
    *,
    middle: float = 0.0,
    marks: Sequence[tuple[int, int, str]] = (),
) -> list[Piece]:
    """The pieces always join to `text`. `marks` are (start, end, label), in code points like the offsets.

    Give texts that stand side by side one `limit` and `middle`, so that their shades can be compared.
    """
    numbers = np.asarray(values, dtype=float)
    level = levels(numbers, scale(numbers, middle) if limit is None else limit, middle)
    owner = np.full(len(text), -1)
    for token, (start, end) in enumerate(np.reshape(offsets, (-1, 2)).tolist()):
        owner[start:end] = token
    edges = {0, len(text), *(np.flatnonzero(np.diff(owner)) + 1).tolist()}
    edges |= {edge for start, end, _ in marks for edge in (start, end) if edge < len(text)}
    pieces = []
    for start, end in pairwise(sorted(edges)):
        token = owner[start]
        labels = tuple(dict.fromkeys(label for first, last, label in marks if first <= start < last))
        depth, value = (0, None) if token < 0 else (int(level[token]), float(numbers[token]))
        pieces.append(Piece(text[start:end], depth, value, labels))
    return pieces
