"""A case's form as a browser sends it without the script."""

from collections.abc import Sequence
from typing import NamedTuple

from django.http import QueryDict

from analysis.canonical import sha256
from analysis.errors import InputError
from analysis.questions import ABSTAIN
from clinstudy.core.states import WrongState
from clinstudy.models import Rater
from clinstudy.rating import listed_fields
from clinstudy.rating.judgment_log import Change, tidy
from clinstudy.rating.save_requests import number_in, record_from_browser
from clinstudy.rating.shown_types import Field, OwnCase


class Entered(NamedTuple):
    """What a field's controls hold."""

    picked: Sequence[str]  # the values of the options that are ticked
    typed: str


def name_of(field: Field) -> str:
    """In the form. The brackets keep one field's name from being the start of another's."""
    return f"{field['kind']}({field['item']})" if field["item"] else field["kind"]


def digest(text: str) -> str:
    return sha256(tidy(text))[:16]


def entered(field: Field, values: Sequence[str]) -> Entered:
    offered = {option.value for option in field["options"]}
    typed = [value for value in values if value not in offered]
    return Entered([value for value in values if value in offered], "".join(typed))


def controls_for(field: Field, answer: str) -> Entered:
    separator = field["settings"].get("separator")
    return entered(field, answer.split(str(separator)) if separator else [answer])


def edited(form: QueryDict) -> dict[str, list[str]]:
    """By field. An answer that comes back as it was shown is no change, even if another tab has changed it since."""
    names = [name.removesuffix("_base") for name in form if name.endswith("_base")]
    sent = {name: [value for value in form.getlist(name) if value.strip()] for name in names}
    return {name: values for name, values in sent.items() if digest("\n".join(values)) != form.get(f"{name}_shown")}


def save(rater: Rater, shown: OwnCase, form: QueryDict, docked: Field | None) -> bool:
    """Saves what was entered, all or none. False if nothing was. `docked` is the question that `value` answers."""
    position, changes = shown["position"], []
    if docked and "value" in form:
        changes.append(Change(position, docked["kind"], docked["item"], form.get("value", ""), number_in(form, "base")))
    fields = {name_of(field): field for field in (*shown["questions"], *shown["beside"])}
    for name, values in edited(form).items():
        if name not in fields:
            final = "You have finished rating, so your answers are final."
            raise WrongState(final if shown["closing"] else "A question on this page was answered another way.")
        field = fields[name]
        answer = _meant(field, values, form.get(f"{name}_shown", ""))
        changes.append(Change(position, field["kind"], field["item"], answer, number_in(form, f"{name}_base")))
    if changes:
        record_from_browser(rater, changes)
    abstained = form.get("go") == "outside" and _abstain_from_the_rest(rater, position)
    return bool(changes) or abstained


def _meant(field: Field, values: list[str], shown_digest: str) -> str:
    """With no script to clear the old answer, it comes back beside one that excludes it. The new one is meant."""
    settings = field["settings"]
    exclusive = {option.value for option in field["options"]}
    if settings.get("separator"):
        exclusive = {value for value in exclusive if value in settings["exclusive"]}  # type: ignore[operator]
    together = [value for value in values if value not in exclusive]
    candidates = [[value] for value in values if value in exclusive] + ([together] if together else [])
    new = [candidate for candidate in candidates if digest("\n".join(candidate)) != shown_digest]
    if len(new) > 1:
        raise InputError(f"“{field['text']}” has answers that exclude each other. Keep one of them.")
    return str(settings.get("separator", "")).join(new[0]) if new else ""


def _abstain_from_the_rest(rater: Rater, position: int) -> bool:
    """From what the case still requires. Abstaining may itself open a branch, so this goes on until none is left."""
    shown = listed_fields.case_for(rater, position)
    answers = {(answer["kind"], answer["item"]): answer for answer in shown["answers"]}
    changes = []
    for field in shown["questions"]:
        answer = answers.get((field["kind"], field["item"]))
        if field["required"] and field["applies"] and not (answer and answer["value"]):
            changes.append(Change(position, field["kind"], field["item"], ABSTAIN, answer["revision"] if answer else 0))
    if changes:
        record_from_browser(rater, changes)
        _abstain_from_the_rest(rater, position)
    return bool(changes)
