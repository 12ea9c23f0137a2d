"""Tags on passages of a response. The item is "A:12:40", in code points, and the value the tag.

Further tags on the same passage add ":2" to ":12".
"""

import re
from typing import TYPE_CHECKING, ClassVar, Literal

from analysis.errors import InputError
from analysis.questions.base import Item, Offsets, Option, Question, Widget
from analysis.questions.registry import register

if TYPE_CHECKING:
    from analysis.questions.results import TypeResults

PASSAGE = re.compile(r"(0|[1-9][0-9]{0,6}):([1-9][0-9]{0,6})(?::(?:[2-9]|1[0-2]))?")


@register
class Tag(Question):
    type: Literal["tag"] = "tag"
    key: str = "tag"
    text: str = "Tag a passage"
    target: Literal["response"] = "response"
    tags: list[str]
    required: bool = False

    kind: ClassVar[str] = "tag"
    has_parts: ClassVar[bool] = True
    in_specs: ClassVar[bool] = False

    def item_name(self, item: Item) -> str:
        return item.letters

    def options(self, item: Item) -> tuple[Option, ...]:
        return tuple(Option(tag, tag) for tag in self.tags)

    def passage(self, item: Item) -> Offsets:
        found = PASSAGE.fullmatch(item.part)
        if found is None:
            raise InputError("This study does not ask that question.")
        return Offsets(int(found[1]), int(found[2]))

    def widget(self, item: Item) -> Widget:
        return Widget("passages", f"{self.text} of {item.letters}", self.options(item), place="response")

    def instruction(self, several: bool) -> str:
        return ""

    def subject(self, item: Item) -> str:
        return f"Your tag on response {item.letters}"

    @classmethod
    def results(cls) -> "TypeResults":
        from analysis.questions.tag import results

        return results
