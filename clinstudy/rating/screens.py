"""A case's screens. A lone, short question sits at the foot of the page, and any others on a sheet beside the text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from clinstudy.rating.field_markup import DOCKED_WIDGETS, Drawn
from clinstudy.rating.fragments import drawn_once
from clinstudy.rating.plain_form import name_of
from clinstudy.rating.shown_types import Field, OwnAnswer


@dataclass
class Screen:
    number: int
    questions: list[Drawn]

    def __post_init__(self) -> None:
        first = self.questions[0]
        first.docked = len(self.questions) == 1 and first.field["widget"] in DOCKED_WIDGETS
        self.docked = first if first.docked else None
        self.letters = first.field["letters"]
        self.shown = [question for question in self.questions if question.field["applies"]]

    @property
    def title(self) -> str:
        target = self.questions[0].field["target"]
        if self.docked:
            return self.docked.field["text"]
        if len(self.letters) == 1:
            return f"Response {self.letters}"
        return f"Responses {' and '.join(self.letters)}" if target == "pair" else "The whole case"

    @property
    def is_open(self) -> bool:
        """A screen of optional questions is open too, until one is answered, so that it is not passed over unseen."""
        untouched = bool(self.shown) and not any(question.value for question in self.shown)
        return untouched or any(question.is_open for question in self.shown)


def with_answers(
    fields: Sequence[Field], answers: Sequence[OwnAnswer], unsaved: Mapping[str, Sequence[str]]
) -> list[Drawn]:
    given = {(answer["kind"], answer["item"]): (answer["value"], answer["revision"]) for answer in answers}
    return [
        Drawn(field, *given.get((field["kind"], field["item"]), ("", 0)), unsaved.get(name_of(field)))
        for field in fields
    ]


def screens_of(questions: Sequence[Drawn]) -> list[Screen]:
    by_screen = groupby(questions, lambda question: question.field["screen"])
    return [Screen(number, list(together)) for number, (_, together) in enumerate(by_screen, 1)]


def dock(screens: list[Screen], current: Screen, *, has_case_before: bool) -> SafeString:
    def draw() -> str:
        context = {"steps": screens, "step": current, "has_case_before": has_case_before}
        return render_to_string("rating/steps.html", context)

    if any(each.docked and (each.docked.revision or each.docked.unsaved is not None) for each in screens):
        return SafeString(draw())
    looks = tuple((each.title, each.letters, each.docked and each.docked.html) for each in screens)
    return drawn_once((looks, current.number, has_case_before), draw)


def screen_to_show(screens: list[Screen], wanted: str) -> Screen:
    """The one of that number or, if its branch hides it, the one before. Otherwise the first that is open."""
    shown = [screen for screen in screens if screen.shown] or screens
    if wanted in [str(screen.number) for screen in screens]:
        return next((screen for screen in reversed(shown) if screen.number <= int(wanted)), shown[0])
    return next((screen for screen in shown if screen.is_open), shown[0])
