"""The live monitor. No request here waits for the model: the page polls a turn until its job has ended."""

from typing import Any

from django.db.models import OuterRef, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from clinstudy.access.decorators import staff_view
from clinstudy.console.pages import paged, refusals_in, sent, unconfirmed
from clinstudy.console.probe_forms import ChatForm, MessageForm, known_models
from clinstudy.models.probes import Turn
from clinstudy.probes import chats, readings
from clinstudy.queue.dispatch import live_workers
from clinstudy.queue.kinds import MODEL
from clinstudy.responses import probe_lookup


@staff_view
def monitor(request: HttpRequest) -> HttpResponse:
    models = known_models()
    form = ChatForm(*sent(request), initial={"model": request.GET.get("model") or models[0]})
    if form.is_valid():
        with refusals_in(form):
            return redirect("chat", chats.start(request.user, **form.cleaned_data).pk)
    opening = Turn.objects.filter(chat=OuterRef("pk")).order_by("id").values("message")[:1]
    page = paged(request, chats.chats_of(request.user).annotate(opening=Subquery(opening)))
    context = {"form": form, "models": models, "page": page, "probes": probe_lookup.live_probes()}
    return render(request, "probes/monitor.html", context, status=400 if form.is_bound else 200)


def _shown(request: HttpRequest, turn: Turn) -> dict[str, Any]:
    unserved = turn.busy and not live_workers().filter(queue=MODEL).exists()
    return readings.shown(turn, request.GET.get("shade", "")) | {"unserved": unserved}


@staff_view
def chat(request: HttpRequest, number: int) -> HttpResponse:
    found = get_object_or_404(chats.chats_of(request.user), pk=number)
    match request.POST.get("action"):
        case "stop":
            chats.stop(found)
            return redirect("chat", number)
        case "delete":
            consequence = "Its messages, answers and scores are lost for good."
            if page := unconfirmed(request, "Delete this chat?", consequence, "Delete the chat", request.path):
                return page
            chats.delete(found)
            return redirect("monitor")
    turns = list(chats.turns_of(found))
    initial = {"steer": turns[-1].steer, "dose": turns[-1].dose or 1} if turns else {}
    form = MessageForm(*sent(request), chat=found, initial=initial)
    if form.is_valid():
        with refusals_in(form):
            new = chats.send(found, **form.cleaned_data)
            return redirect(f"{reverse('chat', args=[number])}#turn-{new.pk}")
    context = {
        "chat": found,
        "form": form,
        "turns": [_shown(request, turn) for turn in turns],
        "probes": probe_lookup.live_probes().filter(model=found.model),
    }
    return render(request, "probes/chat.html", context, status=400 if form.is_bound else 200)


@staff_view
def turn(request: HttpRequest, number: int, turn: int) -> HttpResponse:
    found = get_object_or_404(chats.chats_of(request.user), pk=number)
    return render(
        request, "probes/turn.html", {"shown": _shown(request, get_object_or_404(chats.turns_of(found), pk=turn))}
    )
