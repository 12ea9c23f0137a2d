"""A scale's means, differences, distribution and reliability."""

from analysis.questions.numeric import as_given, numeric_tables
from analysis.questions.ratings_report import RATINGS
from analysis.questions.results import Given, Rows
from analysis.questions.scale import Scale
from analysis.ratings import Ratings
from analysis.stats.means import Values
from analysis.stats.scales import points_of

REPORT = RATINGS


def values(question: Scale, ratings: Ratings) -> Values:
    return as_given(ratings)


def statistics(given: Given[Scale]) -> Rows:
    scale, answers = given.question, as_given(given.ratings)
    labels: dict[float, str] = dict(zip(scale.points, scale.labels, strict=True))
    labels = labels or dict.fromkeys(points_of(answers), "")  # A bare table's scale declares no points.
    return numeric_tables(given, answers, labels, ordinal=True)
