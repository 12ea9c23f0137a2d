"""The answers as numbers."""

from analysis.questions.numeric import as_given
from analysis.questions.results import Given, Heading, Report, Rows
from analysis.questions.scale import Scale
from analysis.ratings import Ratings
from analysis.stats.means import Values

REPORT = Report(Heading("ratings", "Ratings"), [])


def values(question: Scale, ratings: Ratings) -> Values:
    return as_given(ratings)


def statistics(given: Given[Scale]) -> Rows:
    return {}
