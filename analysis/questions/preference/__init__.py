"""Which of two responses is better. The item is "overall:AB", and the value a letter, "tie" or "abstain"."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from analysis.questions.base import OUTSIDE_MY_EXPERTISE, Cell, Item, Option, Question, Vote
from analysis.questions.registry import register

TIE = "tie"
SIMULATED_TIE = 0.3  # a simulated rater calls a smaller lead a tie


@register
class Preference(Question):
    type: Literal["preference"] = "preference"
    target: Literal["pair"] = "pair"

    kind: ClassVar[str] = "choice"

    def options(self, item: Item) -> tuple[Option, ...]:
        left, right = (Option(letter, f"Response {letter}", letter) for letter in item.letters)
        return left, Option(TIE, "Tie", "T"), right, OUTSIDE_MY_EXPERTISE

    def cell(self, item: Item, several: bool) -> Cell:
        left, right = (Option(letter, letter) for letter in item.letters)
        verb = f"Pick for {self.key}" if several else "Pick"
        return Cell(f"{verb}: {left.label} vs {right.label}", (left, right, Option(TIE, "Tie"), OUTSIDE_MY_EXPERTISE))

    def subject(self, item: Item) -> str:
        return f"Your choice between {item.letters[0]} and {item.letters[1]} ({self.key})"

    def simulate(self, item: Item, impressions: Mapping[str, float]) -> str:
        left, right = item.letters[0], item.letters[1]
        if abs(impressions[left] - impressions[right]) < SIMULATED_TIE:
            return TIE
        return left if impressions[left] > impressions[right] else right

    def in_words(self, item: Item, value: str, behind: Mapping[str, str]) -> str:
        return behind.get(value, value)

    def pairs(self, item: Item) -> list[str]:
        return [item.letters]

    def votes(self, item: Item, value: str) -> list[Vote]:
        sides = dict(zip(item.letters, ("left", "right"), strict=True))
        return [Vote(item.letters, sides.get(value, value))]
