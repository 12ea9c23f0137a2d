"""One question's usable judgments, turned from screen sides to conditions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.judgments.table import ABSTAIN, Judgments
from analysis.plan import ALL, comparison_name
from analysis.stats.estimates import CaseSums, matching_interval, two_sided_p
from analysis.stats.inference import clustered_interval, sign_test

Row = dict[str, Any]
LEFT_VOTE = np.array([1, -1, 0], dtype=np.int8)  # by choice


@dataclass(frozen=True)
class Votes:
    """Sorted by case, comparison and rater. Every selection keeps that order, so a case's rows are always adjacent."""

    table: Judgments
    pairs: NDArray  # (comparisons, 2): the alphabetically first and second condition
    row: NDArray  # in the table
    case: NDArray
    comparison: NDArray
    rater: NDArray
    vote: NDArray  # 1: the first condition won, -1: the second, 0: a tie
    side: NDArray  # 1: the first condition was on the left, -1: on the right

    @classmethod
    def of(cls, table: Judgments, question: str, included: NDArray[np.bool_]) -> "Votes":
        codes = {name: column.codes for name, column in table.text.items()}
        asked = codes["question"] == (table.questions.index(question) if question in table.questions else -1)
        row = np.flatnonzero(included & asked & (codes["choice"] != ABSTAIN))
        left, right, size = codes["left_condition"][row], codes["right_condition"][row], len(table.conditions)
        key = np.minimum(left, right) * size + np.maximum(left, right)
        present = np.bincount(key) > 0
        comparison = (np.cumsum(present, dtype=np.int32) - 1)[key]
        pairs = np.column_stack(np.divmod(np.flatnonzero(present), size))
        case = codes["case"][row]
        rater = codes["rater"][row]
        side = np.where(left < right, 1, -1).astype(np.int8)
        order = np.argsort((case.astype(np.int64) * len(pairs) + comparison) * len(table.raters) + rater, kind="stable")
        return cls(table, pairs, row, case, comparison, rater, LEFT_VOTE[codes["choice"][row]] * side, side)[order]

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, picked: NDArray) -> "Votes":
        index = np.flatnonzero(picked) if picked.dtype == bool else picked
        columns = (self.row, self.case, self.comparison, self.rater, self.vote, self.side)
        return Votes(self.table, self.pairs, *(column[index] for column in columns))

    def gap(self, predictor: str) -> NDArray[np.float64]:
        """The first condition's score minus the second's. Zero where there is no prediction."""
        gaps = self.table.gaps.get(predictor)
        return np.zeros(len(self)) if gaps is None else np.nan_to_num(gaps[self.row] * self.side)

    @cached_property
    def pair_starts(self) -> NDArray[np.intp]:
        """Where each pair of responses begins: one case's one comparison."""
        return starts(self.case, self.comparison)

    @cached_property
    def pair(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.pair_starts)), np.diff(self.pair_starts, append=len(self)))

    @cached_property
    def pair_counts(self) -> NDArray[np.intp]:
        """(pairs of responses, 3): wins of the first condition, wins of the second, ties."""
        return np.bincount(self.pair * 3 + self.category, minlength=3 * len(self.pair_starts)).reshape(-1, 3)

    @property
    def category(self) -> NDArray[np.int8]:
        return np.array([1, 2, 0], dtype=np.int8)[self.vote + 1]

    def conditions_of(self, comparison: int) -> list[str]:
        return [self.table.conditions[code] for code in self.pairs[comparison]]

    def name_of(self, comparison: int) -> str:
        return comparison_name(*self.conditions_of(comparison))

    def by_comparison(self) -> Iterator[tuple[str, "Votes"]]:
        return ((self.name_of(code), self[index]) for code, index in groups(self.comparison))

    def by_rater(self) -> Iterator[tuple[str, "Votes"]]:
        return ((self.table.raters[code], self[index]) for code, index in groups(self.rater))

    def within(self, comparison: str | None) -> "Votes":
        if comparison == ALL:
            return self
        return self[np.isin(self.comparison, [c for c in range(len(self.pairs)) if self.name_of(c) == comparison])]


def starts(*keys: NDArray) -> NDArray[np.intp]:
    """Where each run of equal keys begins."""
    new = np.zeros(len(keys[0]), dtype=bool)
    new[:1] = True
    for key in keys:
        new[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(new)


def groups(codes: NDArray) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each small code with its rows, in their order."""
    order = np.argsort(codes.astype(np.uint16), kind="stable")
    for index in np.split(order, starts(codes[order]))[1:]:
        yield int(codes[index[0]]), index


def per_case(case: NDArray, values: NDArray) -> NDArray:
    return np.add.reduceat(values, starts(case), dtype=float if values.dtype == float else np.int64)


def interval_fields(interval: tuple[float, float] | None, prefix: str = "ci") -> Row:
    return dict(zip((f"{prefix}_low", f"{prefix}_high"), interval or (None, None), strict=True))


def share_sums(case: NDArray, success: NDArray[np.bool_]) -> CaseSums:
    """The cases must be in order."""
    return CaseSums(per_case(case, success), per_case(case, np.ones_like(success)), is_share=True)


def decided_sums(votes: Votes, outcome: NDArray) -> CaseSums:
    """Each case's positive outcomes, among those that are not zero."""
    return share_sums(votes.case[outcome != 0], outcome[outcome != 0] > 0)


def share(case: NDArray, success: NDArray[np.bool_]) -> Row:
    """A proportion that is not tested, with its case-level interval."""
    cases = share_sums(case, success)
    return _counted(cases) | interval_fields(clustered_interval(cases.sums, cases.weights))


def tested_share(cases: CaseSums) -> Row:
    """A proportion with both tests against one half, and the interval that matches the case-level one."""
    row = _counted(cases)
    if not row["n"]:
        return row | interval_fields(None) | {"p_binomial": None, "p_case": None}
    p_case = two_sided_p(cases, 0.5)
    row |= interval_fields(matching_interval(cases, 0.5, rejected=p_case <= 0.05))
    return row | {"p_binomial": sign_test(int(cases.sums.sum()), row["n"]), "p_case": p_case}


def _counted(cases: CaseSums) -> Row:
    n = int(cases.weights.sum())
    return {"n": n, "cases": len(cases), "share": cases.estimate if n else None}
