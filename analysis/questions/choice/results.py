"""The answers as numbers."""

from analysis.questions.choice import MET, Choice
from analysis.questions.numeric import rubric_scores
from analysis.questions.results import Given, Heading, Report, Rows
from analysis.ratings import Ratings
from analysis.stats.means import Values

REPORT = Report(Heading("ratings", "Ratings"), [])


def values(question: Choice, ratings: Ratings) -> Values | None:
    return rubric_scores(ratings, MET) if question.is_rubric else None


def statistics(given: Given[Choice]) -> Rows:
    return {}
