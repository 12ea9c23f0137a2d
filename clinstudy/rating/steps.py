"""The screen on which each of a case's items comes up, and what the rater is shown of it."""

from collections.abc import Container, Mapping, Sequence
from functools import lru_cache
from string import digits

from analysis.layouts import shuffled
from analysis.questions import ABSTAIN, Item, Option
from analysis.questions.base import NOT_APPLICABLE
from analysis.spec import Items
from clinstudy.models import Rater
from clinstudy.rating.shown_types import Field, ShowIf

OPENING, RESPONSE, PAIR, CASE = range(4)  # the kinds of screen, in their order
SPARE_KEYS = "QWERYUIOSDFGHJKL"  # for options that no digit is left for
WAY_OUT_KEYS = {ABSTAIN: "0 X", NOT_APPLICABLE.value: "/"}

Screen = tuple[int, str]  # its kind, and the responses on it


def fields_of(
    asked: Items,
    letters: str,
    criteria: Sequence[str],
    values: Mapping[tuple[str, str], str],
    withheld: Container[tuple[str, str]] = (),
    *,
    closing: bool = False,
) -> list[Field]:
    """In the order of the screens. `values` are the answers that the rater's link may read."""
    fields = []
    numbers: dict[Screen, int] = {}
    for item, screen, unanswered in _laid_out(asked, letters, closing):
        field = unanswered.copy()
        field["withheld"] = item.key in withheld
        if field["place"] == "step" and not field["withheld"]:
            field["screen"] = numbers.setdefault(screen, len(numbers) + 1)
        if item.criterion:
            field["criterion"] = {"number": item.criterion, "text": criteria[item.criterion - 1]}
        if branch := field["show_if"]:
            # To show or hide a question by a withheld answer would give that answer away.
            field["applies"] = asked.applies(item, values, unknown=withheld)
            field["show_if"] = None if (branch["kind"], branch["item"]) in withheld else branch
        fields.append(field)
    return fields


@lru_cache(maxsize=256)
def _laid_out(asked: Items, letters: str, closing: bool) -> list[tuple[Item, Screen, Field]]:
    """Each response is judged on its own before it is compared, and the whole case comes last."""
    listed = asked.closing if closing else asked.rating
    opening = _openers_of_earlier_screens(asked)

    def screen_of(item: Item) -> Screen:
        if len(letters) == 1:
            return RESPONSE, letters
        if item.question.target == "case":
            return OPENING if item in opening else CASE, letters
        return PAIR if item.question.target == "pair" else RESPONSE, item.letters

    laid_out = [(item, screen_of(item), _field(asked, item, letters)) for item in sorted(listed, key=screen_of)]
    # One question stands once above a rubric. Several take turns on each criterion, so each must name itself.
    if len({item.question.key for item in listed if item.criterion}) == 1:
        for item, _, field in laid_out:
            if item.criterion and item.criterion > 1:
                field["settings"] = {**field["settings"], "continues": True}
    return laid_out


def _openers_of_earlier_screens(asked: Items) -> set[Item]:
    """A question about the case must come first if it decides what is asked about a response or a pair."""
    opening: set[Item] = set()
    for item in reversed(asked.rating):
        if (item.question.target != "case" or item in opening) and (opener := asked.opener(item)):
            opening.add(opener)
    return opening


def _field(asked: Items, item: Item, letters: str) -> Field:
    question, widget = item.question, item.question.widget(item)
    return Field(
        kind=question.kind,
        item=item.name,
        type=question.type,
        target=question.target,
        text=widget.text,
        help=question.help,
        required=question.required,
        letters=item.letters or (letters if widget.place == "step" else ""),
        screen=None,
        criterion=None,
        options=with_keys(widget.options),
        widget=widget.name,
        place=widget.place,
        settings=widget.settings,
        show_if=_show_if(asked, item),
        applies=True,
        withheld=False,
    )


def _show_if(asked: Items, item: Item) -> ShowIf | None:
    branch, opener = item.question.show_if, asked.opener(item)
    if branch is None or opener is None:
        return None
    separator = str(opener.question.widget(opener).settings.get("separator", ""))
    return {"kind": opener.question.kind, "item": opener.name, "answers": branch.answers, "separator": separator}


def in_own_order(rater: Rater, asked: Items, field: Field) -> Field:
    """Where the type asks for it, an order unrelated to the spec's and to any case's letters. Abstaining stays last."""
    item = asked.find(field["kind"], field["item"])
    widget = item.question.widget(item)
    if not widget.shuffled:
        return field
    by_value = {option.value: option for option in widget.options}
    order = shuffled(rater.study.secret, f"{item.question.kind}:{rater.number}", by_value)
    return field | {"options": with_keys([by_value[value] for value in sorted(order, key=ABSTAIN.__eq__)])}


def with_keys(options: Sequence[Option]) -> list[Option]:
    """Options are chosen by their place, from 1. Among numbers, such as a scale's points, a digit means only itself."""
    numbers = {option.value for option in options if option.value.removeprefix("-").isdecimal()}
    own_digits = numbers.intersection(digits)
    free = iter(SPARE_KEYS if numbers else f"123456789{SPARE_KEYS}")

    def keys(option: Option) -> list[str]:
        if option.value in WAY_OUT_KEYS:
            return [key for key in WAY_OUT_KEYS[option.value].split() if key not in own_digits]
        if option.value in own_digits:
            return [option.value]
        return [next(free, ""), option.keys]

    return [option._replace(keys=" ".join(keys(option)).strip()) for option in options]
