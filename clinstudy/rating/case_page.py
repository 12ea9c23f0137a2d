"""The page of one case. It holds every screen of the case and shows one, so the script moves on without asking."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.gzip import gzip_page

from analysis.errors import InputError
from analysis.questions import ABSTAIN
from clinstudy.core.middleware import status_of
from clinstudy.models import Case, Rater
from clinstudy.rating import fragments, listed_fields, plain_form
from clinstudy.rating.authentication import rater_view
from clinstudy.rating.judgment_log import Conflict
from clinstudy.rating.pages import frame
from clinstudy.rating.participation import closing_question_positions
from clinstudy.rating.renderings import rendered
from clinstudy.rating.screens import Screen, dock, screen_to_show, screens_of, with_answers
from clinstudy.rating.shown_types import Contents, OwnCase
from clinstudy.rating.source_markup import drawn_sources

SPEAKERS = {"user": "User", "assistant": "Assistant", "system": "Instructions to the assistant"}


@gzip_page
@rater_view
def case(request: HttpRequest, rater: Rater, position: int) -> HttpResponse:
    if request.method == "POST":
        return _submit(request, rater, position)
    stage = listed_fields.stage(rater)
    if stage != "rating" and not (stage == "finished" and position in closing_question_positions(rater)):
        return redirect("rate-home", rater.study.slug)
    context = _context(rater, _case(rater, position), request.GET, {})
    return render(request, "rating/case.html", context | {"saved": "saved" in request.GET})


def _submit(request: HttpRequest, rater: Rater, position: int) -> HttpResponse:
    """The form as a browser sends it without the script. Whatever button was pressed, all that was entered comes."""
    form, shown = request.POST, _case(rater, position)
    screens = screens_of(with_answers(shown["questions"], shown["answers"], {}))
    sent = next((screen for screen in screens if str(screen.number) == form.get("step")), None)
    try:
        if sent is None:
            raise InputError("This page was out of date. Look over it, and answer again.")
        saved = plain_form.save(rater, shown, form, sent.docked.field if sent.docked else None)
    except InputError as error:
        unsaved = plain_form.edited(form)
        context = _context(rater, _case(rater, position), form, unsaved)
        context |= {"error": str(error), "conflict": isinstance(error, Conflict), "unsaved": unsaved}
        return render(request, "rating/case.html", context, status=status_of(error))
    place = _destination(form, sent, _context(rater, _case(rater, position), form, {}))
    if saved:
        place += "&saved" if urlsplit(place).query else "?saved"
    return redirect(place)


def _destination(form: QueryDict, sent: Screen, context: dict[str, Any]) -> str:
    """`context` has the answers just saved. If they brought up more questions on the screen, the rater stays."""
    go, screen, path = form.get("go", ""), context["step"], context["path"]
    shown = [other.number for other in context["steps"] if other.shown]
    earlier = [f"{path}?step={number}" for number in shown if number < sent.number]
    later = [f"{path}?step={number}" for number in shown if number > sent.number]
    opened = {each.field["item"] for each in screen.shown} - {each.field["item"] for each in sent.shown}
    here = f"{path}?step={sent.number}"
    if go == "outside":
        return str(context["onward"])
    if go == "back":
        return earlier[-1] if earlier else context["before"] or here
    if go == "stay" or (opened and screen.number == sent.number):
        return here
    passed_over = screen.is_open or (go == "skip" and screen.docked and not plain_form.edited(form))
    return later[0] if later else str(context["following" if passed_over else "onward"])


def _case(rater: Rater, position: int) -> OwnCase:
    try:
        return listed_fields.case_for(rater, position)
    except listed_fields.NoSuchCase as error:
        raise Http404 from error


def _came_from(query: QueryDict, position: int) -> int | None:
    """The case that the rater has just answered, if finished cases lie between it and this one."""
    text = query.get("from", "")
    return int(text) if text.isdecimal() and len(text) < 10 and 0 < int(text) < position else None


def _context(rater: Rater, shown: OwnCase, query: QueryDict, unsaved: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    context = frame(rater)
    home, position = context["home"], shown["position"]
    before, after, unfinished, progress = listed_fields.bearings(rater, position)
    following, onward = (f"{home}case/{other}/" if other else f"{home}finish/" for other in (after, unfinished))
    if unfinished and unfinished != after:
        onward += f"?from={position}"
    came_from = _came_from(query, position)
    before = came_from or before
    questions, beside = (with_answers(shown[part], shown["answers"], unsaved) for part in ("questions", "beside"))
    screens = screens_of(questions)
    screen = screen_to_show(screens, query.get("step", ""))
    sheets = [each for each in screens if not each.docked]
    drawn = _drawn(shown)
    for response in drawn["responses"]:
        response["hidden"] = response["letter"] not in screen.letters
        response["fields"] = [each for each in beside if each.field["letters"] == response["letter"]]
    widgets = [*dict.fromkeys(each.widget for each in (*questions, *beside))]
    if shown["sources"]:
        widgets.append("sources")
    return {
        **context,
        **drawn,
        "shown": shown,
        "progress": progress,
        "position": position,
        "came_from": came_from,
        "path": f"{home}case/{position}/",
        "before": f"{home}case/{before}/?step={len(screens)}" if before else "",
        "following": following,
        "onward": onward,
        "head": fragments.head((*widgets, "sheet") if sheets else tuple(widgets)),
        "dock": lambda: dock(screens, screen, has_case_before=bool(before)),  # drawn only if the page is
        "abstain": ABSTAIN,
        "steps": screens,
        "step": screen,
        "sheets": sheets,
        "several_questions": len(questions) > 1,
        "beside": beside,
        "case_fields": [each for each in beside if each.field["place"] == "case"],
    }


def _drawn(shown: Contents) -> dict[str, Any]:
    """What a person typed is shown as typed. What a model wrote is Markdown."""
    turns: list[dict[str, Any]] = [{**turn, "speaker": SPEAKERS[turn["role"]]} for turn in shown["conversation"]]
    responses: list[dict[str, Any]] = [dict(response) for response in shown["responses"]]
    written = [(turn, turn["content"]) for turn in turns if turn["role"] == "assistant"]
    written += [(response, response["text"]) for response in responses]
    for (part, _), html in zip(written, rendered([text for _, text in written], shown["plain_text"]), strict=True):
        part["html"] = html
    return {
        "conversation": turns,
        "rubric": shown["rubric"],
        "sources": drawn_sources(shown["sources"]),
        "responses": responses,
    }


def preview(case: Case, texts: dict[str, str]) -> dict[str, Any]:
    """The context `shown` of rating/preview.html. `texts` are the responses by condition, in their letters' order.

    It has the first screen of each kind, with every branch open.
    """
    conditions = list(texts)
    drawn = _drawn(listed_fields.previewed(case, list(texts.values())))
    fields = listed_fields.previewed_questions(case, conditions) if conditions else []
    first_of_kind: dict[tuple[str, ...], Screen] = {}
    for screen in screens_of(with_answers(fields, [], {})):
        about = screen.questions[0].field
        first_of_kind.setdefault((about["target"], about["item"] if about["target"] == "case" else ""), screen)
    seen = {letter for screen in first_of_kind.values() for letter in screen.letters}
    others = [response for response in drawn["responses"] if response["letter"] not in seen]
    return drawn | {"screens": list(first_of_kind.values()), "other_responses": others}
