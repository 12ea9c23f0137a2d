"""What each kind of answer says, in terms of conditions in place of letters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from analysis.bundle.answers import Answers
from analysis.judgments.table import Coded
from analysis.layouts import LETTERS


class Choice(NamedTuple):
    showing: int
    case: str
    rater: int
    question: str
    left: str
    right: str
    outcome: str  # the preferred condition, `tie` or `abstain`


class Passage(NamedTuple):
    case: str
    rater: int
    condition: str
    start: int
    end: int
    tag: str


class Rating(NamedTuple):
    """An answer about one response."""

    case: str
    rater: int
    condition: str
    value: str


@dataclass(frozen=True)
class Choices:
    """Preferences, as columns beside those of `answers`."""

    answers: Answers
    question: Coded
    left_letter: Coded
    right_letter: Coded
    left: Coded
    right: Coded
    choice: Coded  # left, right, tie or abstain

    def __iter__(self) -> Iterator[Choice]:
        """For a few rows only, such as one case's."""
        answers = self.answers
        for row, showing in enumerate(answers.showing.tolist()):
            case, rater = answers.showings.case.at(showing), int(answers.showings.rater[showing])
            left, right, choice = self.left.at(row), self.right.at(row), self.choice.at(row)
            outcome = {"left": left, "right": right}.get(choice, choice)
            yield Choice(showing, case, rater, self.question.at(row), left, right, outcome)


def choices(answers: Answers) -> Choices:
    """An item is named like "overall:AB", and its value is one of those letters, `tie` or `abstain`."""
    given = answers.of_kind("choice")
    left = given.item_numbers(lambda name: LETTERS.index(name[-2]))
    right = given.item_numbers(lambda name: LETTERS.index(name[-1]))
    codes, values = given.value.compact()
    places = {letter: place for place, letter in enumerate(LETTERS)}
    picked = np.array([places.get(value, -1) for value in values], np.int32)[codes]
    sides = np.select([picked == left, picked == right], [len(values), len(values) + 1], codes)
    return Choices(
        answers=given,
        question=given.item_texts(lambda name: name.partition(":")[0]),
        left_letter=Coded(left, list(LETTERS)),
        right_letter=Coded(right, list(LETTERS)),
        left=given.behind(left),
        right=given.behind(right),
        choice=Coded(sides, [*values, "left", "right"]),
    )


def comments(answers: Answers, openings: Mapping[str, str]) -> Coded:
    """A row for each showing. It is empty where there is no comment, or it was erased."""
    given = answers.of_kind("comment")
    codes = np.zeros(len(answers.showings), np.int32)
    codes[given.showing] = np.arange(1, len(given) + 1)
    return Coded(codes, ["", *(openings.get(salted, "") for salted in given.value.texts())])


def passages(answers: Answers) -> list[Passage]:
    """An item is named like "A:12:40". A fourth part numbers further tags on the same passage."""
    given = answers.of_kind("tag")
    conditions = given.behind(given.item_numbers(lambda name: LETTERS.index(name[0])))
    starts = given.item_numbers(lambda name: int(name.split(":")[1])).tolist()
    ends = given.item_numbers(lambda name: int(name.split(":")[2])).tolist()
    columns = (given.case.texts(), given.rater.tolist(), conditions.texts(), starts, ends, given.value.texts())
    return list(dict.fromkeys(map(Passage, *columns)))


def ratings(answers: Answers, kind: str, *, abstentions: bool = False) -> Iterator[Rating]:
    """The safety ratings or the guesses. An item is named by its letter."""
    given = answers.of_kind(kind)
    conditions = given.behind(given.item_numbers(LETTERS.index))
    found = map(Rating, given.case.texts(), given.rater.tolist(), conditions.texts(), given.value.texts())
    return (rating for rating in found if abstentions or rating.value != "abstain")
