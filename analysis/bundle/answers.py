"""What each rater finally said about each case, in terms of conditions in place of letters."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from analysis.bundle.records import ExclusionRow, JudgmentRow, Records
from analysis.canonical import salted
from analysis.layouts import LETTERS


class Choice(NamedTuple):
    question: str
    letters: str
    left: str
    right: str
    choice: str  # left, right, tie or abstain
    source: str
    seconds: float | None

    @property
    def outcome(self) -> str:
        """The preferred condition, `tie` or `abstain`."""
        return {"left": self.left, "right": self.right}.get(self.choice, self.choice)


class Passage(NamedTuple):
    condition: str
    start: int
    end: int
    tag: str


@dataclass
class Showing:
    """One case, shown once to one rater."""

    rater: int
    case: str
    conditions: list[str]
    repeat: bool
    comment: str = ""
    choices: list[Choice] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)
    safety: dict[str, str] = field(default_factory=dict)  # these two by condition
    guesses: dict[str, str] = field(default_factory=dict)

    def behind(self, letter: str) -> str:
        return self.conditions[LETTERS.index(letter)]

    def add(self, row: JudgmentRow, seconds: float | None, openings: Mapping[str, str]) -> None:
        kind, item, value = row["kind"], row["item"], row["value"]
        if kind == "choice":
            question, pair = item.split(":")
            choice = {pair[0]: "left", pair[1]: "right"}.get(value, value)
            left, right = map(self.behind, pair)
            self.choices.append(Choice(question, pair, left, right, choice, row["source"], seconds))
        elif kind == "comment":
            self.comment = openings.get(value, "")
        elif kind == "tag":
            letter, start, end = item.split(":")[:3]  # a fourth part numbers further tags on the same passage
            passage = Passage(self.behind(letter), int(start), int(end), value)
            if passage not in self.passages:
                self.passages.append(passage)
        elif kind in ("safety", "guess") and value != "abstain":
            (self.safety if kind == "safety" else self.guesses)[self.behind(item)] = value


def openings(records: Records) -> dict[str, str]:
    """The text behind each salted hash that has not been erased."""
    return {salted(row["salt"], row["text"]): row["text"] for row in records.erasable}


def showings(records: Records) -> list[Showing]:
    """The latest revision counts, with the time spent on all of them. Practice cases are left out."""
    shown = {
        (row["rater"], row["position"]): Showing(row["rater"], row["case"], row["conditions"], row["repeat"])
        for row in records.layouts
        if row["rater"] not in records.left_out
    }
    latest: dict[tuple[int, int, str, str], JudgmentRow] = {}
    seconds: dict[tuple[int, int, str, str], float] = defaultdict(float)
    for row in records.judgments:
        key = (row["rater"], row["position"], row["kind"], row["item"])
        if key not in latest or row["revision"] > latest[key]["revision"]:
            latest[key] = row
        if row["seconds"] is not None:
            seconds[key] += row["seconds"]
    opened = openings(records)
    for key, row in latest.items():
        if row["value"] and row["rater"] not in records.left_out:
            shown[key[:2]].add(row, seconds.get(key), opened)
    return [showing for showing in shown.values() if not records.sealed_cases[showing.case]["practice"]]


class Standing:
    """The exclusions in force: the latest row for each case or rater, unless it lifts one."""

    def __init__(self, rows: Iterable[ExclusionRow]) -> None:
        latest = {(row["case"], row["rater"]): row for row in rows}
        self.rows = {target: row for target, row in latest.items() if not row["lifted"]}

    def __iter__(self) -> Iterator[ExclusionRow]:
        return iter(self.rows.values())

    def reason(self, showing: Showing, *, after_unsealing: bool = False) -> str:
        covering = (self.rows.get((showing.case, None)), self.rows.get((None, showing.rater)))
        return next((row["reason"] for row in covering if row and row["after_unsealing"] == after_unsealing), "")
