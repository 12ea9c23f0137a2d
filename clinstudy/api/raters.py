"""A study's raters, as its team sees them: who they are and how far, but never what they chose."""

from typing import Any

from django.shortcuts import get_object_or_404
from rest_framework.fields import BooleanField, CharField, ChoiceField, IntegerField, ListField

from analysis.errors import InputError
from clinstudy.api.routes import ADMIN, MEMBER, STUDY, Call, Routes
from clinstudy.api.shapes import flag, shape, text, whole
from clinstudy.models import Rater
from clinstudy.rating import invitations, leaving, oversight, raters
from clinstudy.rating.assignments import assign
from clinstudy.rating.pasted import parse_people
from clinstudy.studies.states import SEALED, require

route = Routes("Raters")
ONE = STUDY + "raters/<int:number>/"

Person = shape("Person", name=text(), email=text())
NewRaters = shape(
    "NewRaters",
    raters=ListField(child=Person(), default=list, max_length=raters.MAX_RATERS),
    pasted=text("A list as people paste it, from a spreadsheet or an email's To line."),
    simulated=flag("They are programs, not people. Every output then says so."),
)
RaterShape = shape(
    "Rater",
    number=IntegerField(),
    name=CharField(),
    email=CharField(),
    state=ChoiceField(Rater.State.values),
    simulated=BooleanField(),
    erased=BooleanField(),
    has_workbook=BooleanField(),
)
Progress = shape(
    "RaterProgress",
    number=IntegerField(source="rater.number"),
    pseudonym=CharField(source="rater.pseudonym"),
    status=CharField(),
    done=IntegerField(),
    total=IntegerField(),
)
Writing = shape(
    "Writing",
    raters=ListField(child=whole(), required=False, max_length=raters.MAX_RATERS, help_text="Their numbers."),
    by_email=flag(),
)
Letter = shape(
    "Letter",
    rater=IntegerField(source="rater.number"),
    link=CharField(help_text="The personal link. It is not shown again."),
    subject=CharField(),
    body=CharField(),
    emailed=BooleanField(),
)
Letters = shape("Letters", letters=Letter(many=True))


def numbered(call: Call, number: int) -> Rater:
    return get_object_or_404(call.study.raters, number=number)


def _chosen(call: Call) -> list[Rater] | None:
    if "raters" not in call.given:
        return None
    found = list(call.study.raters.filter(number__in=call.given["raters"]).order_by("number"))
    if unknown := set(call.given["raters"]) - {rater.number for rater in found}:
        raise InputError(f"The study has no rater {min(unknown)}.")
    return found


@route("GET", STUDY + "progress/", MEMBER, gives=Progress, paged=True)
def list_progress(call: Call) -> list[oversight.Progress]:
    """How many cases each rater has finished"""
    return oversight.progress(call.study)


@route("GET", STUDY + "raters/", ADMIN, gives=RaterShape, paged=True)
def list_raters(call: Call) -> Any:
    """Who the raters are"""
    return call.study.raters.order_by("number")


@route(
    "POST", STUDY + "raters/", ADMIN, takes=NewRaters, gives=shape("Added", raters=RaterShape(many=True)), status=201
)
def add_raters(call: Call) -> dict[str, list[Rater]]:
    """Add raters, all or none, and give them their cases"""
    people = [(person["name"], person["email"]) for person in call.given["raters"]]
    if call.given["pasted"] or not people:
        people += parse_people(call.given["pasted"])
    return {"raters": raters.add_raters(call.study, people, call.actor, simulated=call.given["simulated"])}


@route("POST", STUDY + "raters/invite/", ADMIN, takes=Writing, gives=Letters)
def invite_raters(call: Call) -> dict[str, Any]:
    """Make a personal link and a letter for the raters named, or for all who have never had a link"""
    chosen = _chosen(call)
    if chosen is None:
        rows = oversight.progress(call.study)
        chosen = [row.rater for row in rows if row.present and not (row.invited or row.rater.simulated)]
    return {"letters": invitations.invite(call.study, chosen, call.actor, by_email=call.given["by_email"])}


@route("POST", STUDY + "raters/remind/", ADMIN, takes=Writing, gives=Letters)
def remind_raters(call: Call) -> dict[str, Any]:
    """Write to those who have cases left, among the raters named or among all"""
    return {"letters": invitations.remind(call.study, _chosen(call), call.actor, by_email=call.given["by_email"])}


@route("POST", STUDY + "raters/assign/", ADMIN)
def assign_cases(call: Call) -> None:
    """Give cases to raters who have none, as after an interrupted seal. Repeating it is harmless"""
    require(call.study, SEALED)
    assign(call.study, call.actor)


@route("DELETE", ONE + "links/", ADMIN)
def revoke_links(call: Call, number: int) -> None:
    """Revoke all of a rater's links, and so their API access"""
    raters.revoke_links(numbered(call, number), call.actor)


@route("POST", ONE + "replace/", ADMIN, takes=Person, gives=RaterShape, status=201)
def replace_rater(call: Call, number: int) -> Rater:
    """Give a rater's unfinished cases to a newcomer"""
    return leaving.replace(numbered(call, number), call.given["name"], call.given["email"], call.actor)


@route("POST", ONE + "withdraw/", ADMIN)
def withdraw_rater(call: Call, number: int) -> None:
    """Record that a rater has withdrawn, on the terms of the sealed consent"""
    leaving.withdraw(numbered(call, number), call.actor)


@route("POST", ONE + "erase/", ADMIN)
def erase_rater(call: Call, number: int) -> None:
    """Erase a rater's identity, comments and uploads, for good. The bundle still verifies"""
    leaving.erase(numbered(call, number), call.actor)
