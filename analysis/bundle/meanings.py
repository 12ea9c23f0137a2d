"""What the answers say, in terms of conditions in place of letters. Each question's type is asked for that."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.bundle.answers import Answers, current_answers, openings
from analysis.bundle.records import Records
from analysis.errors import InputError
from analysis.judgments.table import Coded, coded
from analysis.layouts import LETTERS
from analysis.questions import Item, Question
from analysis.questions.base import Vote
from analysis.spec import Items, ShownCase, Spec, items, parse_spec

NO_RESPONSE = -1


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
    source: int = 0  # 0 is the response. The case's sources count from 1
    question: str = ""
    note: str = ""


class Said(NamedTuple):
    """One answer, for a person to read."""

    case: str
    rater: int
    item: Item
    conditions: tuple[str, ...]  # whose responses it is about
    words: str


@dataclass(frozen=True)
class Choices:
    """Preferences between pairs, as columns beside those of `answers`. One answer may decide several pairs."""

    answers: Answers
    question: Coded
    left_letter: Coded
    right_letter: Coded
    left: Coded
    right: Coded
    choice: Coded  # left, right, tie or abstain
    strength: NDArray[np.float64]  # NaN unless the preference is graded

    def __iter__(self) -> Iterator[Choice]:
        """For a few rows only, such as one case's."""
        answers = self.answers
        for row, showing in enumerate(answers.showing.tolist()):
            case, rater = answers.showings.case.at(showing), int(answers.showings.rater[showing])
            left, right, choice = self.left.at(row), self.right.at(row), self.choice.at(row)
            outcome = {"left": left, "right": right}.get(choice, choice)
            yield Choice(showing, case, rater, self.question.at(row), left, right, outcome)


@dataclass(frozen=True)
class Meanings:
    """A study has few distinct items and values, however many answers. So a type is asked once about each."""

    answers: Answers
    spec: Spec
    items: list[Item]  # beside those of `answers`
    openings: Mapping[str, str]  # the texts that have not been erased, by their salted hashes

    @classmethod
    def of(cls, answers: Answers, spec: Spec, criteria: int, openings: Mapping[str, str]) -> "Meanings":
        """`criteria` is the length of the longest rubric. An answer that the spec does not ask for is refused."""
        asked, found = items(spec, ShownCase(spec.condition_names, criteria)), []
        for kind, name in answers.items:
            try:
                found.append(asked.find(kind, name))
            except InputError:
                raise InputError(f"The study did not ask for the {kind!r:.20} answer to {name!r:.80}.") from None
        meanings = cls(answers, spec, found, openings)
        return meanings[~meanings._hidden(asked)] if any(item.question.show_if for item in found) else meanings

    def _hidden(self, asked: Items) -> NDArray[np.bool_]:
        """An answer stays stored when a change to an earlier one hides its question, but it no longer counts."""
        answers = self.answers
        order = np.argsort(answers.item, kind="stable")
        rows_of = np.split(order, np.cumsum(np.bincount(answers.item, minlength=len(self.items)))[:-1])
        nothing = np.zeros(0, dtype=np.intp)
        rows_by_key = {item.key: rows for item, rows in zip(self.items, rows_of, strict=True)}

        @cache
        def shown_in(item: Item) -> NDArray[np.bool_]:
            """For each showing."""
            branch, opener = item.question.show_if, asked.opener(item)
            shown = np.full(len(answers.showings), branch is None)
            if branch and opener:
                given = answers[rows_by_key.get(opener.key, nothing)]
                codes, values = given.value.compact()
                opens = np.array([not set(branch.answers).isdisjoint(opener.question.chosen(v)) for v in values], bool)
                shown[given.showing[opens[codes]]] = True
                shown &= shown_in(opener)
            return shown

        hidden = np.zeros(len(answers), dtype=bool)
        for item, rows in zip(self.items, rows_of, strict=True):
            if item.question.show_if:
                hidden[rows] = ~shown_in(asked.whole(item))[answers.showing[rows]]
        return hidden

    @classmethod
    def of_study(cls, records: Records) -> "Meanings":
        """The answers that are analysed, with those to hidden repeats."""
        spec = parse_spec(records.manifest["spec"], "The sealed spec")
        criteria = max((len(case["rubric"]) for case in records.cases), default=0)
        return cls.of(current_answers(records), spec, criteria, openings(records))

    def first_showings(self) -> "Meanings":
        return self[~self.answers.repeat]

    def __getitem__(self, rows: NDArray) -> "Meanings":
        return replace(self, answers=self.answers[rows])

    def where(self, wanted: list[bool]) -> "Meanings":
        """`wanted` has an entry for each item."""
        return self[np.array(wanted, dtype=bool)[self.answers.item]]

    @cached_property
    def _distinct(self) -> tuple[list[tuple[Item, str]], NDArray[np.intp]]:
        """Each item with each of its values, and every row's place among those."""
        codes, values = self.answers.value
        pairs, places = np.unique(self.answers.item.astype(np.int64) * len(values) + codes, return_inverse=True)
        found = [(self.items[pair // len(values)], values[pair % len(values)]) for pair in pairs.tolist()]
        return [(item, self._opened(item, value)) for item, value in found], places

    def _opened(self, item: Item, value: str) -> str:
        return self.openings.get(value, "") if item.question.erasable else item.question.parse(item, value)

    def choices(self) -> Choices:
        about_pairs = self.where([bool(item.question.pairs(item)) for item in self.items])
        distinct, places = about_pairs._distinct
        votes = [[(item.question, vote) for vote in item.question.votes(item, value)] for item, value in distinct]
        counts = np.array([len(each) for each in votes], dtype=np.intp)
        rows = np.repeat(np.arange(len(places)), counts[places])
        # Each row's vote is its answer's first, plus how many rows of that answer came before it.
        vote = (np.cumsum(counts) - counts)[places][rows] + np.arange(len(rows)) - np.searchsorted(rows, rows)
        return _choices(about_pairs.answers[rows], [each for listed in votes for each in listed], vote)

    def singles(self) -> "Meanings":
        """The answers about one response or about the case, without those that have been erased."""
        found = self.where([len(item.letters) <= 1 for item in self.items])
        return found[found.values().filled()]

    def values(self) -> Coded:
        distinct, places = self._distinct
        return coded(value for _, value in distinct).take(places)

    def by_item(self, texts: list[str]) -> Coded:
        """A column from one text for each item."""
        return coded(texts).take(self.answers.item)

    def conditions(self) -> Coded:
        """Of answers about one response at most. It is empty for one about the case."""
        places = [LETTERS.index(item.letters[0]) if item.letters else NO_RESPONSE for item in self.items]
        place = np.array(places, np.int32)[self.answers.item]
        codes, names = self.answers.behind(place)
        return Coded(np.where(place == NO_RESPONSE, len(names), codes).astype(np.int32), [*names, ""])

    def by_showing(self, question: Question) -> Coded:
        """The answer to a question about the whole case, with a row for each showing, which may be empty."""
        given = self.where([item.question.name == question.name for item in self.items])
        codes = np.zeros(len(self.answers.showings), np.int32)
        codes[given.answers.showing] = np.arange(1, len(given.answers) + 1)
        return Coded(codes, ["", *given.values().texts()])

    def said(self) -> Iterator[Said]:
        """For a few rows only."""
        shown, values = self.answers.showings, self.values().texts()
        for showing, place, value in zip(self.answers.showing.tolist(), self.answers.item, values, strict=True):
            item, in_order = self.items[place], shown.conditions.take(showing).texts()
            behind = dict(zip(LETTERS, in_order, strict=False))
            if value:
                about, words = tuple(map(behind.__getitem__, item.letters)), item.question.in_words(item, value, behind)
                yield Said(shown.case.at(showing), int(shown.rater[showing]), item, about, words)

    def passages(self) -> list[Passage]:
        """The same tag on the same passage is listed once."""
        found, said = [], list(self.where([item.question.passage(item) is not None for item in self.items]).said())
        notes = {(each.case, each.rater, each.item.name): each.words for each in said if each.item.question.annotates}
        for case, rater, item, (condition,), words in said:
            if (offsets := item.question.passage(item)) and not item.question.annotates:
                (start, end, source), note = offsets, notes.get((case, rater, item.name), "")
                found.append(Passage(case, rater, condition, start, end, words, source, item.question.name, note))
        return list(dict.fromkeys(found))


def _choices(answers: Answers, votes: list[tuple[Question, Vote]], rows: NDArray) -> Choices:
    left = np.array([LETTERS.index(vote.pair[0]) for _, vote in votes], np.int32)[rows]
    right = np.array([LETTERS.index(vote.pair[1]) for _, vote in votes], np.int32)[rows]
    return Choices(
        answers=answers,
        question=coded(question.key for question, _ in votes).take(rows),
        left_letter=Coded(left, list(LETTERS)),
        right_letter=Coded(right, list(LETTERS)),
        left=answers.behind(left),
        right=answers.behind(right),
        choice=coded(vote.choice for _, vote in votes).take(rows),
        strength=np.array([vote.strength for _, vote in votes], dtype=float)[rows],
    )
