"""The order in which a case's items come up on the page, and what the rater is shown of each."""

from collections.abc import Container

from analysis.layouts import shuffled
from analysis.questions import ABSTAIN, Item, Option
from clinstudy.models import Rater
from clinstudy.rating.shown_types import Field


def fields_of(rater: Rater, asked: list[Item], withheld: Container[tuple[str, str]] = ()) -> list[Field]:
    """A response is judged on its own when it first appears, before it is compared. The whole case comes last."""
    every_letter = "".join(sorted({letter for item in asked for letter in item.letters}))
    pairs = list(dict.fromkeys(item.letters for item in asked if len(item.letters) == 2))
    screens = [*pairs, *every_letter, ""]

    def screen_of(item: Item) -> str:
        return next(screen for screen in screens if set(item.letters) <= set(screen)) if item.letters else ""

    ordered = sorted(asked, key=lambda item: (screens.index(screen_of(item)), len(item.letters), item.letters))
    return [_field(rater, item, screen_of(item) or every_letter, item.key in withheld) for item in ordered]


def _field(rater: Rater, item: Item, on_screen: str, withheld: bool) -> Field:
    widget = item.question.widget(item)
    options = _own_order(rater, item, widget.options) if widget.shuffled else list(widget.options)
    letters = on_screen if widget.place == "step" else item.letters
    return Field(
        kind=item.key[0],
        item=item.key[1],
        text=widget.text,
        letters=letters,
        options=_numbered(options),
        widget=widget.name,
        place=widget.place,
        settings=widget.settings,
        withheld=withheld,
    )


def _own_order(rater: Rater, item: Item, options: tuple[Option, ...]) -> list[Option]:
    """Unrelated to the spec's order and to any case's letters. Abstaining stays last."""
    by_value = {option.value: option for option in options}
    order = shuffled(rater.study.secret, f"{item.question.kind}:{rater.number}", by_value)
    return [by_value[value] for value in sorted(order, key=lambda value: value == ABSTAIN)]


def _numbered(options: list[Option]) -> list[Option]:
    """Each option can also be chosen by its number, and abstaining by 0."""
    numbers = (0 if option.value == ABSTAIN else place for place, option in enumerate(options, 1))
    return [option._replace(keys=f"{n} {option.keys}".strip()) for n, option in zip(numbers, options, strict=True)]
