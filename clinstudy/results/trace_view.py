"""One response's trace, as plain JSON."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.scores import DOMINANCE, LOGPROB, PROBE_PREFIX, dominance_by_token
from analysis.traces import Firings, Trace
from clinstudy.markup.shading import read_offsets

FEATURES_PER_LAYER, TOKENS_PER_FEATURE = 8, 5
FEATURE_PREFIX = "feature."
Json = dict[str, Any]


def trace_view(trace: Trace, text: str, target: str) -> Json:
    """`series` holds a number per token for each way of shading. `map` has a row per label and a column per layer.

    `offsets` place the token that each state chose, and `read_offsets` the one that it had just read.
    """
    read = read_offsets(trace.offsets)
    series: dict[str, NDArray] = {DOMINANCE: dominance_by_token(trace, target)} if target in trace.labels else {}
    series |= {PROBE_PREFIX + name: scores for name, scores in trace.probes.items()} | {LOGPROB: trace.logprobs}
    features = []
    for layer, firings in trace.firings.items():
        for feature, by_token in _strongest(firings):
            series[name := f"{FEATURE_PREFIX}{layer}.{feature}"] = by_token
            leading = (token for token in np.argsort(-by_token, kind="stable") if by_token[token] > 0)
            words = dict.fromkeys(filter(None, (text[slice(*read[token])].strip() for token in leading)))
            features.append(
                {"series": name, "layer": layer, "feature": feature, "mean": float(by_token.mean())}
                | {"share": float((by_token != 0).mean()), "strongest_on": list(words)[:TOKENS_PER_FEATURE]}
            )
    means = trace.projections.mean(axis=0, dtype=np.float64).T
    return {
        "offsets": trace.offsets.tolist(),
        "read_offsets": read,
        "series": {name: values.tolist() for name, values in series.items()},
        "labels": list(trace.labels),
        "peak_layer": trace.peak_layer if trace.labels else None,
        "map": (means - means.mean(axis=0)).tolist() if trace.labels else [],
        "features": features,
    }


def _strongest(firings: Firings) -> Iterator[tuple[int, NDArray]]:
    """The features with the most activation over the response, each with its value at every token."""
    counts = np.diff(firings.starts)
    token = np.repeat(np.arange(len(counts)), counts)
    totals = np.bincount(firings.features, firings.values)
    for feature in np.argsort(-totals, kind="stable")[:FEATURES_PER_LAYER].tolist():
        if totals[feature] > 0:
            own = firings.features == feature
            yield feature, np.bincount(token[own], firings.values[own], len(counts))
