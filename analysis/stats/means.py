"""Answers that are numbers, and each case's mean over its raters. Every test of such an answer starts from those."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.judgments.table import ABSTAIN, LEFT, RIGHT, Coded, Judgments
from analysis.plan import alphabetical, comparison_name
from analysis.ratings.table import Ratings, distinct_rows
from analysis.stats.estimates import CaseSums
from analysis.stats.votes import groups


def numbers_of(column: Coded, meaning: Callable[[str], float]) -> NDArray[np.float64]:
    """`meaning` is asked once about each value that occurs."""
    codes, values = column.compact()
    return np.array([meaning(value) for value in values], dtype=float)[codes]


@dataclass(frozen=True)
class Values:
    """One question's answers as numbers, without the missing ones. Indexing gives some of the rows."""

    case: Coded
    rater: Coded
    condition: Coded  # empty for an answer about the case. For a graded preference it is the comparison
    criterion: Coded
    numbers: NDArray[np.float64]

    @classmethod
    def of(cls, ratings: Ratings, numbers: NDArray[np.float64]) -> "Values":
        """`numbers` has one for each row, which is NaN where the answer is missing."""
        text = ratings.text
        return cls(text["case"], text["rater"], text["condition"], text["criterion"], numbers)[~np.isnan(numbers)]

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: NDArray) -> "Values":
        case, rater, condition, criterion = (
            column.take(rows) for column in (self.case, self.rater, self.condition, self.criterion)
        )
        return Values(case, rater, condition, criterion, self.numbers[rows])

    def totals(self) -> "Values":
        """A row for each rater and response, with the sum of its criteria or passages."""
        first, places = distinct_rows(self.case, self.condition, self.rater)
        whole = Coded(np.zeros(len(first), np.int32), [""])
        return replace(self[first], criterion=whole, numbers=np.bincount(places, self.numbers).astype(float))

    def by_condition(self) -> Iterator[tuple[str, "Values"]]:
        """In alphabetical order."""
        rows = {self.condition.values[code]: index for code, index in groups(self.condition.codes)}
        return ((name, self[rows[name]]) for name in alphabetical(rows))

    def case_means(self) -> "CaseMeans":
        means = {}
        for condition, own in self.by_condition():
            cases, places, counts = np.unique(own.case.codes, return_inverse=True, return_counts=True)
            means[condition] = Means(cases, np.bincount(places, own.numbers) / counts)
        return CaseMeans(means)


class Means(NamedTuple):
    cases: NDArray  # in rising order, as the codes of the table's `case` column
    means: NDArray[np.float64]


NO_MEANS = Means(np.zeros(0, np.int32), np.zeros(0))


@dataclass(frozen=True)
class CaseMeans:
    """Each case's mean over its raters. A condition that nobody rated gives no cases."""

    by_condition: dict[str, Means]

    def alone(self, condition: str) -> CaseSums:
        means = self.by_condition.get(condition, NO_MEANS).means
        return CaseSums(means, np.ones(len(means)))

    def paired(self, first: str, second: str) -> Means:
        """The first condition's mean minus the second's, in the cases that have both."""
        one, other = (self.by_condition.get(condition, NO_MEANS) for condition in (first, second))
        cases, in_one, in_other = np.intersect1d(one.cases, other.cases, assume_unique=True, return_indices=True)
        ours, theirs = one.means[in_one], other.means[in_other]
        # Equal means may differ in their last bits, by the order in which they were summed.
        return Means(cases, np.where(np.isclose(ours, theirs, rtol=1e-12, atol=0), 0.0, ours - theirs))

    def difference(self, first: str, second: str) -> CaseSums:
        differences = self.paired(first, second).means
        return CaseSums(differences, np.ones(len(differences)))


def signed_strengths(table: Judgments, question: str, included: NDArray[np.bool_]) -> Values:
    """A graded preference, by comparison: positive where the condition that is named first won, and 0 for a tie.

    It is empty for a question that is not graded.
    """
    text, size = table.text, len(table.conditions)
    asked = text["question"].codes == (table.questions.index(question) if question in table.questions else -1)
    rows = np.flatnonzero(included & asked & (text["choice"].codes != ABSTAIN))
    if table.strength is None or np.isnan(table.strength[asked]).all():
        rows = rows[:0]
    left, right, choice = (text[name].codes[rows] for name in ("left_condition", "right_condition", "choice"))
    strength = np.zeros(0) if table.strength is None else np.nan_to_num(table.strength[rows])
    for_left = np.select([choice == LEFT, choice == RIGHT], [strength, -strength], 0.0)
    pairs, places = np.unique(np.minimum(left, right) * size + np.maximum(left, right), return_inverse=True)
    names = [comparison_name(table.conditions[pair // size], table.conditions[pair % size]) for pair in pairs.tolist()]
    return Values(
        case=text["case"].take(rows),
        rater=text["rater"].take(rows),
        condition=Coded(places.astype(np.int32), names),
        criterion=Coded(np.zeros(len(rows), np.int32), [""]),
        numbers=np.where(left < right, for_left, -for_left),
    )
