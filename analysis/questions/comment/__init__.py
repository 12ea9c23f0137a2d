"""A rater's comment on a case. The item is empty, and the value the salted hash of the text."""

from typing import ClassVar, Literal

from analysis.errors import InputError
from analysis.questions.base import Cell, Item, Question, Widget
from analysis.questions.registry import register

MAX_LENGTH = 20_000


@register
class Comment(Question):
    type: Literal["comment"] = "comment"
    key: str = "comment"
    text: str = "Comment on this case"
    target: Literal["case"] = "case"
    required: bool = False

    kind: ClassVar[str] = "comment"
    erasable: ClassVar[bool] = True
    in_specs: ClassVar[bool] = False

    def item_name(self, item: Item) -> str:
        return ""

    def parse(self, item: Item, value: str) -> str:
        if len(value) > MAX_LENGTH:
            raise InputError(f"A comment may have at most {MAX_LENGTH:,} characters.")
        return value

    def widget(self, item: Item) -> Widget:
        return Widget("text", self.text, place="case", settings={"limit": MAX_LENGTH, "shortcut": "M"})

    def cell(self, item: Item, several: bool) -> Cell:
        return Cell("Comment", entry="words", hint="In your own words")

    def instruction(self, several: bool) -> str:
        return ""

    def subject(self, item: Item) -> str:
        return "Your comment"
