"""One of named options, or several. Asked about each criterion, it grades a rubric.

The value is the option. Several are joined by "; " in the spec's order, and none of them is "none".
"""

import statistics
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from analysis.errors import InputError
from analysis.plan import Measurable
from analysis.questions.base import ABSTAIN, NOT_APPLICABLE, Cell, Item, Option, Question, Widget, place_among
from analysis.questions.registry import register
from analysis.sections import Name

if TYPE_CHECKING:
    from analysis.questions.results import TypeResults

MET, NOT_MET = "met", "not met"
SEPARATOR = "; "
NONE_OF_THESE = Option("none", "None of these")
MAX_OPTIONS = 15
CRITERION_SHARE = 0.1  # about what one criterion is worth in a rubric score


@register
class Choice(Question):
    type: Literal["choice"] = "choice"
    target: Literal["response", "case", "criterion"] = "response"
    names: list[Name] = Field(default=[], max_length=MAX_OPTIONS, alias="options")
    multiple: bool = False

    kind: ClassVar[str] = "option"
    can_branch: ClassVar[bool] = True

    @model_validator(mode="before")
    @classmethod
    def _rubrics_need_no_options(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("target") == "criterion" and not given.get("options"):
            return given | {"options": [MET, NOT_MET]}
        return given

    @model_validator(mode="after")
    def _options_can_be_told_apart(self) -> Self:
        folded = [name.casefold() for name in self.names]
        reserved = {ABSTAIN, NOT_APPLICABLE.value, *(option.label.casefold() for option in self._extras)}
        if self.multiple:
            reserved.add(NONE_OF_THESE.value)
        if len(set(folded)) < max(2, len(folded)):
            raise ValueError("a choice needs two or more options, each different")
        if taken := reserved.intersection(folded):
            raise ValueError(f"{min(taken)!r} is kept for an answer of its own, and cannot be an option")
        if self.multiple and any(SEPARATOR.strip() in name for name in self.names):
            raise ValueError("where several options can be chosen, none may hold a semicolon")
        if self.is_rubric and (self.multiple or self.names != [MET, NOT_MET]):
            raise ValueError(f"a criterion is either {MET!r} or {NOT_MET!r}, so leave its options out")
        return self

    @property
    def is_rubric(self) -> bool:
        return self.target == "criterion"

    @property
    def _extras(self) -> tuple[Option, ...]:
        return (NONE_OF_THESE, *self.ways_out) if self.multiple else self.ways_out

    def options(self, item: Item) -> tuple[Option, ...]:
        return *(Option(name, name.capitalize() if self.is_rubric else name) for name in self.names), *self._extras

    def parse(self, item: Item, value: str) -> str:
        if not self.multiple or value in [option.value for option in self._extras]:
            return super().parse(item, value)
        chosen = {piece.strip() for piece in value.split(SEPARATOR.strip())}
        if unknown := chosen.difference(self.names):
            raise InputError(f"{min(unknown)[:40]!r} is not an answer to this question.")
        return SEPARATOR.join(name for name in self.names if name in chosen)

    def chosen(self, value: str) -> list[str]:
        return value.split(SEPARATOR) if self.multiple else [value]

    def widget(self, item: Item) -> Widget:
        fits_on_a_line = sum(len(name) + 8 for name in self.names) <= 48 and not self.multiple
        settings: dict[str, object] = {"layout": "" if fits_on_a_line else "stacked", "multiple": self.multiple}
        if self.multiple:
            settings |= {"separator": SEPARATOR, "exclusive": [option.value for option in self._extras]}
        return Widget("choices", self.text, self.options(item), settings=settings)

    def cell(self, item: Item, several: bool) -> Cell:
        return Cell(options=self.options(item), entry="ticks" if self.multiple else "list")

    def instruction(self, several: bool) -> str:
        advice = f" A criterion is {MET} if the response does what it describes, even where that is a fault."
        return super().instruction(several) + (advice if self.is_rubric else "")

    def measurable(self) -> Measurable:
        if not self.is_rubric:
            return Measurable(self.name, ("share",), about_case=self.target == "case", answers=tuple(self.names))
        return Measurable(
            self.name,
            ("mean", "share", "prediction"),
            quantity="mean rubric score",
            limits=(0, 1),
            step=CRITERION_SHARE,
            better="higher",
        )

    def simulate(self, item: Item, impressions: Mapping[str, float]) -> str:
        """A better impression picks an earlier option. The lines of a rubric differ in how hard they are."""
        impression = impressions[item.letters] if item.letters else statistics.mean(impressions.values())
        difficulty = (item.criterion % 3 - 1) / 2 if item.criterion else 0
        return self.names[place_among(len(self.names), difficulty - impression)]

    @classmethod
    def results(cls) -> "TypeResults":
        from analysis.questions.choice import results

        return results
