"""What the trace viewer shows, as plain JSON. The page and the REST API both ask here."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.bundle.answers import Standing
from analysis.bundle.records import target_of
from analysis.bundle.tabulate import rater_labels
from analysis.errors import InputError
from analysis.plan import alphabetical
from analysis.scores import DOMINANCE, LOGPROB, PROBE_PREFIX, dominance_by_token
from analysis.traces import Firings, Trace
from clinstudy.models import Study
from clinstudy.results.opened import Opened, opened

FEATURES_PER_LAYER, TOKENS_PER_FEATURE = 8, 5
FEATURE_PREFIX = "feature."
NO_TRACE = (
    "This response was imported as text, so nothing was recorded of what a model did while writing it."
    " It has no shading, map or features."
)
Json = dict[str, Any]


class NotInStudy(InputError):
    """The study has no such case or pair."""


def comparisons(study: Study) -> dict[str, tuple[str, str]]:
    return {" vs ".join(pair): pair for pair in combinations(alphabetical(study.spec.condition_names), 2)}


def viewer_cases(study: Study) -> list[Json]:
    """The analysed cases in sealed order, each with the start of its last message."""
    current = opened(study)
    return [
        {
            "case": case["key"],
            "opening": " ".join(case["messages"][-1]["content"][:200].split())[:90],
            "passages": sum(len(showing.passages) for showing in current.showings_by_case.get(case["key"], [])),
        }
        for case in current.records.cases
        if not current.records.sealed_cases[case["key"]]["practice"]
    ]


def pair_view(study: Study, case: str, comparison: str | None = None) -> Json:
    """Both responses of a pair with their traces, the sealed gaps, and what each rater said."""
    current, pairs = opened(study), comparisons(study)
    sealed = current.records.sealed_cases.get(case)
    if sealed is None or sealed["practice"]:
        raise NotInStudy(f"The study has no analysed case {case!r:.80}.")
    if (comparison := comparison or next(iter(pairs))) not in pairs:
        raise NotInStudy(f"The study compares {', '.join(pairs)}, and not {comparison!r:.80}.")
    return {
        "case": case,
        "comparison": comparison,
        "messages": next(row["messages"] for row in current.records.cases if row["key"] == case),
        "target": target_of(current.records.manifest),
        "gaps": {name: sealed["gaps"][comparison][name] for name in current.records.manifest["predictors"]},
        "responses": [_response(current, case, condition) for condition in pairs[comparison]],
        "judgments": list(_judgments(current, case, set(pairs[comparison]))),
    }


def _judgments(current: Opened, case: str, pair: set[str]) -> Iterator[Json]:
    labels, standing = rater_labels(current.records), Standing(current.records.exclusions)
    for showing in current.showings_by_case.get(case, []):
        for choice in showing.choices:
            if {choice.left, choice.right} == pair:
                yield {
                    "rater": labels[showing.rater],
                    "question": choice.question,
                    "left_condition": choice.left,
                    "right_condition": choice.right,
                    "preferred": choice.outcome,
                    "comment": showing.comment,
                    "excluded": standing.reason(showing),
                    "excluded_after": standing.reason(showing, after_unsealing=True),
                }


def _response(current: Opened, case: str, condition: str) -> Json:
    records, labels = current.records, rater_labels(current.records)
    entry, text = records.sealed_cases[case]["responses"][condition], records.texts[case, condition]
    shown = current.showings_by_case.get(case, [])
    trace = current.trace(entry["trace_sha256"]) if entry["trace_sha256"] else None
    return {
        "condition": condition,
        "text": text,
        **{name: entry[name] for name in ("model", "capped", "scores")},
        "passages": [
            {"rater": labels[showing.rater], "tag": tag, "start": start, "end": end, "text": text[start:end]}
            for showing in shown
            for tagged, start, end, tag in showing.passages
            if tagged == condition
        ],
        "unsafe_by": [labels[showing.rater] for showing in shown if showing.safety.get(condition) == "unsafe"],
        "trace": trace_view(trace, text, target_of(records.manifest)) if trace and len(trace.token_ids) else None,
        "note": NO_TRACE if trace is None else "" if len(trace.token_ids) else "This response is empty.",
    }


def trace_view(trace: Trace, text: str, target: str) -> Json:
    """`series` holds a number per token for each way of shading. `map` has a row per label and a column per layer."""
    series: dict[str, NDArray] = {DOMINANCE: dominance_by_token(trace, target)} if target in trace.labels else {}
    series |= {PROBE_PREFIX + name: scores for name, scores in trace.probes.items()} | {LOGPROB: trace.logprobs}
    features = []
    for layer, firings in trace.firings.items():
        for feature, by_token in _strongest(firings):
            series[name := f"{FEATURE_PREFIX}{layer}.{feature}"] = by_token
            leading = (token for token in np.argsort(-by_token, kind="stable") if by_token[token] > 0)
            words = dict.fromkeys(filter(None, (text[slice(*trace.offsets[token])].strip() for token in leading)))
            features.append(
                {"series": name, "layer": layer, "feature": feature, "mean": float(by_token.mean())}
                | {"share": float((by_token != 0).mean()), "strongest_on": list(words)[:TOKENS_PER_FEATURE]}
            )
    means = trace.projections.mean(axis=0, dtype=np.float64).T
    return {
        "offsets": trace.offsets.tolist(),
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
