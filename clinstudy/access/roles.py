"""Who may do what in a study. A study that is not yours does not exist."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404

from clinstudy.access.members import adopt_studies
from clinstudy.models import Member

ADMIN, RESEARCHER = Member.Role.ADMIN, Member.Role.RESEARCHER


def memberships(user: Any) -> QuerySet[Member]:
    """The user's places in studies, each with its study."""
    adopt_studies(user)
    return Member.objects.select_related("study").filter(user=user, active=True)


def member_of(user: Any, slug: str, role: str = RESEARCHER) -> Member:
    """The user's membership, with its study. An admin may do all that a researcher may."""
    member = memberships(user).filter(study__slug=slug).first() if user.is_authenticated else None
    if member is None:
        raise Http404
    if role == ADMIN:
        require_admin(member)
    return member


def require_admin(member: Member) -> None:
    if member.role != ADMIN:
        raise PermissionDenied("Only an admin of this study may do this.")


def require_staff(user: Any) -> None:
    if not user.is_staff:
        raise PermissionDenied("Your account can work only in the studies that it was invited to.")
