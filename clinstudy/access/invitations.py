"""Invitations. One grants nothing until it is accepted, and never opens an account that already exists.

Whoever invites sees the link. Were it a sign-in link, any study's admin could enter anyone's account.
"""

import secrets
from datetime import timedelta
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from analysis.errors import InputError
from clinstudy.access import accounts, mail, members
from clinstudy.core import audit
from clinstudy.core.addresses import absolute
from clinstudy.models import Study
from clinstudy.models.access import Invitation

DAYS = 7


class Invited(NamedTuple):
    email: str
    link: str
    emailed: bool


def live() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__gt=timezone.now()).order_by("id")


def invite(email: str, actor: str, study: Study | None = None, role: str = "", *, send: bool = False) -> Invited:
    """With no study, the invitation is to create studies. It replaces an earlier one to the same person."""
    email = accounts.clean_email(email)
    token = secrets.token_urlsafe(24)
    with transaction.atomic():
        if study:
            members.check_role(role)
            members.refuse_rater(study, email)
            if study.members.filter(active=True, user__email__iexact=email).exists():
                raise InputError(f"{email} is already a member.")
            audit.record(study, actor, "member invited", role=str(role))
        Invitation.objects.filter(Q(email=email, study=study) | Q(expires_at__lte=timezone.now())).delete()
        invitation = Invitation.objects.create(
            token_sha256=accounts.token_hash(token),
            email=email,
            study=study,
            role=role,
            invited_by=actor,
            expires_at=timezone.now() + timedelta(days=DAYS),
        )
    link = absolute(f"/join/{token}/")
    body = f"You are invited {purpose(invitation)}.\n\n{link}\n\nThe link works once, within {DAYS} days.\n"
    return Invited(email, link, send and mail.send(email, "An invitation to clinstudy", body))


def purpose(invitation: Invitation) -> str:
    if invitation.study is None:
        return "to create and run studies on clinstudy"
    role = "an admin" if invitation.role == members.ADMIN else "a researcher"
    return f"to join the study “{invitation.study.title}” as {role}"


def withdraw(invitation: Invitation, actor: str) -> None:
    with transaction.atomic():
        if invitation.study:
            audit.record(invitation.study, actor, "invitation withdrawn", role=invitation.role)
        invitation.delete()


def find(token: str) -> Invitation | None:
    return live().filter(token_sha256=accounts.token_hash(token)).first()


def accept(invitation: Invitation, user: User | None) -> User:
    """`user` has proved that the invited account is theirs. With None, the account is created."""
    with transaction.atomic():
        if not Invitation.objects.filter(pk=invitation.pk).delete()[0]:
            raise InputError("This invitation has already been used or withdrawn.")
        user = user or accounts.create_account(invitation.email)
        if invitation.study:
            members.add_member(invitation.study, user, invitation.role, invitation.invited_by)
        else:
            user.is_staff = True
            user.save(update_fields=["is_staff"])
    return user
