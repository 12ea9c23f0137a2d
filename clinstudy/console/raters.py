"""The raters: inviting them, following their progress, and what happens when one leaves."""

import re
from collections import Counter

from django import forms
from django.conf import settings
from django.contrib import messages
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from analysis.number_text import counted
from clinstudy.access import mail
from clinstudy.access.decorators import study_view
from clinstudy.access.roles import ADMIN
from clinstudy.console.pages import (
    Paragraphs,
    paged,
    refusals_in,
    sent,
    show,
    study_page,
    tick,
    unknown_action,
)
from clinstudy.core.states import DRAFT
from clinstudy.lifecycle import departures
from clinstudy.models import Member, Rater
from clinstudy.raters import invitations
from clinstudy.raters.assignments import assign
from clinstudy.raters.oversight import links_of, progress
from clinstudy.raters.pasted_lists import Pasted, read_list
from clinstudy.raters.roster import add_raters, checked, correct, revoke_links


class PeopleForm(forms.Form):
    people = Paragraphs(
        "Names and email addresses",
        help_text="One rater a line, or pasted from a spreadsheet or an email's To line. A name alone is enough.",
    )


class PersonForm(forms.Form):
    name = forms.CharField(label="Name", max_length=200)
    email = forms.EmailField(label="Email address", required=False, help_text="Optional.")


class ReplaceForm(PersonForm):
    name = forms.CharField(label="The new rater's name", max_length=200)


class SureForm(forms.Form):
    sure = tick("I understand that this cannot be undone", required=True)


@study_page
def raters(request: HttpRequest, member: Member) -> HttpResponse:
    study, action = member.study, request.POST.get("action")
    form = PeopleForm(request.POST if action in ("preview", "add") else None)
    if form.is_valid():
        with refusals_in(form):
            pasted = read_list(form.cleaned_data["people"])
            if action == "preview":
                return _preview(request, member, form, pasted)
            return _welcome(request, member, add_raters(study, pasted.people, member.actor))
    if action == "invite":
        uninvited = invitations.uninvited(study, _counted_on_button(request))
        return _letters(request, member, invitations.invite(study, uninvited, member.actor))
    if action == "remind":
        return _letters(request, member, invitations.remind(study, _counted_on_button(request), member.actor))
    if action == "assign":
        assign(study, member.actor)
        return redirect("raters", study.slug)
    rows = progress(study)
    return show(
        request,
        member,
        "raters",
        form=form,
        page=paged(request, rows),
        to_invite=[row.rater.number for row in rows if row.to_invite],
        to_remind=[row.rater.number for row in rows if row.to_remind],
        unassigned=any(row.present and not row.total for row in rows),
        mail=mail.available(),
    )


def _counted_on_button(request: HttpRequest) -> set[int] | None:
    """The raters' numbers, so that a page left open writes to nobody whom its button did not count."""
    numbers = request.POST.get(f"to_{request.POST['action']}")
    return None if numbers is None else {int(number) for number in re.findall(r"[0-9]{1,9}", numbers)}


def _preview(request: HttpRequest, member: Member, form: PeopleForm, pasted: Pasted) -> HttpResponse:
    people = checked(member.study, pasted.people)
    names = [*member.study.raters.values_list("name", flat=True), *(name for name, _ in people)]
    bearers = Counter(name.casefold() for name in names)
    rows = [
        {"name": name, "email": email, "mailed": invitations.by_mail(email), "namesake": bearers[name.casefold()] > 1}
        for name, email in people
    ]
    return show(request, member, "raters_preview", form=form, rows=rows, unused=pasted.unused, status_code=200)


def _welcome(request: HttpRequest, member: Member, added: list[Rater]) -> HttpResponse:
    if member.study.rating_open:
        return _letters(request, member, invitations.invite(member.study, added, member.actor))
    when = "the study is sealed" if member.study.state == DRAFT else "rating is reopened"
    messages.success(request, f"{counted(len(added), 'rater')} added. You can invite them once {when}.")
    return redirect("raters", member.study.slug)


def _letters(request: HttpRequest, member: Member, letters: list[invitations.Letter]) -> HttpResponse:
    """Shown at once, since only the links' hashes are kept."""
    by_hand = [letter for letter in letters if not letter.emailed]
    failed = any(invitations.by_mail(letter.rater.email) for letter in by_hand)
    context = {"emailed": len(letters) - len(by_hand), "failed": failed, "local_only": not settings.PUBLIC_URL}
    return show(request, member, "letters", letters=by_hand, status_code=200, **context)


@study_view(ADMIN)
def rater(request: HttpRequest, member: Member, number: int) -> HttpResponse:
    study, action = member.study, request.POST.get("action")
    person = get_object_or_404(study.raters, number=number)
    correction = PersonForm(*sent(request, "correct"), initial=model_to_dict(person), prefix="correct")
    replace = ReplaceForm(*sent(request, "replace"))
    sure = {name: SureForm(*sent(request, name), prefix=name) for name in ("withdraw", "erase")}
    if correction.is_valid():
        with refusals_in(correction):
            readdressed = correct(person, actor=member.actor, **correction.cleaned_data)
            if readdressed and person.links.filter(mailed=True).exists():
                messages.warning(request, "The links mailed to the old address no longer work. Give them a new link.")
            messages.success(request, "The correction is saved.")
            return redirect("rater", study.slug, number)
    elif replace.is_valid():
        with refusals_in(replace):
            return _welcome(request, member, [departures.replace(person, actor=member.actor, **replace.cleaned_data)])
    elif action == "link":
        return _letters(request, member, invitations.invite(study, [person], member.actor))
    elif action == "remind":
        return _letters(request, member, invitations.remind(study, [number], member.actor))
    elif action in ENDINGS and (action not in sure or sure[action].is_valid()):
        end, said = ENDINGS[action]
        end(person, member.actor)
        messages.success(request, said)
        return redirect("rater", study.slug, number)
    elif request.method == "POST" and action not in ("correct", "replace", *sure):
        raise unknown_action()
    (row,) = progress(study, number)
    context = {"row": row, "rater": row.rater, "links": links_of(person), "mailed": invitations.by_mail(person.email)}
    return show(request, member, "rater", correction=correction, replace=replace, **context, **sure)


ENDINGS = {
    "revoke": (revoke_links, "Their links no longer work."),
    "withdraw": (departures.withdraw, "The rater has been withdrawn."),
    "erase": (departures.erase, "Their name, address, background, comments and workbooks have been erased."),
}
