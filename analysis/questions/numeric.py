"""The ways in which a type's answers become numbers. Each takes the rows of one question."""

import math

import numpy as np

from analysis.questions.base import ABSTAIN, NOT_APPLICABLE
from analysis.ratings import Ratings
from analysis.stats.means import Values, numbers_of

MISSING = (ABSTAIN, NOT_APPLICABLE.value)


def as_given(ratings: Ratings) -> Values:
    numbers = numbers_of(ratings.text["value"], lambda value: math.nan if value in MISSING else float(value))
    return Values.of(ratings, numbers)


def ones_where(ratings: Ratings, answers: list[str]) -> Values:
    """1 for one of these answers, and 0 for another."""
    return Values.of(ratings, np.where(ratings.having("value", MISSING), np.nan, ratings.having("value", answers)))


def rubric_scores(ratings: Ratings, met: str) -> Values:
    """A rater's score for a response: the points of the criteria met, over the sum of the positive points.

    A criterion that they did not grade leaves both sums, and without positive points there is no score.
    """
    points = np.nan_to_num(ratings.numbers.get("points", np.ones(len(ratings))), nan=1)
    points = np.where(ratings.having("value", MISSING), np.nan, points)
    earned = Values.of(ratings, points * ratings.having("value", [met])).totals()
    possible = Values.of(ratings, np.maximum(points, 0)).totals().numbers
    scored = earned[possible > 0]
    return Values(
        scored.case, scored.rater, scored.condition, scored.criterion, scored.numbers / possible[possible > 0]
    )
