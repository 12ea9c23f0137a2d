"""Free text. Like a comment, it is stored as a salted hash and can be erased."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from analysis.errors import InputError
from analysis.questions.base import Cell, Item, Option, Question, Widget
from analysis.questions.comment import MAX_LENGTH
from analysis.questions.registry import register


@register
class FreeText(Question):
    type: Literal["text"] = "text"
    target: Literal["response", "case"] = "response"
    required: bool = False

    kind: ClassVar[str] = "text"
    erasable: ClassVar[bool] = True

    def options(self, item: Item) -> tuple[Option, ...]:
        return self.ways_out if self.required else ()

    def parse(self, item: Item, value: str) -> str:
        if len(value) > MAX_LENGTH:
            raise InputError(f"An answer may have at most {MAX_LENGTH:,} characters.")
        return value

    def widget(self, item: Item) -> Widget:
        return Widget("writing", self.text, self.options(item), settings={"limit": MAX_LENGTH})

    def cell(self, item: Item, several: bool) -> Cell:
        return Cell(options=self.options(item), entry="words", hint="In your own words")

    def simulate(self, item: Item, impressions: Mapping[str, float]) -> str:
        return "A simulated answer." if self.required else ""
