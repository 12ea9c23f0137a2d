"""The live monitor's chats. A worker writes each answer, and the client asks for the turn until its job has ended."""

from typing import Any

from django.shortcuts import get_object_or_404
from rest_framework.fields import BooleanField, CharField, DateTimeField, DictField, FloatField, IntegerField, ListField

from clinstudy.api.routes import STAFF, Call, Routes
from clinstudy.api.shapes import JobStatus, shape, text, whole
from clinstudy.models.probes import Chat, Turn
from clinstudy.probes import chats, registry

route = Routes("Monitor")
CHAT = "monitor/<int:number>/"

NewChat = shape(
    "NewChat",
    model=CharField(help_text="Its Hugging Face id."),
    centers=text("Concept centers, for the leading chapters."),
    role=text("A system sentence."),
    temperature=FloatField(default=chats.TEMPERATURE),
    max_tokens=whole(default=chats.TOKENS),
)
ChatShape = shape("Chat", id=IntegerField(), **NewChat._declared_fields, created_at=DateTimeField())
NewTurn = shape(
    "NewTurn",
    message=CharField(),
    steer=text("`probe.NAME` or `center.LABEL`, for a second, steered answer."),
    dose=FloatField(default=1),
)
Score = shape(
    "MonitorScore",
    series=CharField(help_text="`probe.NAME`, or `center.LABEL` for a leading chapter."),
    score=FloatField(),
    threshold=FloatField(allow_null=True),
    fires=BooleanField(allow_null=True),
)
Reading = shape(
    "MonitorReading",
    text=CharField(help_text="As far as it is written. The scores and token values cover the same text."),
    scores=Score(many=True, required=False),
    offsets=ListField(child=ListField(child=IntegerField()), required=False, help_text="Each token's code points."),
    tokens=DictField(child=ListField(child=FloatField()), required=False, help_text="By series, a value a token."),
    capped=BooleanField(required=False, help_text="Only a whole answer has it."),
)
TurnShape = shape(
    "Turn",
    id=IntegerField(),
    **NewTurn._declared_fields,
    reading=Reading(allow_null=True, help_text="Of the message."),
    answers=Reading(many=True, help_text="The unsteered one first."),
    job=JobStatus(),
)


@route("GET", "monitor/", STAFF, gives=ChatShape, paged=True)
def list_chats(call: Call) -> Any:
    """Your chats, newest first"""
    return chats.chats_of(call.user)


@route("POST", "monitor/", STAFF, takes=NewChat, gives=ChatShape, status=201)
def start_chat(call: Call) -> Chat:
    """Start a chat, for research only"""
    registry.web_model(call.given["model"])
    return chats.start(call.user, **call.given)


@route("GET", CHAT, STAFF, gives=ChatShape)
def get_chat(call: Call, number: int) -> Chat:
    """One of your chats"""
    return get_object_or_404(chats.chats_of(call.user), pk=number)


@route("DELETE", CHAT, STAFF)
def delete_chat(call: Call, number: int) -> None:
    """Delete a chat and its messages"""
    chats.delete(get_chat(call, number))


@route("GET", CHAT + "turns/", STAFF, gives=TurnShape, paged=True)
def list_turns(call: Call, number: int) -> Any:
    """A chat's messages with their answers, oldest first"""
    return chats.turns_of(get_chat(call, number))


@route("POST", CHAT + "turns/", STAFF, takes=NewTurn, gives=TurnShape, status=202)
def send_message(call: Call, number: int) -> Turn:
    """Send a message"""
    return chats.send(get_chat(call, number), **call.given)


@route("GET", CHAT + "turns/<int:turn>/", STAFF, gives=TurnShape)
def get_turn(call: Call, number: int, turn: int) -> Turn:
    """A message, and its answers so far"""
    return get_object_or_404(list_turns(call, number), pk=turn)


@route("POST", CHAT + "stop/", STAFF)
def stop_answer(call: Call, number: int) -> None:
    """Stop the answer that is being written"""
    chats.stop(get_chat(call, number))
