"""The closing question: how a response was produced. The item is its letter; the value describes a condition."""

from typing import TYPE_CHECKING, ClassVar, Literal

from analysis.questions.base import ABSTAIN, Item, Option, Question, Widget
from analysis.questions.registry import register

if TYPE_CHECKING:
    from analysis.questions.results import TypeResults


@register
class Guess(Question):
    type: Literal["guess"] = "guess"
    key: str = "guess"
    text: str = "How do you think each response was produced?"
    target: Literal["response"] = "response"
    conditions: dict[str, str]  # by their descriptions

    kind: ClassVar[str] = "guess"
    closing: ClassVar[bool] = True
    in_specs: ClassVar[bool] = False

    def item_name(self, item: Item) -> str:
        return item.letters

    def options(self, item: Item) -> tuple[Option, ...]:
        return *(Option(label, label) for label in self.conditions), Option(ABSTAIN, "I cannot tell")

    def widget(self, item: Item) -> Widget:
        text = f"How do you think response {item.letters} was produced?"
        return Widget("options", text, self.options(item), shuffled=True)

    def instruction(self, several: bool) -> str:
        return ""

    def subject(self, item: Item) -> str:
        return f"Your guess on response {item.letters}"

    @classmethod
    def results(cls) -> "TypeResults":
        from analysis.questions.guess import results

        return results
