"""The table in memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.judgments.table import Coded, coded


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
    """`text` has a column for each field of `Rating`. Indexing by a mask or by rows gives some of the rows."""

    text: dict[str, Coded]
    seconds: NDArray[np.float64]

    @classmethod
    def of(cls, rows: Sequence[Rating]) -> "Ratings":
        text = {name: coded(row[place] for row in rows) for place, name in enumerate(Rating._fields)}
        return cls(text, np.full(len(rows), np.nan))

    def __len__(self) -> int:
        return len(self.seconds)

    def __getitem__(self, rows: NDArray) -> "Ratings":
        return Ratings({name: column.take(rows) for name, column in self.text.items()}, self.seconds[rows])

    def __iter__(self) -> Iterator[Rating]:
        return map(Rating, *(self.text[name].texts() for name in Rating._fields))

    def having(self, column: str, wanted: Iterable[str]) -> NDArray[np.bool_]:
        codes, values = self.text[column]
        chosen = set(wanted)
        return np.array([value in chosen for value in values], dtype=bool)[codes]

    def included(self) -> "Ratings":
        """Without the rows that were excluded before unsealing."""
        return self[~self.text["excluded"].filled()]
