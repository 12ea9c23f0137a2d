"""A study's members: inviting them, changing their roles and removing them."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from analysis.errors import InputError
from clinstudy.access import invitations, mail, members
from clinstudy.access.decorators import study_view
from clinstudy.access.roles import ADMIN, RESEARCHER
from clinstudy.console.account import send_invitation
from clinstudy.console.account_forms import MemberForm
from clinstudy.console.pages import unconfirmed
from clinstudy.models import Member


def _members_page(request: HttpRequest, member: Member, **shown: Any) -> HttpResponse:
    context = {
        "study": member.study,
        "member": member,
        "members": member.study.members.select_related("user").order_by("number"),
        "invite": MemberForm(),
        "invitations": invitations.live().filter(study=member.study),
        "mail": mail.available(),
    }
    return render(request, "access/members.html", context | shown)


members_page = study_view()(require_safe(_members_page))


@study_view(ADMIN)
def invite_member(request: HttpRequest, member: Member) -> HttpResponse:
    if request.method != "POST":
        return redirect("members", member.study.slug)
    return _members_page(
        request, member, **send_invitation(request, MemberForm(request.POST), member.actor, member.study)
    )


@study_view(ADMIN)
@require_POST
def withdraw_invitation(request: HttpRequest, member: Member, number: int) -> HttpResponse:
    invitations.withdraw(get_object_or_404(invitations.live(), study=member.study, pk=number), member.actor)
    return redirect("members", member.study.slug)


@study_view(ADMIN)
def change_member(request: HttpRequest, member: Member, number: int) -> HttpResponse:
    other = get_object_or_404(member.study.members, number=number, active=True)
    if request.method != "POST":
        return redirect("members", member.study.slug)
    if page := _ask_first(request, member, other):
        return page
    try:
        if "remove" in request.POST:
            members.remove_member(other, member.actor)
        else:
            members.change_role(other, request.POST.get("role", ""), member.actor)
    except InputError as error:
        messages.error(request, str(error))
    return redirect("home") if other == member and not other.active else redirect("members", member.study.slug)


def _ask_first(request: HttpRequest, member: Member, other: Member) -> HttpResponse | None:
    """Asks about the changes that this admin could not take back alone."""
    back = reverse("members", args=[member.study.slug])
    if "remove" in request.POST and other == member:
        return unconfirmed(request, "Leave this study?", "Only another admin can invite you back.", "Leave", back)
    if "remove" in request.POST:
        question = f"Remove {other.user.email or 'the first admin'} from this study?"
        return unconfirmed(request, question, "They lose access until they accept a new invitation.", "Remove", back)
    if other == member and request.POST.get("role") == RESEARCHER:
        consequence = "You could then only read, until another admin makes you an admin again."
        return unconfirmed(request, "Stop being an admin?", consequence, "Make me a researcher", back)
    return None
