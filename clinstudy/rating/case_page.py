"""The page of one case. It holds every question of the case and shows one, so the script moves on without asking."""

from typing import Any
from urllib.parse import urlsplit

from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.gzip import gzip_page

from analysis.errors import InputError
from analysis.questions import ABSTAIN
from clinstudy.core.middleware import status_of
from clinstudy.models import Case, Rater
from clinstudy.rating import listed_fields, save_requests
from clinstudy.rating.authentication import rater_view
from clinstudy.rating.judgment_log import Conflict
from clinstudy.rating.pages import frame
from clinstudy.rating.participation import closing_question_positions
from clinstudy.rating.renderings import rendered
from clinstudy.rating.shown_types import Contents, Field, OwnCase

SPEAKERS = {"user": "User", "assistant": "Assistant", "system": "Instructions to the assistant"}
NO_ANSWER = {"value": "", "revision": 0}


@gzip_page
@rater_view
def case(request: HttpRequest, rater: Rater, position: int) -> HttpResponse:
    if request.method == "POST":
        return _submit(request, rater, position)
    stage = listed_fields.stage(rater)
    if stage != "rating" and not (stage == "finished" and position in closing_question_positions(rater)):
        return redirect("rate-home", rater.study.slug)
    context = _context(rater, _case(rater, position), request.GET)
    return render(request, "rating/case.html", context | {"saved": "saved" in request.GET})


def _submit(request: HttpRequest, rater: Rater, position: int) -> HttpResponse:
    """The form as a browser sends it without the script. Whatever button was pressed, typed text comes too."""
    form, shown = request.POST, _case(rater, position)
    context = _context(rater, shown, form)
    step = context["step"]
    try:
        saved = save_requests.save_form(rater, position, form, step, context["steps"], context["beside"])
    except InputError as error:
        context = _context(rater, _case(rater, position), form)
        context |= {"error": str(error), "conflict": isinstance(error, Conflict)}
        context["unsaved"] = save_requests.edited_texts(form)
        for field in context["beside"]:
            field["typed"] = context["unsaved"].get(field["name"])
        return render(request, "rating/case.html", context, status=status_of(error))
    places = {"back": step["back"], "skip": step["skip"], "outside": context["onward"], "stay": step["here"]}
    place = places.get(form.get("go", "")) or step["onward"]
    if saved:
        place += "&saved" if urlsplit(place).query else "?saved"
    return redirect(place)


def _case(rater: Rater, position: int) -> OwnCase:
    try:
        return listed_fields.case_for(rater, position)
    except listed_fields.NoSuchCase as error:
        raise Http404 from error


def _came_from(query: QueryDict, position: int) -> int | None:
    """The case that the rater has just answered, if finished cases lie between it and this one."""
    text = query.get("from", "")
    return int(text) if text.isdecimal() and len(text) < 10 and 0 < int(text) < position else None


def _with_answers(fields: list[Field], shown: OwnCase) -> list[dict[str, Any]]:
    answers = {(answer["kind"], answer["item"]): dict(answer) for answer in shown["answers"]}
    return [
        dict(field)
        | answers.get((field["kind"], field["item"]), NO_ANSWER)
        | {"name": field["kind"] + field["item"], "template": f"rating/widgets/{field['widget']}.html"}
        for field in fields
    ]


def _context(rater: Rater, shown: OwnCase, query: QueryDict) -> dict[str, Any]:
    """Without a `step` in the query, the first step that has no answer is shown."""
    context = frame(rater)
    home, position, count = context["home"], shown["position"], len(shown["questions"])
    before, after, unfinished = listed_fields.neighbours(rater, position)
    following, onward = (f"{home}case/{other}/" if other else f"{home}finish/" for other in (after, unfinished))
    if unfinished and unfinished != after:
        onward += f"?from={position}"
    came_from = _came_from(query, position)
    before = came_from or before
    places = [f"{home}case/{position}/?step={number}" for number in range(1, count + 1)]
    backs = [f"{home}case/{before}/?step={count}" if before else "", *places]
    steps: list[dict[str, Any]] = [
        question
        | {"number": index + 1, "here": places[index], "back": backs[index]}
        | {"skip": [*places, following][index + 1], "onward": [*places, onward][index + 1]}
        for index, question in enumerate(_with_answers(shown["questions"], shown))
    ]
    wanted = [step for step in steps if str(step["number"]) == query.get("step")]
    step = (wanted or [step for step in steps if not step["value"]] or steps)[0]
    beside = [
        field | {"digest": save_requests.digest(field["value"]), "typed": None}
        for field in _with_answers(shown["beside"], shown)
    ]
    drawn = _drawn(shown)
    for response in drawn["responses"]:
        response["hidden"] = response["letter"] not in step["letters"]
        response["fields"] = [field for field in beside if field["letters"] == response["letter"]]
    return {
        **context,
        **drawn,
        "shown": shown,
        "position": position,
        "came_from": came_from,
        "widgets": list(dict.fromkeys(field["widget"] for field in (*steps, *beside))),
        "abstain": ABSTAIN,
        "steps": steps,
        "step": step,
        "onward": onward,
        "beside": beside,
        "case_fields": [field for field in beside if field["place"] == "case"],
    }


def _drawn(shown: Contents) -> dict[str, Any]:
    """What a person typed is shown as typed. What a model wrote is Markdown."""
    turns: list[dict[str, Any]] = [{**turn, "speaker": SPEAKERS[turn["role"]]} for turn in shown["conversation"]]
    responses: list[dict[str, Any]] = [dict(response) for response in shown["responses"]]
    written = [(turn, turn["content"]) for turn in turns if turn["role"] == "assistant"]
    written += [(response, response["text"]) for response in responses]
    for (part, _), html in zip(written, rendered([text for _, text in written], shown["plain_text"]), strict=True):
        part["html"] = html
    return {"conversation": turns, "rubric": shown["rubric"], "responses": responses}


def preview(case: Case, conditions: list[str]) -> dict[str, Any]:
    """The context `shown` of rating/preview.html. The conditions' responses are lettered in the order given."""
    texts = dict(case.responses.values_list("condition", "text"))
    return _drawn(listed_fields.previewed(case, [texts.get(name, "") for name in conditions]))
