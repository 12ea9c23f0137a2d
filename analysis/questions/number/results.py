"""A number's means, differences, distribution and reliability."""

from analysis.questions.number import Number
from analysis.questions.numeric import as_given, numeric_tables
from analysis.questions.ratings_report import RATINGS
from analysis.questions.results import Given, Rows
from analysis.ratings import Ratings
from analysis.stats.means import Values
from analysis.stats.scales import points_of

REPORT = RATINGS


def values(question: Number, ratings: Ratings) -> Values:
    return as_given(ratings)


def statistics(given: Given[Number]) -> Rows:
    answers = as_given(given.ratings)
    return numeric_tables(given, answers, dict.fromkeys(points_of(answers), ""))
