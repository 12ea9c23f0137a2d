"""The answers that count, as columns. Nothing here knows one kind of answer from another: `meanings` does."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from analysis.bundle.records import ExclusionRow, LayoutRow, Records
from analysis.bundle.revisions import Item, Revisions
from analysis.canonical import salted
from analysis.errors import InputError
from analysis.exclusions import in_force
from analysis.judgments.table import Coded, coded

NOT_SHOWN = -1


@dataclass(frozen=True)
class Showings:
    """A row for each case that a rater was shown."""

    rater: NDArray[np.int32]
    case: Coded
    repeat: NDArray[np.bool_]
    conditions: Coded  # its codes have a column for each letter

    @classmethod
    def of(cls, layouts: Sequence[LayoutRow]) -> "Showings":
        codes, names = coded(condition for row in layouts for condition in row["conditions"])
        return cls(
            rater=np.array([row["rater"] for row in layouts], np.int32),
            case=coded(row["case"] for row in layouts),
            repeat=np.array([row["repeat"] for row in layouts], dtype=bool),
            conditions=Coded(codes.reshape(len(layouts), len(layouts[0]["conditions"]) if layouts else 0), names),
        )

    def __len__(self) -> int:
        return len(self.rater)


@dataclass(frozen=True)
class Answers:
    """A row for each answer, at its latest revision. Indexing by a mask or by rows gives some of them."""

    showings: Showings
    showing: NDArray[np.int32]  # a row of `showings`
    item: NDArray[np.int32]  # a place in `items`
    items: list[Item]
    value: Coded
    source: Coded
    seconds: NDArray[np.float64]  # spent on all its revisions; NaN if none was timed

    def __len__(self) -> int:
        return len(self.showing)

    def __getitem__(self, rows: NDArray) -> "Answers":
        columns = {"showing": self.showing[rows], "item": self.item[rows], "seconds": self.seconds[rows]}
        return replace(self, value=self.value.take(rows), source=self.source.take(rows), **columns)

    @property
    def repeat(self) -> NDArray[np.bool_]:
        return self.showings.repeat[self.showing]

    @property
    def rater(self) -> NDArray[np.int32]:
        return self.showings.rater[self.showing]

    @property
    def case(self) -> Coded:
        return self.showings.case.take(self.showing)

    def behind(self, places: NDArray[np.int32]) -> Coded:
        """The condition that each row's rater saw in that place, where the letter A is place 0."""
        codes, names = self.showings.conditions
        return Coded(codes[self.showing, places], names)


def showing_of(revisions: Revisions, layouts: Sequence[LayoutRow]) -> NDArray[np.int32]:
    """Each revision's row in the layouts, or NOT_SHOWN."""
    row_at = {(row["rater"], row["position"]): index for index, row in enumerate(layouts)}
    begins = np.ones(len(revisions), dtype=bool)
    begins[1:] = (np.diff(revisions.rater) != 0) | (np.diff(revisions.position) != 0)
    runs = zip(revisions.rater[begins].tolist(), revisions.position[begins].tolist(), strict=True)
    return np.array([row_at.get(run, NOT_SHOWN) for run in runs], np.int32)[np.cumsum(begins) - 1]


def latest_answers(revisions: Revisions, layouts: Sequence[LayoutRow]) -> Answers:
    """In the file's order, and without those that were taken back."""
    showing = showing_of(revisions, layouts)
    if (showing == NOT_SHOWN).any():
        raise InputError("judgments.jsonl holds an answer about a case that its rater was never shown.")
    order, begins = revisions.by_answer()
    answer, seconds = np.cumsum(begins) - 1, revisions.seconds[order]
    latest = order[np.roll(begins, -1)]
    timed = ~np.isnan(seconds)
    total = np.full(len(revisions), np.nan)
    total[latest] = np.where(np.bincount(answer, timed) > 0, np.bincount(answer, np.nan_to_num(seconds)), np.nan)
    rows = np.sort(latest[revisions.value.filled()[latest]])
    return Answers(
        showings=Showings.of(layouts),
        showing=showing[rows],
        item=revisions.item[rows],
        items=revisions.items,
        value=revisions.value.take(rows),
        source=revisions.source.take(rows),
        seconds=total[rows],
    )


def current_answers(records: Records) -> Answers:
    """The answers that are analysed: none on a practice case, and none of a rater who is left out."""
    answers = latest_answers(records.judgments, records.layouts)
    cases, keys = answers.showings.case
    practice = np.array([records.sealed_cases[key]["practice"] for key in keys], dtype=bool)[cases]
    counted = ~practice & ~np.isin(answers.showings.rater, list(records.left_out))
    return answers[counted[answers.showing]]


def openings(records: Records) -> dict[str, str]:
    """The text behind each salted hash that has not been erased."""
    return {salted(row["salt"], row["text"]): row["text"] for row in records.erasable}


class Standing:
    """The exclusions in force."""

    def __init__(self, rows: Iterable[ExclusionRow]) -> None:
        target = itemgetter("case", "rater")
        self.rows = {target(row): row for row in in_force(rows, target, itemgetter("lifted"))}

    def __iter__(self) -> Iterator[ExclusionRow]:
        return iter(self.rows.values())

    def reason(self, case: str, rater: int, *, after_unsealing: bool = False) -> str:
        covering = (self.rows.get((case, None)), self.rows.get((None, rater)))
        return next((row["reason"] for row in covering if row and row["after_unsealing"] == after_unsealing), "")

    def reasons(self, showings: Showings, *, after_unsealing: bool = False) -> Coded:
        """A row for each showing."""
        shown = zip(showings.case.texts(), showings.rater.tolist(), strict=True)
        return coded(self.reason(case, rater, after_unsealing=after_unsealing) for case, rater in shown)
