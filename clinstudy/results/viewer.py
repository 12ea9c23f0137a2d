"""What the trace viewer shows, as plain JSON. The page and the REST API both ask here."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.bundle import meanings
from analysis.bundle.answers import Answers, Standing, current_answers, openings
from analysis.bundle.records import target_of
from analysis.bundle.tabulate import rater_labels
from analysis.errors import InputError
from analysis.plan import alphabetical
from analysis.scores import DOMINANCE, LOGPROB, PROBE_PREFIX, dominance_by_token
from analysis.traces import Firings, Trace
from clinstudy.models import Study
from clinstudy.results.opened import Opened
from clinstudy.results.records import answers_of_kind, manifest_of
from clinstudy.studies.states import UNSEALED, require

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
    require(study, UNSEALED)
    tags = answers_of_kind(study, "tag")
    passages = Counter(passage.case for passage in meanings.passages(tags[~tags.repeat]))
    messages = dict(study.cases.filter(dropped="").values_list("key", "messages"))
    return [
        {
            "case": case["key"],
            "opening": " ".join(messages[case["key"]][-1]["content"][:200].split())[:90],
            "passages": passages[case["key"]],
        }
        for case in manifest_of(study)["cases"]
        if not case["practice"]
    ]


def pair_view(study: Study, case: str, comparison: str | None = None) -> Json:
    """Both responses of a pair with their traces, the sealed gaps, and what each rater said."""
    current, pairs = Opened(study, case=case), comparisons(study)
    sealed = current.records.sealed_cases.get(case)
    if sealed is None or sealed["practice"]:
        raise NotInStudy(f"The study has no analysed case {case!r:.80}.")
    if (comparison := comparison or next(iter(pairs))) not in pairs:
        raise NotInStudy(f"The study compares {', '.join(pairs)}, and not {comparison!r:.80}.")
    answers = current_answers(current.records)
    answers = answers[~answers.repeat]
    return {
        "case": case,
        "comparison": comparison,
        "messages": next(row["messages"] for row in current.records.cases if row["key"] == case),
        "target": target_of(current.records.manifest),
        "gaps": {name: sealed["gaps"][comparison][name] for name in current.records.manifest["predictors"]},
        "responses": [_response(current, answers, case, condition) for condition in pairs[comparison]],
        "judgments": list(_judgments(current, answers, set(pairs[comparison]))),
    }


def _judgments(current: Opened, answers: Answers, pair: set[str]) -> Iterator[Json]:
    labels, standing = rater_labels(current.records), Standing(current.records.exclusions)
    comments = meanings.comments(answers, openings(current.records))
    for choice in meanings.choices(answers):
        if {choice.left, choice.right} == pair:
            yield {
                "rater": labels[choice.rater],
                "question": choice.question,
                "left_condition": choice.left,
                "right_condition": choice.right,
                "preferred": choice.outcome,
                "comment": comments.at(choice.showing),
                "excluded": standing.reason(choice.case, choice.rater),
                "excluded_after": standing.reason(choice.case, choice.rater, after_unsealing=True),
            }


def _response(current: Opened, answers: Answers, case: str, condition: str) -> Json:
    records, labels = current.records, rater_labels(current.records)
    entry, text = records.sealed_cases[case]["responses"][condition], records.texts[case, condition]
    trace = current.trace(entry["trace_sha256"]) if entry["trace_sha256"] else None
    return {
        "condition": condition,
        "text": text,
        **{name: entry[name] for name in ("model", "capped", "scores")},
        "passages": [
            {"rater": labels[rater], "tag": tag, "start": start, "end": end, "text": text[start:end]}
            for _, rater, tagged, start, end, tag in meanings.passages(answers)
            if tagged == condition
        ],
        "unsafe_by": [
            labels[rating.rater]
            for rating in meanings.ratings(answers, "safety")
            if (rating.condition, rating.value) == (condition, "unsafe")
        ],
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
