"""The predictors: one number per response, where the higher is predicted to win."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Every command reads the names below, and most need no NumPy.
    import numpy as np
    from numpy.typing import NDArray

    from analysis.traces import Trace

DOMINANCE = "dominance"
IMPORTED = "score"
LENGTH = "length"
LOGPROB = "logprob"
PROBE_PREFIX = "probe."


def dominance_by_token(trace: Trace, target: str, layer: int | None = None) -> NDArray[np.float64]:
    """The target's projection minus the mean of all projections, at the peak layer unless another is given."""
    projections = trace.projections[:, trace.peak_layer if layer is None else layer].astype("float64")
    return projections[:, trace.labels.index(target)] - projections.mean(axis=1)


def text_scores(text: str) -> dict[str, float]:
    return {LENGTH: len(text)}


def trace_scores(trace: Trace, target: str, probe_signs: Mapping[str, int]) -> dict[str, float]:
    """Every score that the trace supports. An empty response supports none."""
    if not len(trace.token_ids):
        return {}
    scores = {LOGPROB: float(trace.logprobs.mean(dtype="float64"))}
    if target in trace.labels:
        scores[DOMINANCE] = float(dominance_by_token(trace, target).mean())
    for name, sign in probe_signs.items():
        if name in trace.probes:
            scores[PROBE_PREFIX + name] = sign * float(trace.probes[name].mean(dtype="float64"))
    return scores


def comparable(predictor: str, first_model: str, second_model: str) -> bool:
    """Scores read from inside a model mean nothing against another model's."""
    return predictor in (LENGTH, IMPORTED) or first_model == second_model
