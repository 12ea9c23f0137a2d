"""The table in memory."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.plan import default_predictor
from analysis.scores import comparable

REQUIRED = ("case", "rater", "left_condition", "right_condition", "choice")
OPTIONAL_TEXT = (
    "question", "left_label", "right_label", "left_model", "right_model",
    "excluded", "excluded_after", "comment", "source", "simulated",
)  # fmt: skip
CHOICES = ["left", "right", "tie", "abstain"]
LEFT, RIGHT, TIE, ABSTAIN = range(4)
Order = Callable[[Iterable[str]], list[str]]


class Coded(NamedTuple):
    """A column of text: each row's position in `values`."""

    codes: NDArray[np.int32]
    values: list[str]

    def filled(self) -> NDArray[np.bool_]:
        return np.array([bool(value) for value in self.values], dtype=bool)[self.codes]

    def at(self, row: int) -> str:
        return self.values[self.codes[row]]

    def texts(self) -> list[str]:
        return [self.values[code] for code in self.codes.tolist()]

    def take(self, rows: NDArray) -> "Coded":
        return Coded(self.codes[rows], self.values)

    def compact(self) -> "Coded":
        """Without the values that no row has."""
        used = np.bincount(self.codes, minlength=len(self.values)) > 0
        places = np.cumsum(used, dtype=np.int32) - 1
        return Coded(places[self.codes], [self.values[code] for code in np.flatnonzero(used)])

    def among(self, values: list[str]) -> "Coded":
        """The same texts, as positions in `values`."""
        position = dict(zip(values, count()))
        return Coded(np.array([position[value] for value in self.values], np.int32)[self.codes], values)


def natural_order(names: Iterable[str]) -> list[str]:
    """Rater 2 before Rater 10."""
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), name))


def coded(texts: Iterable[str]) -> Coded:
    codes: dict[str, int] = defaultdict(count().__next__)
    return Coded(np.fromiter(map(codes.__getitem__, texts), np.int32), list(codes))


class Sides(NamedTuple):
    """A number for each of a row's two responses. NaN is a missing one."""

    left: NDArray[np.float64]
    right: NDArray[np.float64]


@dataclass(frozen=True)
class Judgments:
    """`text` has every column of REQUIRED and OPTIONAL_TEXT, and a left and a right column share their values.

    Questions are numbered in order of appearance and all else in sorted order, so results do not depend on row order.
    """

    text: dict[str, Coded]
    seconds: NDArray[np.float64]
    scores: dict[str, Sides] = field(default_factory=dict)
    formats: dict[str, Sides] = field(default_factory=dict)
    named_primary: str | None = None
    strength: NDArray[np.float64] | None = None  # of graded preferences, and NaN in other rows

    def __len__(self) -> int:
        return len(self.seconds)

    @property
    def questions(self) -> list[str]:
        return self.text["question"].values

    @property
    def conditions(self) -> list[str]:
        return self.text["left_condition"].values

    @property
    def raters(self) -> list[str]:
        return self.text["rater"].values

    @cached_property
    def gaps(self) -> dict[str, NDArray[np.float64]]:
        """Left minus right, for each predictor that has both scores of some pair. NaN where it makes no comparison."""
        left, right = self.text["left_model"], self.text["right_model"]
        one_model = left.codes == right.codes
        gaps = {
            name: np.where(one_model | comparable(name, "one", "another"), sides.left - sides.right, np.nan)
            for name, sides in self.scores.items()
        }
        return {name: gap for name, gap in gaps.items() if not np.isnan(gap).all()}

    @property
    def primary_predictor(self) -> str | None:
        return self.named_primary if self.named_primary in self.gaps else default_predictor(self.gaps)
