"""Every answer that raters were asked for, whether about a pair or not. The flow and rater tables count these."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from analysis.judgments.table import ABSTAIN, TIE, Coded, Judgments, Order, natural_order
from analysis.ratings import Ratings
from analysis.ratings.table import ABSTAINED, NOT_APPLICABLE, distinct_rows

ORDERS: dict[str, Order] = {
    "case": sorted,
    "rater": natural_order,
    "excluded": sorted,
    "excluded_after": sorted,
    "simulated": sorted,
}


@dataclass(frozen=True)
class Work:
    text: dict[str, Coded]  # the columns in ORDERS
    abstained: NDArray[np.bool_]
    not_applicable: NDArray[np.bool_]
    tied: NDArray[np.bool_] | None  # None in a study that compares nothing

    @classmethod
    def of(cls, table: Judgments, ratings: Ratings, counted: Sequence[str]) -> "Work":
        """The judgments, and the ratings on the `counted` questions. An answer in several parts counts once."""
        ratings = ratings[ratings.having("question", counted)].by_raters()
        if ratings.text["part"].filled().any():
            subject = (ratings.text[name] for name in ("case", "rater", "condition", "question", "criterion"))
            ratings = ratings[distinct_rows(*subject)[0]]
        text = {name: table.text[name] for name in ORDERS}
        if len(ratings):
            text = {name: _joined(name, column, ratings.text[name].compact()) for name, column in text.items()}
        choice = table.text["choice"].codes
        return cls(
            text=text,
            abstained=np.concatenate([choice == ABSTAIN, ratings.having("value", [ABSTAINED])]),
            not_applicable=np.concatenate([np.zeros(len(table), bool), ratings.having("value", [NOT_APPLICABLE])]),
            tied=np.concatenate([choice == TIE, np.zeros(len(ratings), bool)]) if len(table) or not counted else None,
        )

    def __len__(self) -> int:
        return len(self.abstained)

    @property
    def analysed(self) -> NDArray[np.bool_]:
        return ~self.text["excluded"].filled() & ~self.abstained & ~self.not_applicable


def _joined(name: str, *columns: Coded) -> Coded:
    values = ORDERS[name]({value for column in columns for value in column.values})
    return Coded(np.concatenate([column.among(values).codes for column in columns]), values)
