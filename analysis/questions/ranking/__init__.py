"""All of a case's responses in order. The value lists their letters from the best, with ties: "B>A=C"."""

import re
from collections.abc import Mapping
from itertools import combinations
from typing import ClassVar, Literal

from analysis.errors import InputError
from analysis.plan import Measurable
from analysis.questions.base import ABSTAIN, Cell, Item, Option, Question, Vote, Widget
from analysis.questions.preference import SIMULATED_TIE, TIE
from analysis.questions.registry import register

ORDER = re.compile(r"[A-Z](?:[>=][A-Z])+")


@register
class Ranking(Question):
    type: Literal["ranking"] = "ranking"
    target: Literal["case"] = "case"

    kind: ClassVar[str] = "ranking"
    compares: ClassVar[bool] = True

    def item_name(self, item: Item) -> str:
        return self.key

    def options(self, item: Item) -> tuple[Option, ...]:
        return self.ways_out

    def parse(self, item: Item, value: str) -> str:
        if value in [option.value for option in self.ways_out]:
            return value
        order = "".join(value.upper().split())
        if not ORDER.fullmatch(order) or "".join(sorted(order[::2])) != item.letters:
            example = ">".join(item.letters[:-1]) + f"={item.letters[-1]}"
            raise InputError(f"{value[:40]!r} is not a ranking. Name each response once, the best first: {example}.")
        return ">".join("=".join(sorted(level.split("="))) for level in order.split(">"))

    def widget(self, item: Item) -> Widget:
        example = ">".join(item.letters[:-1]) + f"={item.letters[-1]}"
        return Widget("ranking", self.text, self.options(item), settings={"example": example})

    def cell(self, item: Item, several: bool) -> Cell:
        example = ">".join(reversed(item.letters))
        hint = f"Type the letters, best first, such as {example}. Put = between equals."
        return Cell(options=self.options(item), entry="order", hint=hint)

    def subject(self, item: Item) -> str:
        return f"Your ranking ({self.key})"

    def measurable(self) -> Measurable:
        return Measurable.of_pairs(self.name)

    def simulate(self, item: Item, impressions: Mapping[str, float]) -> str:
        best_first = sorted(item.letters, key=lambda letter: -impressions[letter])
        order = best_first[0]
        for letter in best_first[1:]:
            order += ("=" if impressions[order[-1]] - impressions[letter] < SIMULATED_TIE else ">") + letter
        return order

    def in_words(self, item: Item, value: str, behind: Mapping[str, str]) -> str:
        """Tied conditions are sorted, so that two raters who agree read alike whatever their letters were."""
        if not ORDER.fullmatch(value):
            return value
        return " > ".join(" = ".join(sorted(behind[letter] for letter in level[::2])) for level in value.split(">"))

    def pairs(self, item: Item) -> list[str]:
        return [left + right for left, right in combinations(item.letters, 2)]

    def votes(self, item: Item, value: str) -> list[Vote]:
        if not ORDER.fullmatch(value):
            return [Vote(pair, ABSTAIN) for pair in self.pairs(item)]
        place = {letter: rank for rank, level in enumerate(value.split(">")) for letter in level[::2]}
        leads = ((pair, place[pair[1]] - place[pair[0]]) for pair in self.pairs(item))
        return [Vote(pair, "left" if lead > 0 else "right" if lead < 0 else TIE) for pair, lead in leads]
