"""The monitor's conversations. Each belongs to the person who started it, and a worker writes its answers."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from analysis.errors import InputError
from analysis.scores import PROBE_PREFIX
from analysis.tables import valid_text
from clinstudy.core.center_sets import center_set
from clinstudy.models import Job
from clinstudy.models.probes import Chat, Turn
from clinstudy.probes.readings import CENTER_PREFIX, title
from clinstudy.queue import dispatch
from clinstudy.responses.probe_lookup import live_probes, scores_kind
from generation.probes.pairs import MOST_CHARACTERS, RESPONSE

TEMPERATURE, TOKENS = 0.5, 256
MOST_TOKENS, MOST_TURNS, MOST_WAITING, MOST_DOSE = 2048, 40, 3, 20


def chats_of(user: Any) -> QuerySet[Chat]:
    return Chat.objects.filter(owner=user.pk).order_by("-id")


def turns_of(chat: Chat) -> QuerySet[Turn]:
    # The job is read with the turn, in one query, so that a finished job never comes with unfinished answers.
    return chat.turns.select_related("job").order_by("id")


def start(
    owner: Any,
    model: str,
    centers: str = "",
    role: str = "",
    temperature: float = TEMPERATURE,
    max_tokens: int = TOKENS,
) -> Chat:
    if centers and (fitted_for := center_set(centers).model) != model:
        raise InputError(f"The centers {centers!r} were fitted for {fitted_for}, not for {model}.")
    if not (0 <= temperature <= 5 and 1 <= max_tokens <= MOST_TOKENS):
        raise InputError(f"The temperature runs from 0 to 5, and an answer from 1 to {MOST_TOKENS:,} tokens.")
    settings = {"centers": centers, "role": _text(role), "temperature": temperature, "max_tokens": max_tokens}
    return Chat.objects.create(owner=owner, model=model, **settings)


def _text(typed: str) -> str:
    text = valid_text(typed).replace("\r\n", "\n").strip()
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"This text has {len(text):,} characters. The limit is {MOST_CHARACTERS:,}.")
    return text


def steering_choices(chat: Chat) -> list[tuple[str, str]]:
    probes = [PROBE_PREFIX + p.name for p in live_probes().filter(model=chat.model) if scores_kind(p, RESPONSE)]
    labels = center_set(chat.centers).about["labels"] if chat.centers else []
    series = [*probes, *(CENTER_PREFIX + label for label in labels)]
    return [(each, f"{each.partition('.')[0].capitalize()}: {title(each)}") for each in series]


def send(chat: Chat, message: str, steer: str = "", dose: float = 1) -> Turn:
    """With `steer`, the worker writes two answers from one seed."""
    message = _text(message)
    if not message:
        raise InputError("Type a message.")
    if steer and steer not in dict(steering_choices(chat)):
        raise InputError(f"This chat cannot steer along {steer[:70]!r}. Name a live probe.NAME or a center.LABEL.")
    if steer and not abs(dose) <= MOST_DOSE:
        raise InputError(f"The dose runs from -{MOST_DOSE} to {MOST_DOSE}.")
    with transaction.atomic():
        list(Chat.objects.filter(owner=chat.owner_id).order_by("id").select_for_update().only("id"))
        waiting = Turn.objects.filter(chat__owner=chat.owner_id, job__state__in=Job.OPEN)
        if waiting.filter(chat=chat).exists():
            raise InputError("The last answer is still being written. Wait for it, or stop it.")
        if waiting.count() >= MOST_WAITING:
            raise InputError(f"{MOST_WAITING} of your chats are waiting for answers already.")
        if chat.turns.count() >= MOST_TURNS:
            raise InputError(f"A chat holds {MOST_TURNS} messages. Start a new one.")
        job = dispatch.enqueue("chat", owner=chat.owner)
        return chat.turns.create(job=job, message=message, steer=steer, dose=dose if steer else 0)


def conversation(turn: Turn) -> list[dict[str, str]]:
    """The chat goes on from its unsteered answers. A message that got no whole answer is left out."""
    messages = [{"role": "system", "content": turn.chat.role}] if turn.chat.role else []
    for earlier in turns_of(turn.chat).filter(pk__lt=turn.pk, job__state=Job.State.DONE):
        answer = earlier.answers[0]["text"]
        messages += [{"role": "user", "content": earlier.message}, {"role": "assistant", "content": answer}]
    return [*messages, {"role": "user", "content": turn.message}]


def stop(chat: Chat) -> None:
    for job in Job.objects.filter(turn__chat=chat, state__in=Job.OPEN):
        dispatch.cancel(job)


def delete(chat: Chat) -> None:
    stop(chat)
    chat.delete()
