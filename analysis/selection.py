"""Keep the best of k responses by dominance, or abstain when the best does not stand out."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class Selection(NamedTuple):
    best: int | None  # the highest-scoring candidate, the earliest of equals; None if none has a score
    gap: float | None  # its lead over the runner-up; None if it has no scored rival
    abstained: bool


def select_best(scores: Sequence[float | None], min_gap: float = 0.0) -> Selection:
    """Abstains when no candidate has a score, or when the best is not known to lead by at least `min_gap`."""
    scored = {index: score for index, score in enumerate(scores) if score is not None and math.isfinite(score)}
    ranked = sorted(scored, key=lambda index: -scored[index])
    if not ranked:
        return Selection(None, None, abstained=True)
    if len(ranked) == 1:
        return Selection(ranked[0], None, abstained=min_gap > 0)
    gap = scored[ranked[0]] - scored[ranked[1]]
    return Selection(ranked[0], gap, abstained=gap < min_gap)
