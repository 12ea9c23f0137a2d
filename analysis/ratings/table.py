"""The table in memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.judgments.table import Coded, Order, coded, natural_order
from analysis.plan import alphabetical

NOT_APPLICABLE, ABSTAINED = MISSING = ("n/a", "abstain")  # the values that count as missing


class Rating(NamedTuple):
    """One row's texts."""

    case: str
    rater: str
    condition: str  # empty for an answer about the whole case
    question: str
    value: str
    criterion: str = ""  # the line of the rubric, counted from 1
    part: str = ""  # which of several answers, such as one for each passage
    excluded: str = ""
    excluded_after: str = ""
    simulated: str = ""


@dataclass(frozen=True)
class Ratings:
    """Indexing by a mask or by rows gives some of the rows.

    `text` has a column for each field of `Rating`, and may have `judge`, `model`, `question.type`, `case.NAME`,
    `rater.NAME` and `criterion.NAME`. `numbers` may have a criterion's `points` and a response's `score.NAME`.
    """

    text: dict[str, Coded]
    seconds: NDArray[np.float64]
    numbers: dict[str, NDArray[np.float64]] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Sequence[Rating]) -> "Ratings":
        text = {name: coded(row[place] for row in rows) for place, name in enumerate(Rating._fields)}
        return cls(text, np.full(len(rows), np.nan))

    def __len__(self) -> int:
        return len(self.seconds)

    def __getitem__(self, rows: NDArray) -> "Ratings":
        index = np.flatnonzero(rows) if rows.dtype == bool else rows
        text = {name: column.take(index) for name, column in self.text.items()}
        return Ratings(text, self.seconds[index], {name: column[index] for name, column in self.numbers.items()})

    def __iter__(self) -> Iterator[Rating]:
        return map(Rating, *(self.text[name].texts() for name in Rating._fields))

    @property
    def questions(self) -> list[str]:
        return self.text["question"].compact().values

    @property
    def conditions(self) -> list[str]:
        return list(filter(None, self.text["condition"].compact().values))

    def having(self, column: str, wanted: Iterable[str]) -> NDArray[np.bool_]:
        codes, values = self.text[column]
        chosen = set(wanted)
        return np.array([value in chosen for value in values], dtype=bool)[codes]

    def to(self, question: str) -> "Ratings":
        """The answers to one question."""
        return self[self.having("question", [question])]

    def by_raters(self) -> "Ratings":
        """Without the rows of model judges."""
        return self[~self.text["judge"].filled()] if "judge" in self.text else self

    def included(self) -> "Ratings":
        """The raters' rows that were not excluded before unsealing."""
        return self[~self.text["excluded"].filled()].by_raters()

    def in_order(self) -> "Ratings":
        """Cases, raters and conditions are numbered by name, so that results do not depend on the order of rows."""
        orders: dict[str, Order] = {"case": sorted, "rater": natural_order, "condition": alphabetical}
        return self.with_text(
            **{name: self.text[name].among(by(self.text[name].values)) for name, by in orders.items()}
        )

    def with_text(self, **columns: Coded) -> "Ratings":
        return replace(self, text=self.text | columns)


def distinct_rows(*columns: Coded) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first row of each distinct combination of the columns' values, and every row's place among those."""
    key, size = np.zeros(len(columns[0].codes), dtype=np.int64), 1
    for codes, values in columns:
        if size * len(values) >= 2**62:  # renumbered, so that the key cannot overflow
            key, size = np.unique(key, return_inverse=True)[1], len(key)
        key, size = key * len(values) + codes, size * len(values)
    _, first, places = np.unique(key, return_index=True, return_inverse=True)
    return first, places
