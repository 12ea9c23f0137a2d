"""What a case asks. The page, validation, progress, workbooks, simulated raters and the counts all ask here."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import groupby
from typing import NamedTuple

from analysis.errors import InputError
from analysis.layouts import LETTERS, letter_pairs
from analysis.questions import Item, Question
from analysis.spec.design import Spec

Values = Mapping[tuple[str, str], str]  # a case's answers, by (kind, item)


class ShownCase(NamedTuple):
    """A case as one rater is shown it."""

    conditions: Sequence[str]  # in letter order
    criteria: int = 0  # the lines of its rubric
    pairs: Sequence[Sequence[str]] = ()  # of conditions, where the case does not have them all

    @property
    def letter_pairs(self) -> tuple[str, ...]:
        if not self.pairs:
            return tuple(letter_pairs(len(self.conditions)))
        letter = dict(zip(self.conditions, LETTERS, strict=False))
        return tuple(sorted("".join(sorted(letter[condition] for condition in pair)) for pair in self.pairs))


class Items:
    """Those of one case, in the order of the spec's questions."""

    def __init__(self, listed: Sequence[Item]) -> None:
        self.listed = listed

    def __iter__(self) -> Iterator[Item]:
        return iter(self.listed)

    @cached_property
    def rating(self) -> list[Item]:
        return [item for item in self if not item.question.closing]

    @cached_property
    def closing(self) -> list[Item]:
        return [item for item in self if item.question.closing]

    @cached_property
    def required(self) -> list[tuple[str, str]]:
        """Before any answer has opened a branch."""
        return self.required_after({})

    def required_after(self, answers: Values) -> list[tuple[str, str]]:
        """The (kind, item) of every answer that completes the case, given those so far."""
        return [item.key for item in self.rating if item.question.required and self.applies(item, answers)]

    def applies(self, item: Item, answers: Values, unknown: Container[tuple[str, str]] = ()) -> bool:
        """False while the item's branch hides it. An answer in `unknown` hides nothing."""
        branch, opener = item.question.show_if, self.opener(item)
        if branch is None or opener is None or opener.key in unknown:
            return True
        chosen = opener.question.chosen(answers.get(opener.key, ""))
        return not set(branch.answers).isdisjoint(chosen) and self.applies(opener, answers, unknown)

    def opener(self, item: Item) -> Item | None:
        """The earlier item whose answer decides whether this one is shown."""
        if item.question.show_if is None:
            return None
        key = item.question.show_if.question
        subjects = ((item.letters, item.criterion), (item.letters, None), ("", None))
        return next(self._by_subject[key, *subject] for subject in subjects if (key, *subject) in self._by_subject)

    @cached_property
    def _by_subject(self) -> dict[tuple[str, str, int | None], Item]:
        return {(item.question.name, item.letters, item.criterion): item for item in self}

    @cached_property
    def _by_key(self) -> dict[tuple[str, str], Item]:
        return {item.key: item for item in self}

    def whole(self, item: Item) -> Item:
        """The item of which this one is a part."""
        return self._by_key[item.question.kind, item.question.item_name(item)]

    def find(self, kind: str, name: str) -> Item:
        """The item that an answer is stored under."""
        item = self._by_key.get((kind, name))
        if item and not (item.question.has_parts and item.question.only_parts):
            return item
        pieces = name.split(":", 8)
        for count in range(1, len(pieces)):
            whole = self._by_key.get((kind, ":".join(pieces[:count])))
            part = ":".join(pieces[count:])
            if whole and whole.question.has_parts and part:
                return replace(whole, part=part)
        raise InputError("This study does not ask that question.")


def items(spec: Spec, case: ShownCase) -> Items:
    return _items(_Identity(spec), len(case.conditions), case.criteria, case.letter_pairs)


class _Identity:
    """A spec holds lists, and so cannot be a cache's key itself."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    def __hash__(self) -> int:
        return id(self.spec)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.spec is self.spec


@lru_cache(maxsize=1024)
def _items(known: _Identity, responses: int, criteria: int, pairs: Sequence[str]) -> Items:
    """Neighbouring questions of one type and target go through their subjects together: AB for each, and then AC."""
    listed = []
    for _, neighbours in groupby(known.spec.asked, lambda question: (question.type, question.target)):
        by_question = [_about_each_subject(question, responses, criteria, pairs) for question in neighbours]
        listed += [item for about_one in zip(*by_question, strict=True) for item in about_one]
    return Items(listed)


def _about_each_subject(question: Question, responses: int, criteria: int, pairs: Sequence[str]) -> list[Item]:
    letters = LETTERS[:responses]
    match question.target:
        case "case":
            return [Item(question, letters if question.compares else "")]
        case "response":
            return [Item(question, letter) for letter in letters]
        case "pair":
            return [Item(question, pair) for pair in pairs]
        case "criterion":
            return [Item(question, letter, line) for letter in letters for line in range(1, criteria + 1)]
