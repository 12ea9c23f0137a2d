"""A span question's rows of the ratings table, gathered by rater and response."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from analysis.errors import InputError
from analysis.questions.base import Offsets
from analysis.questions.span import Span
from analysis.questions.span.marks import CHECKED, ERROR, OMISSION, Verdict, offsets_of
from analysis.ratings import Ratings
from analysis.stats.means import Values

SENTENCES = re.compile(r"([0-9]{1,6}) (?:to|and) ([0-9]{1,6})")


class Mark(NamedTuple):
    offsets: Offsets
    verdict: Verdict
    major: bool
    sentences: range


@dataclass
class Reading:
    """One rater's check of one response. Both fields have an entry for errors and one for omissions."""

    sentences: dict[str, int] | None  # how many there were to mark, if the table says
    marks: dict[str, list[Mark]] = field(default_factory=lambda: {ERROR: [], OMISSION: []})

    def covers(self, kind: str) -> bool:
        """A case without a source can have no omissions, which is not the same as having none."""
        return kind == ERROR or self.sentences is None or self.sentences[OMISSION] > 0


@dataclass(frozen=True)
class Readings:
    """Marks on a response that its rater never declared checked are left out: there may have been more to come."""

    checks: Ratings  # a row beside each reading
    listed: list[Reading]
    unfinished: set[tuple[str, str, str]]  # the case, condition and rater of those left out

    @classmethod
    def of(cls, question: Span, ratings: Ratings) -> "Readings":
        whole = ~ratings.text["part"].filled()
        checks = ratings[whole & ratings.having("value", [CHECKED])]
        listed = [Reading(_counts(cell)) for cell in _cells(checks, "sentences")]
        by_subject = dict(zip(_subjects(checks), listed, strict=True))
        marked, unfinished = ratings[~whole], set()
        columns = (_cells(marked, name) for name in ("part", "value", "sentences", "major"))
        for subject, part, value, sentences, major in zip(_subjects(marked), *columns, strict=True):
            if subject not in by_subject:
                unfinished.add(subject)
                continue
            offsets, verdict = offsets_of(part), Verdict.of(value)
            is_major = major.casefold() == "yes" if major else verdict.severity in question.major
            first, last = _two_numbers(sentences) if sentences else (1, 0)
            mark = Mark(offsets, verdict, is_major, range(first, last + 1))
            by_subject[subject].marks[OMISSION if offsets.source else ERROR].append(mark)
        return cls(checks, listed, unfinished - set(_subjects(ratings[whole])))

    def covering(self, kind: str) -> "Readings":
        covered = np.array([reading.covers(kind) for reading in self.listed], dtype=bool)
        return Readings(self.checks[covered], [self.listed[row] for row in np.flatnonzero(covered)], self.unfinished)

    def values(self, numbers: list[int]) -> Values:
        """From a number for each reading."""
        return Values.of(self.checks, np.array(numbers, dtype=float))


def _cells(ratings: Ratings, column: str) -> list[str]:
    return ratings.text[column].texts() if column in ratings.text else [""] * len(ratings)


def _subjects(ratings: Ratings) -> list[tuple[str, str, str]]:
    return list(zip(_cells(ratings, "case"), _cells(ratings, "condition"), _cells(ratings, "rater"), strict=True))


def _counts(cell: str) -> dict[str, int] | None:
    return dict(zip((ERROR, OMISSION), _two_numbers(cell), strict=True)) if cell else None


def _two_numbers(cell: str) -> tuple[int, int]:
    found = SENTENCES.fullmatch(cell)
    if found is None:
        raise InputError(f"The column 'sentences' holds {cell[:30]!r}. Write it like '2 to 3' or '4 and 31'.")
    return int(found[1]), int(found[2])
