"""The raters: inviting them, following their progress, and what happens when one leaves."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect

from clinstudy.access import mail
from clinstudy.access.decorators import study_view
from clinstudy.access.roles import ADMIN
from clinstudy.blinding.exclusions import standing
from clinstudy.console.pages import (
    Paragraphs,
    counted,
    paged,
    refusals_in,
    sent,
    show,
    study_page,
    tick,
    unknown_action,
)
from clinstudy.models import Member, Rater
from clinstudy.rating import invitations, leaving
from clinstudy.rating.assignments import assign
from clinstudy.rating.oversight import progress
from clinstudy.rating.pasted import parse_people
from clinstudy.rating.raters import add_raters, revoke_links
from clinstudy.studies.states import DRAFT, SEALED, WrongState, require


class PeopleForm(forms.Form):
    people = Paragraphs(
        "Names and email addresses",
        help_text="One rater a line, or pasted from a spreadsheet or an email's To line. A name alone is enough.",
    )


class ReplaceForm(forms.Form):
    name = forms.CharField(label="The new rater's name", max_length=200)
    email = forms.EmailField(label="Their email address", required=False, help_text="Optional.")


class SureForm(forms.Form):
    sure = tick("I understand that this cannot be undone", required=True)


@study_page
def raters(request: HttpRequest, member: Member) -> HttpResponse:
    study, form, action = member.study, PeopleForm(*sent(request, "add")), request.POST.get("action")
    if form.is_valid():
        with refusals_in(form):
            added = add_raters(study, parse_people(form.cleaned_data["people"]), member.actor)
            return _welcome(request, member, added)
    rows = progress(study)
    uninvited = [row.rater for row in rows if row.present and not row.invited and not row.rater.simulated]
    if action == "invite":
        return _letters(request, member, invitations.invite, uninvited)
    if action == "remind":
        return _letters(request, member, invitations.remind, None)
    if action == "assign":
        require(study, SEALED)
        assign(study, member.actor)
        return redirect("raters", study.slug)
    return show(
        request,
        member,
        "raters",
        form=form,
        page=paged(request, rows),
        uninvited=len(uninvited),
        owing=sum(row.owes and row.invited for row in rows),
        unassigned=any(row.present and not row.total for row in rows),
        excluded={row.rater_id for row in standing(study)},
        mail=mail.available(),
    )


def _welcome(request: HttpRequest, member: Member, added: list[Rater]) -> HttpResponse:
    if member.study.rating_open:
        return _letters(request, member, invitations.invite, added)
    when = "the study is sealed" if member.study.state == DRAFT else "rating is reopened"
    messages.success(request, f"{counted(len(added), 'rater')} added. You can invite them once {when}.")
    return redirect("raters", member.study.slug)


def _letters(request: HttpRequest, member: Member, write: Any, to: list[Rater] | None) -> HttpResponse:
    """Shown at once and never stored, since only the links' hashes are kept."""
    by_email = "by_email" in request.POST
    letters = write(member.study, to, member.actor, by_email=by_email)
    by_hand = [letter for letter in letters if not letter.emailed]
    failed = by_email and any(letter.rater.email for letter in by_hand)
    context = {"emailed": len(letters) - len(by_hand), "failed": failed, "local_only": not settings.PUBLIC_URL}
    return show(request, member, "letters", letters=by_hand, status_code=200, **context)


@study_view(ADMIN)
def rater(request: HttpRequest, member: Member, number: int) -> HttpResponse:
    study, action = member.study, request.POST.get("action")
    if not (rows := progress(study, number)):
        raise Http404
    person = rows[0].rater
    replace = ReplaceForm(*sent(request, "replace"))
    sure = {name: SureForm(*sent(request, name), prefix=name) for name in ("withdraw", "erase")}
    if replace.is_valid():
        with refusals_in(replace):
            return _welcome(request, member, [leaving.replace(person, actor=member.actor, **replace.cleaned_data)])
    elif action in ("link", "remind"):
        if not rows[0].present:
            raise WrongState(f"{person.pseudonym} has left the study.")
        return _letters(request, member, invitations.invite if action == "link" else invitations.remind, [person])
    elif action in ENDINGS and (action not in sure or sure[action].is_valid()):
        end, said = ENDINGS[action]
        end(person, member.actor)
        messages.success(request, said)
        return redirect("rater", study.slug, number)
    elif request.method == "POST" and action not in ("replace", *sure):
        raise unknown_action()
    return show(request, member, "rater", row=rows[0], rater=person, replace=replace, mail=mail.available(), **sure)


ENDINGS = {
    "revoke": (revoke_links, "Their links no longer work."),
    "withdraw": (leaving.withdraw, "The rater has been withdrawn."),
    "erase": (leaving.erase, "Their name, address, background, comments and workbooks have been erased."),
}
