"""Turning what the page's script sends into changes. The rules themselves are in `judgment_log`."""

from django.http import HttpRequest, JsonResponse, QueryDict
from django.views.decorators.http import require_POST

from analysis.errors import InputError
from clinstudy.models import Rater
from clinstudy.rating.authentication import rater_view
from clinstudy.rating.case_items import items_by_position
from clinstudy.rating.judgment_log import Answer, Change, Conflict, Key, Source, record
from clinstudy.rating.listed_fields import progress


@require_POST
@rater_view
def save(request: HttpRequest, rater: Rater) -> JsonResponse:
    """One change from the page's script. The reply leaves after the commit."""
    form = request.POST
    change = Change(
        number_in(form, "position"),
        form.get("kind", ""),
        form.get("item", ""),
        form.get("value", ""),
        number_in(form, "base"),
        number_in(form, "milliseconds") / 1000 if form.get("milliseconds") else None,
    )
    try:
        answer = record_from_browser(rater, [change]).get(change.key, Answer())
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


def record_from_browser(rater: Rater, changes: list[Change]) -> dict[Key, Answer]:
    return record(rater, changes, source=Source.BROWSER, submitted_by=rater.actor)


def number_in(form: QueryDict, name: str) -> int:
    text = form.get(name, "")
    if not (text.isdecimal() and len(text) < 10):
        raise InputError(f"The form's {name} is not a number. Reload the page.")
    return int(text)
