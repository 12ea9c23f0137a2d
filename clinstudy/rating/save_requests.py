"""Turning what a browser sends into changes. The rules themselves are in `judgment_log`."""

from typing import Any

from django.http import HttpRequest, JsonResponse, QueryDict
from django.views.decorators.http import require_POST

from analysis.canonical import sha256
from analysis.errors import InputError
from analysis.questions import ABSTAIN
from clinstudy.core.states import WrongState
from clinstudy.models import Rater
from clinstudy.rating.authentication import rater_view
from clinstudy.rating.case_items import items_by_position
from clinstudy.rating.judgment_log import Answer, Change, Conflict, Key, Source, record, tidy
from clinstudy.rating.listed_fields import progress

Field = dict[str, Any]


@require_POST
@rater_view
def save(request: HttpRequest, rater: Rater) -> JsonResponse:
    """One change from the page's script. The reply leaves after the commit."""
    form = request.POST
    change = Change(
        _number(form, "position"),
        form.get("kind", ""),
        form.get("item", ""),
        form.get("value", ""),
        _number(form, "base"),
        _number(form, "milliseconds") / 1000 if form.get("milliseconds") else None,
    )
    try:
        answer = _record(rater, [change]).get(change.key, Answer())
    except Conflict as conflict:
        asked = items_by_position(rater.study.spec, rater.assignments.filter(position=change.position))
        item = asked[change.position].find(change.kind, change.item)
        question = {
            "detail": str(conflict),
            "current": vars(conflict.current[change.key]),
            "subject": item.question.subject(item),
            "joinable": item.question.erasable,  # of two texts, the rater may keep both
        }
        return JsonResponse(question, status=409)
    return JsonResponse({"answer": vars(answer), "progress": progress(rater)})


def save_form(
    rater: Rater, position: int, form: QueryDict, step: Field, steps: list[Field], beside: list[Field]
) -> bool:
    """Saves a plain form's answer and its typed texts together. False if it held neither."""
    changes = []
    if "value" in form:
        changes.append(Change(position, step["kind"], step["item"], form.get("value", ""), _number(form, "base")))
    if form.get("go") == "outside":
        changes += [Change(position, s["kind"], s["item"], ABSTAIN, s["revision"]) for s in steps if not s["value"]]
    fields = {field["name"]: field for field in beside}
    for name, text in edited_texts(form).items():
        if name not in fields:
            raise WrongState("You have finished rating, so your answers are final.")
        changes.append(
            Change(position, fields[name]["kind"], fields[name]["item"], text, _number(form, f"{name}_base"))
        )
    if changes:
        _record(rater, changes)
    return bool(changes)


def digest(text: str) -> str:
    return sha256(tidy(text))[:16]


def edited_texts(form: QueryDict) -> dict[str, str]:
    """By field. A text that comes back as it was shown is no change, even if another tab has changed it since."""
    typed = {name: form.get(name, "") for name in form if f"{name}_base" in form}
    return {name: text for name, text in typed.items() if digest(text) != form.get(f"{name}_shown")}


def _record(rater: Rater, changes: list[Change]) -> dict[Key, Answer]:
    return record(rater, changes, source=Source.BROWSER, submitted_by=rater.actor)


def _number(form: QueryDict, name: str) -> int:
    text = form.get(name, "")
    if not (text.isdecimal() and len(text) < 10):
        raise InputError(f"The form's {name} is not a number. Reload the page.")
    return int(text)
