"""What a type's `results` module provides: a function `statistics(given)`, and a `REPORT` of what that returns.

A type whose answers can be averaged also has `values(question, ratings)`, which gives its rows as `Values`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from analysis.questions.base import Question
from analysis.questions.registry import TYPES
from analysis.ratings import Ratings
from analysis.report.document import Figure, Table
from analysis.stats.means import Values

Rows = dict[str, list[dict[str, Any]]]  # by their key in results.json
Asked = TypeVar("Asked", bound=Question)


class Heading(NamedTuple):
    """A section of the report. Types that name the same one share it."""

    key: str
    title: str


CONDUCT = Heading("conduct", "Safety and blinding")


@dataclass(frozen=True)
class Given(Generic[Asked]):
    question: Asked
    ratings: Ratings  # the answers to this question, less those excluded before unsealing
    conditions: Sequence[str]

    def named(self, **tables: list[dict[str, Any]]) -> Rows:
        """For tables that several questions share: each row begins with its question."""
        return {key: [{"question": self.question.name} | row for row in rows] for key, rows in tables.items()}


@dataclass(frozen=True)
class Report:
    section: Heading
    tables: Sequence[Table]  # without rows. Each is filled from the results of the same key
    figures: Callable[[Rows], list[Figure]] = lambda results: []
    rows: Callable[[Rows], Rows] = lambda results: results  # where the tables are not simply the results' own


class TypeResults(Protocol):
    REPORT: Report

    def statistics(self, given: Given) -> Rows: ...


def statistics_by_type(questions: Sequence[Question], ratings: Ratings, conditions: Sequence[str]) -> Rows:
    """Questions that give the same table add their rows to it."""
    found: Rows = defaultdict(list)
    included = ratings.included()
    for question in questions:
        if results := question.results():
            given = Given(question, included.to(question.name), conditions)
            for key, rows in results.statistics(given).items():
                found[key] += rows
    return dict(found)


def rated(questions: Sequence[Question]) -> list[Question]:
    """The spec's own questions that are about one response or the case."""
    return [question for question in questions if question.in_specs and not question.compares]


def always_asked(questions: Sequence[Question]) -> list[Question]:
    """Those of `rated` that every finished case has an answer to, so that what is missing can be counted."""
    return [question for question in rated(questions) if question.required and not question.show_if]


def values_of(question: Question, ratings: Ratings) -> Values | None:
    """Its answers among `ratings` as numbers, or None for a question whose answers cannot be averaged."""
    values = getattr(question.results(), "values", None)
    return values(question, ratings.to(question.name)) if values else None


def reports() -> Iterator[Report]:
    """Each once, though several types may share one."""
    found = (results.REPORT for each in TYPES.values() if (results := each.results()))
    return iter({id(report): report for report in found}.values())
