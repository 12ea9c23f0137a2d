"""The numbers that a planned test works on, from the answers to its question."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from analysis.judgments import Judgments
from analysis.plan import Measurable, PlannedTest, comparison_name
from analysis.questions.base import Question
from analysis.questions.numeric import MISSING
from analysis.questions.results import values_of
from analysis.ratings import Ratings
from analysis.stats.evidence import Rated
from analysis.stats.means import Values, numbers_of, signed_strengths
from analysis.stats.votes import Votes


class Outcomes:
    """Under one choice of exclusions. A question's answers are read once, however many comparisons test them."""

    def __init__(
        self,
        table: Judgments,
        included: NDArray[np.bool_],
        ratings: Ratings,
        included_ratings: NDArray[np.bool_],
        asked: Sequence[Question],
    ) -> None:
        self._table, self._included = table, included
        self._ratings, self._included_ratings = ratings, included_ratings
        self._asked = {question.name: question for question in asked}
        self._read: dict[tuple, Rated | None] = {}

    def of(self, test: PlannedTest) -> Rated | None:
        """None where the question is not there, or its answers are not of the kind that the test needs."""
        key = test.question, test.outcome, test.answer, test.at_least
        if key not in self._read:
            self._read[key] = self._rated(test)
        return self._read[key]

    def _rated(self, test: PlannedTest) -> Rated | None:
        name = test.question or ""
        question = self._asked.get(name)
        if test.outcome == "strength":
            measurable = question.measurable() if question else _measurable_in(self._table, name)
            return Rated(measurable, signed_strengths(self._table, name, self._included), Ratings.of([]))
        if question is None:
            return None
        ratings = self._ratings[self._included_ratings & self._ratings.having("question", [name])].by_raters()
        values = values_of(question, ratings) if test.answer is None else _chosen(question, ratings, test.answer)
        if values is None:
            return None
        if test.at_least is not None:
            values = replace(values, numbers=(values.numbers >= test.at_least).astype(float))
        return Rated(question.measurable(), values, ratings)


def measurable_in_tables(
    table: Judgments, judged: Sequence[str], ratings: Ratings, asked: Sequence[Question]
) -> list[Measurable]:
    """For a plan that no seal has spelled out. `judged` names the questions of the judgments table.

    The defaults cover only the comparisons that occur, since an empty test would cost the others their level.
    """
    found, included, rows = {}, ~table.text["excluded"].filled(), ratings.included()
    for name in judged:
        votes = Votes.of(table, name, included)
        occurring = tuple(votes.name_of(comparison) for comparison in range(len(votes.pairs)))
        found[name] = replace(_measurable_in(table, name), comparisons=occurring)
    for question in asked:
        if not question.compares:
            conditions = rows.text["condition"].take(rows.having("question", [question.name])).compact().values
            occurring = tuple(comparison_name(*pair) for pair in combinations(conditions, 2))
            found[question.name] = replace(question.measurable(), comparisons=occurring)
    return list(found.values())


def _measurable_in(table: Judgments, question: str) -> Measurable:
    """A question of a bare judgments table, which is graded if any of its judgments has a strength."""
    asked = table.text["question"].codes == (table.questions.index(question) if question in table.questions else -1)
    strengths = np.zeros(0) if table.strength is None else np.nan_to_num(table.strength[asked])
    return Measurable.of_pairs(question, int(np.ceil(strengths.max(initial=0))))


def _chosen(question: Question, ratings: Ratings, answer: str) -> Values:
    def counts(value: str) -> float:
        return np.nan if value in MISSING else float(answer in question.chosen(value))

    return Values.of(ratings, numbers_of(ratings.text["value"], counts))
