"""The manifest: everything that a seal fixes. Sealing writes its entries, and `verify` rebuilds them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any, NotRequired, TypedDict

from analysis.canonical import digest, sha256
from analysis.layouts import Design
from analysis.method import FIRST_METHOD, Method
from analysis.origins import Origin
from analysis.plan import alphabetical
from analysis.scores import DOMINANCE, IMPORTED, LENGTH, LOGPROB, comparable

MANIFEST_FORMAT = 2  # every format from 1 up to this one is read
RECEIPT_FORMAT = 1


class SourceDocument(TypedDict):
    title: str
    text: str


class ResponseEntry(TypedDict):
    text_sha256: str
    prompt_sha256: str
    trace_sha256: str | None
    model: str
    seed: str
    capped: bool
    origin: NotRequired[Origin]
    scores: dict[str, float | None]  # by predictor


class CaseEntry(TypedDict):
    key: str
    sha256: str
    practice: bool
    attributes: NotRequired[dict[str, str]]
    responses: dict[str, ResponseEntry]  # by condition
    gaps: dict[str, dict[str, float | None]]  # by comparison, then by predictor


class DroppedCase(TypedDict):
    key: str
    reason: str


class AuditHead(TypedDict):
    events: int
    hash: str


class Manifest(TypedDict):
    format: int
    method: NotRequired[Method]  # from format 2
    study: str
    secret: str
    spec: dict[str, Any]  # as it was sealed, which may be in an earlier release's form
    predictors: list[str]
    models: dict[str, dict[str, Any]]  # for each, the hashes of what traced its responses
    cases: list[CaseEntry]
    dropped: list[DroppedCase]
    audit: AuditHead


class Receipt(TypedDict):
    """What an admin lodges with a registry."""

    format: int
    receipt: str  # "seal" or "closing"
    study: str
    sealed_at: NotRequired[str]  # in the seal's
    unsealed_at: NotRequired[str]  # in the closing one
    fingerprint: str


def method_of(record: Mapping[str, Any]) -> Method:
    """The method in use when a manifest or a closing record was written."""
    return FIRST_METHOD if record["format"] == 1 else record["method"]


def rank_predictors(names: Iterable[str]) -> list[str]:
    """The default primary predictor comes first, and the rivals last."""
    rank = {DOMINANCE: 0, IMPORTED: 1, LENGTH: 3, LOGPROB: 4}
    return sorted(set(names), key=lambda name: (rank.get(name, 2), name))


def response_entry(response: Mapping[str, Any], predictors: Sequence[str]) -> ResponseEntry:
    # PostgreSQL gives a large float back as an integer, which canonical JSON refuses.
    scores = {name: float(score) for name, score in response["scores"].items() if score is not None}
    entry: ResponseEntry = {
        "text_sha256": sha256(response["text"]),
        "prompt_sha256": sha256(response["prompt"]),
        "trace_sha256": response["trace_sha256"] or None,
        "model": response["model"],
        "seed": response["seed"],
        "capped": response["capped"],
        "scores": {name: scores.get(name) for name in predictors},
    }
    if response.get("origin"):  # Left out otherwise, as in every manifest of format 1.
        entry["origin"] = response["origin"]
    return entry


def case_entry(case: Mapping[str, Any], responses: dict[str, ResponseEntry]) -> CaseEntry:
    contents = {"messages": case["messages"], "rubric": case["rubric"]}
    if case.get("sources"):  # so that a case without any has the hash that it had before there were sources
        contents["sources"] = case["sources"]
    entry: CaseEntry = {
        "key": case["key"],
        "sha256": digest(contents),
        "practice": case["practice"],
        "responses": responses,
        "gaps": {
            f"{first} vs {second}": gaps(responses[first], responses[second])
            for first, second in combinations(alphabetical(responses), 2)
        },
    }
    if case.get("attributes"):
        entry["attributes"] = case["attributes"]
    return entry


def gaps(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, float | None]:
    """Each predictor's first score minus its second, or None where it makes no prediction."""
    return {
        name: score - second["scores"][name]
        if None not in (score, second["scores"][name]) and comparable(name, first["model"], second["model"])
        else None
        for name, score in first["scores"].items()
    }


def design_of(manifest: Manifest) -> Design:
    return Design(
        secret=manifest["secret"],
        conditions=[condition["name"] for condition in manifest["spec"]["conditions"]],
        cases=[case["key"] for case in manifest["cases"] if not case["practice"]],
        practice=[case["key"] for case in manifest["cases"] if case["practice"]],
        shared=manifest["spec"]["rating"]["shared_layout"],
    )
