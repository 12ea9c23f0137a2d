"""Which of two responses is better. The item is "overall:AB", and the value a letter, "tie" or "abstain".

With five or seven levels, the letter is followed by the strength of the preference, from 1: "A2".
"""

from collections.abc import Mapping
from typing import ClassVar, Literal

from analysis.plan import Measurable
from analysis.questions.base import ABSTAIN, Cell, Item, Option, Question, Vote, Widget
from analysis.questions.registry import register

TIE = "tie"
STRENGTHS = {3: (), 5: ("slightly better", "much better"), 7: ("slightly better", "better", "much better")}
SIMULATED_TIE = 0.3  # a simulated rater calls a smaller lead a tie
SIMULATED_STEP = 0.9  # and goes one strength up for each further lead of this size


@register
class Preference(Question):
    type: Literal["preference"] = "preference"
    target: Literal["pair"] = "pair"
    levels: Literal[3, 5, 7] = 3

    kind: ClassVar[str] = "choice"
    compares: ClassVar[bool] = True

    def options(self, item: Item) -> tuple[Option, ...]:
        left, right = map(self._for, item.letters)
        return *reversed(left), Option(TIE, "Tie", "T"), *right, *self.ways_out

    def _for(self, letter: str) -> list[Option]:
        """The options that prefer this response, from the weakest."""
        graded = enumerate(STRENGTHS[self.levels], 1)
        return [Option(f"{letter}{strength}", f"{letter} is {words}") for strength, words in graded] or [
            Option(letter, f"Response {letter}", letter)
        ]

    def widget(self, item: Item) -> Widget:
        layout = {3: "", 5: "across", 7: "stacked"}[self.levels]
        return Widget("options", self.text, self.options(item), settings={"layout": layout})

    def cell(self, item: Item, several: bool) -> Cell:
        if self.levels > 3:
            graded = [option for option in self.options(item) if option not in self.ways_out]
            codes = [Option(each.value, "Tie" if each.value == TIE else each.value) for each in graded]
            hint = "\n".join("Tie" if each.value == TIE else f"{each.value} = {each.label}" for each in graded)
            return Cell(options=(*codes, *self.ways_out), entry="code", hint=hint)
        verb = f"Pick for {self.key}" if several else "Pick"
        options = (*(Option(letter, letter) for letter in item.letters), Option(TIE, "Tie"), *self.ways_out)
        return Cell(f"{verb}: {item.letters[0]} vs {item.letters[1]}", options, entry="pick")

    def subject(self, item: Item) -> str:
        return f"Your choice between {item.letters[0]} and {item.letters[1]} ({self.key})"

    def measurable(self) -> Measurable:
        return Measurable.of_pairs(self.name, len(STRENGTHS[self.levels]))

    def simulate(self, item: Item, impressions: Mapping[str, float]) -> str:
        lead = impressions[item.letters[0]] - impressions[item.letters[1]]
        if abs(lead) < SIMULATED_TIE:
            return TIE
        options = self._for(item.letters[0] if lead > 0 else item.letters[1])
        return options[min(int((abs(lead) - SIMULATED_TIE) / SIMULATED_STEP), len(options) - 1)].value

    def in_words(self, item: Item, value: str, behind: Mapping[str, str]) -> str:
        letter, strength = value[0], value[1:]
        if letter not in item.letters:
            return value
        return f"{behind[letter]} is {STRENGTHS[self.levels][int(strength) - 1]}" if strength else behind[letter]

    def pairs(self, item: Item) -> list[str]:
        return [item.letters]

    def votes(self, item: Item, value: str) -> list[Vote]:
        letter, strength = value[0], value[1:]
        if letter in item.letters:
            return [
                Vote(
                    item.letters, "left" if letter == item.letters[0] else "right", int(strength) if strength else None
                )
            ]
        if value == TIE:
            return [Vote(item.letters, TIE, 0 if self.levels > 3 else None)]
        return [Vote(item.letters, ABSTAIN)]
