"""A number within bounds. The value is the number, with a decimal point."""

import statistics
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from analysis.errors import InputError
from analysis.plan import Measurable
from analysis.questions.base import Cell, Item, Option, Question, Widget, place_among
from analysis.questions.registry import register
from analysis.sections import Text
from analysis.tables import parse_number

if TYPE_CHECKING:
    from analysis.questions.results import TypeResults

LARGEST = 10**12
SIMULATED_STEPS = 101


@register
class Number(Question):
    type: Literal["number"] = "number"
    target: Literal["response", "case"] = "response"
    minimum: float = Field(default=0, ge=-LARGEST, le=LARGEST)
    maximum: float = Field(default=100, ge=-LARGEST, le=LARGEST)
    whole: bool = False
    unit: Annotated[Text, Field(max_length=40)] = ""
    threshold: float | None = None  # the results give the share of ratings that reach it

    kind: ClassVar[str] = "number"

    @model_validator(mode="after")
    def _bounds_are_in_order(self) -> Self:
        if self.minimum >= self.maximum:
            raise ValueError("the minimum must be below the maximum")
        if self.whole and not (float(self.minimum).is_integer() and float(self.maximum).is_integer()):
            raise ValueError("the bounds of a whole number must be whole")
        if self.threshold is not None and not self.minimum < self.threshold <= self.maximum:
            raise ValueError("the threshold must be above the minimum, and at most the maximum")
        return self

    @property
    def bounds(self) -> str:
        return f"{'a whole' if self.whole else 'a'} number from {_written(self.minimum)} to {_written(self.maximum)}"

    def options(self, item: Item) -> tuple[Option, ...]:
        return self.ways_out

    def parse(self, item: Item, value: str) -> str:
        if value in [option.value for option in self.ways_out]:
            return value
        try:
            number = parse_number(value, "The answer")
        except InputError:
            number = None
        if number is None or not self.minimum <= number <= self.maximum or (self.whole and not number.is_integer()):
            raise InputError(f"{value[:40]!r} is not {self.bounds}. Write it with no thousands separator.")
        return _written(number)

    def widget(self, item: Item) -> Widget:
        settings = self.model_dump(include={"minimum", "maximum", "whole", "unit"}) | {"bounds": self.bounds}
        return Widget("number", self.text, self.options(item), settings=settings)

    def cell(self, item: Item, several: bool) -> Cell:
        hint = f"Type {self.bounds}" + (f" ({self.unit})" if self.unit else "")
        return Cell(options=self.options(item), entry="number", hint=hint, unit=self.unit)

    def measurable(self) -> Measurable:
        return Measurable(
            self.name,
            ("mean", "share", "prediction") if self.target == "response" else ("mean", "share"),
            about_case=self.target == "case",
            quantity="mean answer",
            unit=self.unit,
            limits=(self.minimum, self.maximum),
            step=1 if self.whole else 0,
            threshold=self.threshold,
        )

    def simulate(self, item: Item, impressions: Mapping[str, float]) -> str:
        impression = impressions[item.letters] if item.letters else statistics.mean(impressions.values())
        step = (self.maximum - self.minimum) / (SIMULATED_STEPS - 1)
        number = min(self.minimum + step * place_among(SIMULATED_STEPS, impression), self.maximum)
        return _written(round(number) if self.whole else number)

    @classmethod
    def results(cls) -> "TypeResults":
        from analysis.questions.number import results

        return results


def _written(number: float) -> str:
    return f"{number:z.15g}"
