"""Errors marked in a response, and omissions marked in the case's sources. `marks` says how they are stored."""

import math
import random
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from pydantic import Field, model_validator

from analysis.errors import InputError
from analysis.plan import Measurable
from analysis.questions.base import Item, Offsets, Option, Question, Widget, place_among
from analysis.questions.registry import register
from analysis.questions.span.marks import CHECKED, Verdict, offsets_of, part_of
from analysis.questions.span.sentences import sentences_of, touched
from analysis.sections import Name

if TYPE_CHECKING:
    from analysis.questions.results import TypeResults

MAX_NOTE = 2000


@register
class Span(Question):
    type: Literal["span"] = "span"
    target: Literal["response"] = "response"
    categories: list[Name] = Field(
        default=["invented", "contradicts the source", "wrong detail", "misattributed"], max_length=15
    )
    omissions: bool = True
    omission_categories: list[Name] = Field(
        default=["history", "finding", "medication", "plan", "other"], max_length=15
    )
    severities: list[Name] = Field(default=["minor", "major"], min_length=1, max_length=7)  # the least first
    major_from: str = ""  # the least severity that counts as major; the last if empty
    notes: bool = True

    kind: ClassVar[str] = "span"
    has_parts: ClassVar[bool] = True
    only_parts: ClassVar[bool] = False
    columns: ClassVar[tuple[str, ...]] = ("sentences", "major")

    @model_validator(mode="after")
    def _names_can_be_told_apart(self) -> Self:
        for names in (self.categories, self.omission_categories, self.severities):
            if len({name.casefold() for name in names}) < len(names):
                raise ValueError("a category or a severity is listed twice")
            if any(";" in name for name in names):
                raise ValueError("a category or a severity cannot hold a semicolon")
        if any(":" in name for name in self.severities):
            raise ValueError("a severity cannot hold a colon")
        if self.major_from not in ("", *self.severities):
            raise ValueError(f"major_from must be one of the severities: {', '.join(self.severities)}")
        return self

    @property
    def reads_sources(self) -> bool:
        return self.omissions

    @property
    def companions(self) -> list[Question]:
        note = SpanNote(key=self.key, text=f"Note on a passage ({self.key})", show_if=self.show_if)
        return [note] if self.notes else []

    @property
    def major(self) -> list[str]:
        return self.severities[self.severities.index(self.major_from) if self.major_from else -1 :]

    def _categories_in(self, source: int) -> list[str]:
        return self.omission_categories if source else self.categories

    def options(self, item: Item) -> tuple[Option, ...]:
        return Option(CHECKED, "Checked: there is nothing more to mark"), *self.ways_out

    def passage(self, item: Item) -> Offsets | None:
        return offsets_of(item.part) if item.part else None

    def parse(self, item: Item, value: str) -> str:
        if not item.part:
            return super().parse(item, value)
        source = offsets_of(item.part).source
        if source and not self.omissions:
            raise InputError("This question does not ask for omissions.")
        (severity, chosen), offered = Verdict.of(value), self._categories_in(source)
        if severity not in self.severities:
            raise InputError(f"A mark begins with its severity and a colon. Use one of: {', '.join(self.severities)}.")
        if not set(chosen) <= set(offered) or (offered and not chosen):
            raise InputError(f"The categories of this mark must be among: {'; '.join(offered) or 'none'}.")
        return str(Verdict(severity, [name for name in offered if name in chosen]))

    def widget(self, item: Item) -> Widget:
        settings = self.model_dump(include={"categories", "omissions", "omission_categories", "severities", "notes"})
        return Widget("spans", self.text, self.options(item), settings=settings | {"note_limit": MAX_NOTE})

    def measurable(self) -> Measurable:
        return Measurable(
            self.name,
            ("mean", "share", "prediction"),
            quantity="mean number of errors per response",
            limits=(0, math.inf),
            step=1,
            better="lower",
        )

    def simulate(self, item: Item, impressions: Mapping[str, float]) -> str:
        return CHECKED

    def simulate_parts(self, item: Item, impressions: Mapping[str, float], texts: Sequence[str]) -> dict[str, str]:
        """All raters suspect the same sentences, and mark more of them the worse their impression is."""
        marks = {}
        for source, text in enumerate(texts if self.omissions else texts[:1]):
            shared, sentences = random.Random(f"{self.key}{source}{texts[0]}"), sentences_of(text)
            suspects = shared.sample(sentences, min(2, len(sentences)))
            for start, end in suspects[: place_among(3, -impressions[item.letters])]:
                offered = self._categories_in(source)
                verdict = Verdict(shared.choice(self.severities), shared.sample(offered, min(1, len(offered))))
                marks[part_of(Offsets(start, end, source))] = str(verdict)
        return marks

    def cells_for(self, item: Item, value: str, texts: Sequence[str]) -> tuple[str, ...]:
        """A mark's first and last sentence. For the whole, how many the response and the sources have."""
        if offsets := self.passage(item):
            sentences = touched(offsets, texts)
            major = "yes" if Verdict.of(value).severity in self.major else "no"
            return f"{sentences[0]} to {sentences[-1]}" if sentences else "", major
        in_sources = sum(len(sentences_of(text)) for text in texts[1:]) if self.omissions else 0
        return f"{len(sentences_of(texts[0]))} and {in_sources}", ""

    @classmethod
    def results(cls) -> "TypeResults":
        from analysis.questions.span import results

        return results


@register
class SpanNote(Question):
    """A rater's words about a marked passage, under the mark's own item. They are kept apart so as to be erasable."""

    type: Literal["span_note"] = "span_note"
    target: Literal["response"] = "response"
    required: bool = False

    kind: ClassVar[str] = "span_note"
    erasable: ClassVar[bool] = True
    has_parts: ClassVar[bool] = True
    in_specs: ClassVar[bool] = False
    annotates: ClassVar[bool] = True

    @property
    def name(self) -> str:
        return f"{self.key}.span_note"

    def passage(self, item: Item) -> Offsets | None:
        return offsets_of(item.part) if item.part else None

    def parse(self, item: Item, value: str) -> str:
        if len(value) > MAX_NOTE:
            raise InputError(f"A note may have at most {MAX_NOTE:,} characters.")
        return value

    def widget(self, item: Item) -> Widget:
        return Widget("span_notes", self.text, place="response")

    def instruction(self, several: bool) -> str:
        return ""

    def subject(self, item: Item) -> str:
        return f"Your note on a passage, for response {item.letters}"
