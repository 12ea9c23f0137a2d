"""A study's raters, as its team sees them: who they are and how far, but never what they chose."""

from typing import Any

from django.shortcuts import get_object_or_404
from rest_framework.fields import BooleanField, CharField, ChoiceField, IntegerField, ListField

from analysis.errors import InputError
from clinstudy.api.routes import ADMIN, MEMBER, STUDY, Call, Routes
from clinstudy.api.shapes import flag, shape, text, texts, whole
from clinstudy.lifecycle import departures
from clinstudy.models import Rater
from clinstudy.raters import invitations, oversight, roster
from clinstudy.raters.assignments import assign
from clinstudy.raters.pasted_lists import Pasted, read_list

route = Routes("Raters")
ONE = STUDY + "raters/<int:number>/"

Person = shape("Person", name=text(), email=text())
NewRaters = shape(
    "NewRaters",
    raters=ListField(child=Person(), default=list, max_length=roster.MAX_RATERS),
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
    raters=ListField(child=whole(), required=False, max_length=roster.MAX_RATERS, help_text="Their numbers."),
    by_email=BooleanField(default=True, help_text="False refuses the call if it would send mail."),
)
Letter = shape(
    "Letter",
    rater=IntegerField(source="rater.number"),
    link=CharField(help_text="The personal link. It is not shown again. Empty, as is `body`, if it was emailed."),
    subject=CharField(),
    body=CharField(),
    emailed=BooleanField(),
)
Letters = shape("Letters", letters=Letter(many=True))
Previewed = shape(
    "RatersPreview",
    raters=Person(many=True),
    unused=texts("What the pasted list holds besides names and addresses, line by line."),
)
Correction = shape("Correction", name=CharField(required=False), email=CharField(required=False, allow_blank=True))
LinkUse = shape(
    "LinkUse",
    number=IntegerField(),
    mailed=BooleanField(help_text="If not, an admin has seen it."),
    works=BooleanField(),
    answers=IntegerField(help_text="How many were saved through it, counting each change."),
)


def numbered(call: Call, number: int) -> Rater:
    return get_object_or_404(call.study.raters, number=number)


def _chosen(call: Call) -> list[Rater] | None:
    if "raters" not in call.given:
        return None
    found = list(call.study.raters.filter(number__in=call.given["raters"]).order_by("number"))
    if unknown := set(call.given["raters"]) - {rater.number for rater in found}:
        raise InputError(f"The study has no rater {min(unknown)}.")
    return found


def _listed(call: Call) -> Pasted:
    named = [(person["name"], person["email"]) for person in call.given["raters"]]
    pasted = read_list(call.given["pasted"]) if call.given["pasted"] or not named else Pasted([], [])
    return Pasted(named + pasted.people, pasted.unused)


def _allow_mail(call: Call, to: list[Rater]) -> None:
    if not call.given["by_email"] and any(invitations.by_mail(rater.email) for rater in to):
        raise InputError("This server mails links to raters who have an address, and does not show them.")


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
    added = roster.add_raters(call.study, _listed(call).people, call.actor, simulated=call.given["simulated"])
    return {"raters": added}


@route("POST", STUDY + "raters/preview/", ADMIN, takes=NewRaters, gives=Previewed)
def preview_raters(call: Call) -> dict[str, Any]:
    """Who would be added. Nothing is changed"""
    people, unused = _listed(call)
    return {"raters": [{"name": n, "email": e} for n, e in roster.checked(call.study, people)], "unused": unused}


@route("POST", STUDY + "raters/invite/", ADMIN, takes=Writing, gives=Letters)
def invite_raters(call: Call) -> dict[str, Any]:
    """Make a personal link and a letter for the raters named, or for all who have never had a link

    With mail set up, a rater who has an address is sent theirs, and the reply does not hold it. Simulated and
    excluded raters get a link only when they are named.
    """
    chosen = _chosen(call)
    if chosen is None:
        chosen = invitations.uninvited(call.study)
    _allow_mail(call, chosen)
    return {"letters": invitations.invite(call.study, chosen, call.actor)}


@route("POST", STUDY + "raters/remind/", ADMIN, takes=Writing, gives=Letters)
def remind_raters(call: Call) -> dict[str, Any]:
    """Write to those who have cases left, among the raters named or among all

    Raters who are uninvited or excluded, or whose links were revoked, are left out.
    """
    chosen = _chosen(call)
    _allow_mail(call, list(call.study.raters.all()) if chosen is None else chosen)
    return {"letters": invitations.remind(call.study, call.given.get("raters"), call.actor)}


@route("POST", STUDY + "raters/assign/", ADMIN)
def assign_cases(call: Call) -> None:
    """Give cases to raters who have none, as after an interrupted seal. Repeating it is harmless"""
    assign(call.study, call.actor)


@route("PATCH", ONE, ADMIN, takes=Correction, gives=RaterShape)
def correct_rater(call: Call, number: int) -> Rater:
    """Correct a rater's name or address. A new address ends the links that were mailed to the old one"""
    rater = numbered(call, number)
    roster.correct(rater, call.given.get("name", rater.name), call.given.get("email", rater.email), call.actor)
    return rater


@route("GET", ONE + "links/", ADMIN, gives=LinkUse, paged=True)
def list_links(call: Call, number: int) -> list[oversight.LinkUse]:
    """How each of a rater's links reached them, and how many answers came through it"""
    return oversight.links_of(numbered(call, number))


@route("DELETE", ONE + "links/", ADMIN)
def revoke_links(call: Call, number: int) -> None:
    """Revoke all of a rater's links, and so their API access"""
    roster.revoke_links(numbered(call, number), call.actor)


@route("POST", ONE + "replace/", ADMIN, takes=Person, gives=RaterShape, status=201)
def replace_rater(call: Call, number: int) -> Rater:
    """Give a rater's unfinished cases to a newcomer"""
    return departures.replace(numbered(call, number), call.given["name"], call.given["email"], call.actor)


@route("POST", ONE + "withdraw/", ADMIN)
def withdraw_rater(call: Call, number: int) -> None:
    """Record that a rater has withdrawn, on the terms of the sealed consent"""
    departures.withdraw(numbered(call, number), call.actor)


@route("POST", ONE + "erase/", ADMIN)
def erase_rater(call: Call, number: int) -> None:
    """Erase a rater's identity, comments and uploads, for good. The bundle still verifies"""
    departures.erase(numbered(call, number), call.actor)
