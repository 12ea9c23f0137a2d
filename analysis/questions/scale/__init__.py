"""One of ordered, labelled points. The value is the point's number."""

import statistics
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from analysis.plan import Measurable
from analysis.questions.base import Cell, Item, Option, Question, Widget, place_among
from analysis.questions.registry import register
from analysis.sections import Text

if TYPE_CHECKING:
    from analysis.questions.results import TypeResults

MAX_POINTS = 11
LETTERS_ACROSS_A_PHONE = 36


@register
class Scale(Question):
    type: Literal["scale"] = "scale"
    target: Literal["response", "case"] = "response"
    # One for each point, from the lowest. Those between the anchors may be empty.
    labels: list[Annotated[Text, Field(max_length=200)]] = Field(min_length=2, max_length=MAX_POINTS)
    start: int = Field(default=1, ge=-10, le=10)
    threshold: int | None = None  # the results give the share of ratings that reach it

    kind: ClassVar[str] = "scale"
    can_branch: ClassVar[bool] = True

    @model_validator(mode="after")
    def _threshold_is_a_point(self) -> Self:
        if self.threshold is not None and self.threshold not in self.points[1:]:
            raise ValueError(f"the threshold must be a point from {self.points[1]} to {self.points[-1]}")
        return self

    @property
    def points(self) -> range:
        return range(self.start, self.start + len(self.labels))

    def options(self, item: Item) -> tuple[Option, ...]:
        labelled = zip(map(str, self.points), self.labels, strict=True)
        return *(Option(point, f"{point} {label}".strip()) for point, label in labelled), *self.ways_out

    def widget(self, item: Item) -> Widget:
        options = self.options(item)
        settings: dict[str, object] = {"points": True, "layout": self._layout}
        if self._layout == "numbers":
            settings["anchors"] = [option.label for option, label in zip(options, self.labels, strict=False) if label]
        return Widget("choices", self.text, options, settings=settings)

    @property
    def _layout(self) -> str:
        """Short labels fit across a phone, under their numbers. A few anchors fit under a line of bare numbers."""
        # A label wraps between its words, so its button is at least as wide as the longest of them.
        widths = [max(map(len, label.split()), default=1) for label in self.labels]
        longest = max(map(len, self.labels))
        if len(self.labels) <= 5 and longest <= 26 and max(widths) <= 10 and sum(widths) <= LETTERS_ACROSS_A_PHONE:
            return "across"
        return "numbers" if not any(self.labels[1:-1]) and longest <= 60 else "stacked"

    def cell(self, item: Item, several: bool) -> Cell:
        labelled = list(zip(map(str, self.points), self.labels, strict=True))
        anchors = [f"{point} = {label}" for point, label in labelled if label]
        extent = [] if all(self.labels) else [f"From {self.points[0]} to {self.points[-1]}"]
        options = (*(Option(point, point) for point, _ in labelled), *self.ways_out)
        return Cell(options=options, entry="points", hint="\n".join([*extent, *anchors]))

    def measurable(self) -> Measurable:
        return Measurable(
            self.name,
            ("mean", "share", "prediction") if self.target == "response" else ("mean", "share"),
            about_case=self.target == "case",
            unit="points",
            limits=(self.points[0], self.points[-1]),
            step=1,
            threshold=self.threshold,
        )

    def simulate(self, item: Item, impressions: Mapping[str, float]) -> str:
        impression = impressions[item.letters] if item.letters else statistics.mean(impressions.values())
        return str(self.points[place_among(len(self.points), impression)])

    @classmethod
    def results(cls) -> "TypeResults":
        from analysis.questions.scale import results

        return results
