"""The answers as numbers."""

from analysis.questions.number import Number
from analysis.questions.numeric import as_given
from analysis.questions.results import Given, Heading, Report, Rows
from analysis.ratings import Ratings
from analysis.stats.means import Values

REPORT = Report(Heading("ratings", "Ratings"), [])


def values(question: Number, ratings: Ratings) -> Values:
    return as_given(ratings)


def statistics(given: Given[Number]) -> Rows:
    return {}
