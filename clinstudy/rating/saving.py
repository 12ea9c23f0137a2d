"""Turning what a browser sends into changes. The rules themselves are in `judging`."""

from typing import Any

from django.http import HttpRequest, JsonResponse, QueryDict
from django.views.decorators.http import require_POST

from analysis.canonical import sha256
from analysis.errors import InputError
from clinstudy.models import Rater
from clinstudy.rating.entry import rater_view
from clinstudy.rating.judging import ABSTAIN, Answer, Change, Conflict, Key, Kind, Source, record, tidy
from clinstudy.rating.showing import progress
from clinstudy.rating.steps import subject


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
        question = {
            "detail": str(conflict),
            "current": vars(conflict.current[change.key]),
            "subject": subject(change.kind, change.item),
            "joinable": change.kind == Kind.COMMENT,  # whether the rater may keep both
        }
        return JsonResponse(question, status=409)
    return JsonResponse({"answer": vars(answer), "progress": progress(rater)})


def save_form(rater: Rater, position: int, form: QueryDict, step: dict[str, Any], steps: list[dict[str, Any]]) -> bool:
    """Saves a plain form's answer and comment together. False if it held neither."""
    changes = []
    if "value" in form:
        changes.append(Change(position, step["kind"], step["item"], form.get("value", ""), _number(form, "base")))
    if form.get("go") == "outside":
        changes += [Change(position, s["kind"], s["item"], ABSTAIN, s["revision"]) for s in steps if not s["value"]]
    if comment_edited(form):
        changes.append(Change(position, Kind.COMMENT, "", form.get("comment", ""), _number(form, "comment_base")))
    if changes:
        _record(rater, changes)
    return bool(changes)


def digest(comment: str) -> str:
    return sha256(tidy(comment))[:16]


def comment_edited(form: QueryDict) -> bool:
    """A comment that comes back as it was shown is no change, even if another tab has changed it since."""
    return "comment" in form and digest(form.get("comment", "")) != form.get("comment_shown")


def _record(rater: Rater, changes: list[Change]) -> dict[Key, Answer]:
    return record(rater, changes, source=Source.BROWSER, submitted_by=rater.actor)


def _number(form: QueryDict, name: str) -> int:
    text = form.get(name, "")
    if not (text.isdecimal() and len(text) < 10):
        raise InputError(f"The form's {name} is not a number. Reload the page.")
    return int(text)
