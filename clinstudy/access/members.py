"""A study's admins and researchers. The audit trail knows them only by number."""

from typing import Any

from django.db import transaction
from django.db.models import Max

from analysis.errors import InputError
from clinstudy.core import audit
from clinstudy.core.states import SEALED, WrongState, lock
from clinstudy.models import Member, Study

ADMIN = Member.Role.ADMIN


def check_role(role: str) -> None:
    if role not in Member.Role.values:
        raise InputError("The role is either admin or researcher.")


def refuse_rater(study: Study, email: str) -> None:
    if email and study.raters.filter(email=email.lower()).exists():
        raise InputError(f"{email} is a rater in {study.slug}, and so cannot be among those who see its conditions.")


def add_member(study: Study, user: Any, role: str, actor: str) -> Member:
    """Someone who comes back gets their old number."""
    check_role(role)
    with transaction.atomic():
        lock(study)
        refuse_rater(study, user.email)
        last = study.members.aggregate(last=Max("number"))["last"] or 0
        member = study.members.filter(user=user).first() or Member(study=study, user=user, number=last + 1)
        if member.pk and member.active:
            return member
        member.role, member.active = role, True
        member.save()
        audit.record(study, actor, "member added", member=member.number, role=str(role))
    return member


def adopt_studies(user: Any) -> None:
    """A study made by command has no member, so it goes to the installation's first admin."""
    if user.is_superuser:
        for study in Study.objects.filter(members=None):
            add_member(study, user, ADMIN, audit.COMMAND_LINE)


def change_role(member: Member, role: str, actor: str) -> None:
    check_role(role)
    with transaction.atomic():
        _lock(member)
        if role != member.role:
            _step_down(member, actor)
            member.role = role
            member.save(update_fields=["role"])
            audit.record(member.study, actor, "role changed", member=member.number, role=str(role))


def remove_member(member: Member, actor: str) -> None:
    with transaction.atomic():
        _lock(member)
        _step_down(member, actor)
        member.active = False
        member.save(update_fields=["active"])
        audit.record(member.study, actor, "member removed", member=member.number)


def _lock(member: Member) -> None:
    lock(member.study)
    member.refresh_from_db(fields=["role", "active"])
    if not member.active:
        raise WrongState("That person is no longer a member.")


def _step_down(member: Member, actor: str) -> None:
    if member.role != ADMIN:
        return
    admins = member.study.members.filter(active=True, role=ADMIN, user__is_active=True)
    if not admins.exclude(pk=member.pk).exists():
        raise WrongState("A study needs an admin. Make someone else an admin first.")
    # They have seen these links, and could let themselves back in with one.
    member.study.invitations.filter(invited_by=member.actor).delete()
    withdraw_request_to_unseal(member, actor)


def withdraw_request_to_unseal(member: Member, actor: str) -> None:
    """A request lasts only while whoever made it is an admin."""
    asked = Study.objects.filter(pk=member.study_id, state=SEALED, unseal_requested_by=member.actor)
    if asked.update(unseal_requested_by=""):
        audit.record(member.study, actor, "request to unseal withdrawn", member=member.number)
