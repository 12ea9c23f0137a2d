"""Your account, and a study's members."""

from typing import Any

from django.shortcuts import get_object_or_404
from rest_framework.fields import BooleanField, CharField, ChoiceField, DateField, DateTimeField, IntegerField

from clinstudy.access import invitations, members
from clinstudy.api.routes import ACCOUNT, ADMIN, MEMBER, STUDY, Call, Routes
from clinstudy.api.shapes import flag, shape
from clinstudy.models import Member

route = Routes("Accounts and members")

ROLE = ChoiceField(Member.Role.values)
Token = shape(
    "Token", id=IntegerField(), name=CharField(), created_at=DateTimeField(), last_used=DateField(allow_null=True)
)
MemberShape = shape(
    "Member", number=IntegerField(), email=CharField(source="user.email"), role=ROLE, active=BooleanField()
)
Invitation = shape("Invitation", id=IntegerField(), email=CharField(), role=ROLE, expires_at=DateTimeField())
NewInvitation = shape("NewInvitation", email=CharField(), role=ROLE, by_email=flag())
Invited = shape(
    "Invited", email=CharField(), link=CharField(help_text="It is not shown again."), emailed=BooleanField()
)


@route("GET", "account/", ACCOUNT, gives=shape("Account", email=CharField(), staff=BooleanField(source="is_staff")))
def get_account(call: Call) -> Any:
    """Whose token this is"""
    return call.user


@route("GET", "account/tokens/", ACCOUNT, gives=Token, paged=True)
def list_tokens(call: Call) -> Any:
    """Your tokens. New ones are made on the account page, so that a leaked token cannot breed"""
    return call.user.api_tokens.order_by("id")


@route("DELETE", "account/tokens/<int:number>/", ACCOUNT)
def revoke_token(call: Call, number: int) -> None:
    """Revoke one of your tokens, by its id"""
    get_object_or_404(call.user.api_tokens, pk=number).delete()


@route("GET", STUDY + "members/", MEMBER, gives=MemberShape, paged=True)
def list_members(call: Call) -> Any:
    """Present and past members"""
    return call.study.members.select_related("user").order_by("number")


def _member(call: Call, number: int) -> Member:
    return get_object_or_404(call.study.members, number=number, active=True)


@route("PUT", STUDY + "members/<int:number>/", ADMIN, takes=shape("NewRole", role=ROLE))
def change_role(call: Call, number: int) -> None:
    """Change a member's role. The last admin stays one"""
    members.change_role(_member(call, number), call.given["role"], call.actor)


@route("DELETE", STUDY + "members/<int:number>/", ADMIN)
def remove_member(call: Call, number: int) -> None:
    """Remove a member"""
    members.remove_member(_member(call, number), call.actor)


@route("GET", STUDY + "invitations/", ADMIN, gives=Invitation, paged=True)
def list_invitations(call: Call) -> Any:
    """Invitations that have not been accepted yet"""
    return invitations.live().filter(study=call.study)


@route("POST", STUDY + "invitations/", ADMIN, takes=NewInvitation, gives=Invited, status=201)
def invite_member(call: Call) -> invitations.Invited:
    """Invite a member, who joins by opening the link"""
    given = call.given
    return invitations.invite(given["email"], call.actor, call.study, given["role"], send=given["by_email"])


@route("DELETE", STUDY + "invitations/<int:number>/", ADMIN)
def withdraw_invitation(call: Call, number: int) -> None:
    """Withdraw an invitation, by its id"""
    invitations.withdraw(get_object_or_404(invitations.live(), study=call.study, pk=number), call.actor)
