"""The records of an unsealed study. They name things by case key and rater number, never by database id."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NotRequired

import msgspec
from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from analysis.canonical import canonical
from analysis.errors import InputError
from analysis.manifest import CaseEntry, Manifest
from analysis.method import Circumstance

if TYPE_CHECKING:
    from analysis.bundle.revisions import Revisions

SEAL, CLOSING = "seal", "closing"  # the two receipts
exact = with_config(ConfigDict(extra="forbid", strict=True, allow_inf_nan=False))


@exact
class FirstCaseRow(TypedDict):
    key: str
    messages: list[Any]
    rubric: list[Any]


@exact
class CaseRow(FirstCaseRow):
    sources: NotRequired[list[Any]]


@exact
class ResponseRow(TypedDict):
    case: str
    condition: str
    prompt: str
    text: str


@exact
class LayoutRow(TypedDict):
    rater: int
    position: int
    case: str
    conditions: list[str]  # in letter order
    repeat: bool


class JudgmentRow(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """A struct, being by far the commonest row. Its fields stand in the order in which canonical JSON writes them."""

    item: str
    kind: str
    position: int
    rater: int
    revision: int
    seconds: float | None
    source: str
    submitted_by: str
    time: str
    upload: str
    value: str


@exact
class Opening(TypedDict):
    """What a salted hash stands for. Erasing a rater removes these, and nothing that a receipt covers."""

    salt: str
    text: str


@exact
class ExclusionRow(TypedDict):
    case: str | None
    rater: int | None
    reason: str
    author: str
    after_unsealing: bool
    lifted: bool


@exact
class EventRow(TypedDict):
    number: int
    time: str
    actor: str
    action: str
    details: dict[str, Any]
    hash: str


ROWS: dict[str, Any] = {
    "cases": CaseRow,
    "responses": ResponseRow,
    "layouts": LayoutRow,
    "judgments": JudgmentRow,
    "erasable": Opening,
    "exclusions": ExclusionRow,
    "audit": EventRow,
}
# The rows of each file, by the format of the closing record that pins them. A released format never changes, so a row
# that gains a field is a new type, under a new format.
ROWS_BY_FORMAT: dict[int, dict[str, Any]] = {1: ROWS | {"cases": FirstCaseRow}, 2: ROWS}
CLOSING_FORMAT = max(ROWS_BY_FORMAT)


def require_known(name: str, given: Any, newest: int) -> int:
    """The format that a file gives for itself, if this release can read it."""
    if type(given) is not int or given < 1:
        raise InputError(f"{name} is in no format that clinstudy has written.")
    if given > newest:
        raise InputError(f"{name} was written by a newer clinstudy. Upgrade to verify it.")
    return given


@dataclass(frozen=True)
class Records:
    manifest: Manifest
    closing: dict[str, Any]
    cases: list[CaseRow]
    responses: list[ResponseRow]
    layouts: list[LayoutRow]
    judgments: "Revisions"
    erasable: list[Opening]
    exclusions: list[ExclusionRow]
    audit: list[EventRow]

    @cached_property
    def manifest_bytes(self) -> bytes:
        return canonical(self.manifest)

    @cached_property
    def sealed_cases(self) -> dict[str, CaseEntry]:
        """The manifest's entry for each case."""
        return {case["key"]: case for case in self.manifest["cases"]}

    @cached_property
    def texts(self) -> dict[tuple[str, str], str]:
        return {(row["case"], row["condition"]): row["text"] for row in self.responses}

    def events(self, action: str) -> list[EventRow]:
        return [event for event in self.audit if event["action"] == action]

    @cached_property
    def left_out(self) -> set[int]:
        """The raters who withdrew before unsealing, and were promised that their ratings are then left out."""
        return withdrawn_raters(self.manifest["spec"], self.audit[: self.closing["audit"]["events"]])

    @cached_property
    def raters(self) -> list[dict[str, Any]]:
        """The closing record's entries, without those left out."""
        return [rater for rater in self.closing["raters"] if rater["number"] not in self.left_out]

    @property
    def circumstances(self) -> set[Circumstance]:
        """What a correction that concerns only some studies may ask about this one."""
        holds: dict[Circumstance, bool] = {
            "withdrawal": bool(self.left_out),
            "withdrawal of all": bool(self.left_out) and not self.judgments.raters_of("choice") - self.left_out,
            "probes": bool(probe_signs(self.manifest)),
        }
        return {circumstance for circumstance in holds if holds[circumstance]}


def withdrawn_raters(spec: Mapping[str, Any], events: Iterable[EventRow]) -> set[int]:
    """Who withdrew in these events, if the consent says that a withdrawing rater's judgments are excluded."""
    if spec["consent"]["on_withdrawal"] != "exclude":
        return set()
    return {event["details"]["rater"] for event in events if event["action"] == "rater withdrew"}


def lines(rows: Iterable[Mapping[str, Any]]) -> bytes:
    return b"".join(canonical(row) + b"\n" for row in rows)


def layout_lines(rows: Sequence[LayoutRow]) -> bytes:
    """The same bytes as `lines`, many times as fast: a layout holds no value that needs care."""
    return msgspec.json.Encoder(order="sorted").encode_lines(rows)


def judgment_lines(rows: Sequence[JudgmentRow]) -> bytes:
    """The same bytes as `lines`, many times as fast. Whole seconds become integers in `rows` too."""
    for row in rows:
        if (seconds := row.seconds) is not None:
            if seconds and not 1e-4 <= seconds < 2**53:  # encoders differ in when and how they write an exponent
                return lines(map(msgspec.structs.asdict, rows))
            if seconds % 1 == 0:
                row.seconds = int(seconds)
    return msgspec.json.Encoder().encode_lines(rows)


def parse(content: bytes) -> Any:
    return json.loads(content, parse_int=_number, object_pairs_hook=_each_key_once)


def _number(digits: str) -> int | float:
    """Canonical JSON writes a large float without a point, and refuses to write the same digits as an integer."""
    return int(digits) if abs(float(digits)) < 2**53 else float(digits)


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """With a key given twice, a person could read one value while the other is checked."""
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return found


def probe_signs(manifest: Manifest) -> dict[str, int]:
    return {probe["name"]: probe["sign"] for probe in manifest["spec"]["model"]["probes"]}


def target_of(manifest: Manifest) -> str:
    """The label whose dominance is the predictor."""
    return manifest["spec"]["model"]["target"] or manifest["spec"]["cohort"]["chapter"]
