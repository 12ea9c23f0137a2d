"""What the types whose answers can be averaged have in common. Each function takes the rows of one question."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from analysis.questions.results import Given, Rows
from analysis.ratings.table import MISSING, Ratings
from analysis.stats.means import Values, numbers_of
from analysis.stats.scale_reliability import numeric_inter_rater, numeric_reliability
from analysis.stats.scales import difference_rows, distribution_rows, mean_rows


def as_given(ratings: Ratings) -> Values:
    numbers = numbers_of(ratings.text["value"], lambda value: math.nan if value in MISSING else float(value))
    return Values.of(ratings, numbers)


def ones_where(ratings: Ratings, answers: Sequence[str]) -> Values:
    """1 for one of these answers, and 0 for another."""
    return Values.of(ratings, np.where(ratings.having("value", MISSING), np.nan, ratings.having("value", answers)))


def numeric_tables(given: Given, values: Values, labels: Mapping[float, str], *, ordinal: bool = False) -> Rows:
    """`labels` has every point that an answer may be, in rising order."""
    measured = given.question.measurable()
    return given.named(
        scales=mean_rows(values, given.ratings, measured),
        differences=difference_rows(values, measured),
        distributions=distribution_rows(values, labels),
        scale_reliability=numeric_reliability(values, list(labels) if ordinal else [], ordinal),
        scale_inter_rater=numeric_inter_rater(values),
    )
