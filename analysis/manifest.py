"""The manifest: everything that a seal fixes. Sealing writes its entries, and `verify` rebuilds them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

from analysis.canonical import digest, sha256
from analysis.layouts import Design
from analysis.method import FIRST_METHOD, Method, current_method
from analysis.plan import alphabetical
from analysis.scores import DOMINANCE, IMPORTED, LENGTH, LOGPROB, comparable

MANIFEST_FORMAT = 2  # every format from 1 up to this one is read
RECEIPT_FORMAT = 1


def manifest_heading() -> dict[str, Any]:
    return {"format": MANIFEST_FORMAT, "method": current_method()}


def method_of(record: Mapping[str, Any]) -> Method:
    """The method in use when a manifest or a closing record was written."""
    return FIRST_METHOD if record["format"] == 1 else record["method"]


def rank_predictors(names: Iterable[str]) -> list[str]:
    """The default primary predictor comes first, and the rivals last."""
    rank = {DOMINANCE: 0, IMPORTED: 1, LENGTH: 3, LOGPROB: 4}
    return sorted(set(names), key=lambda name: (rank.get(name, 2), name))


def response_entry(response: Mapping[str, Any], predictors: Sequence[str]) -> dict[str, Any]:
    # PostgreSQL gives a large float back as an integer, which canonical JSON refuses.
    scores = {name: float(score) for name, score in response["scores"].items() if score is not None}
    return {
        "text_sha256": sha256(response["text"]),
        "prompt_sha256": sha256(response["prompt"]),
        "trace_sha256": response["trace_sha256"] or None,
        "model": response["model"],
        "seed": response["seed"],
        "capped": response["capped"],
        "scores": {name: scores.get(name) for name in predictors},
    }


def case_entry(case: Mapping[str, Any], responses: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """`responses` maps each condition to its `response_entry`."""
    return {
        "key": case["key"],
        "sha256": digest({"messages": case["messages"], "rubric": case["rubric"]}),
        "practice": case["practice"],
        "responses": responses,
        "gaps": {
            f"{first} vs {second}": gaps(responses[first], responses[second])
            for first, second in combinations(alphabetical(responses), 2)
        },
    }


def gaps(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, float | None]:
    """Each predictor's first score minus its second, or None where it makes no prediction."""
    return {
        name: score - second["scores"][name]
        if None not in (score, second["scores"][name]) and comparable(name, first["model"], second["model"])
        else None
        for name, score in first["scores"].items()
    }


def design_of(manifest: Mapping[str, Any]) -> Design:
    return Design(
        secret=manifest["secret"],
        conditions=[condition["name"] for condition in manifest["spec"]["conditions"]],
        cases=[case["key"] for case in manifest["cases"] if not case["practice"]],
        practice=[case["key"] for case in manifest["cases"] if case["practice"]],
        shared=manifest["spec"]["rating"]["shared_layout"],
    )
