"""Who may do what in a study. A study that is not yours does not exist."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404

from clinstudy.models import Member

ADMIN, RESEARCHER = Member.Role.ADMIN, Member.Role.RESEARCHER


def member_of(user: Any, slug: str, role: str = RESEARCHER) -> Member:
    """The user's membership, with its study. An admin may do all that a researcher may."""
    members = Member.objects.select_related("study").filter(study__slug=slug, active=True)
    member = members.filter(user=user).first() if user.is_authenticated else None
    if member is None:
        raise Http404
    if role == ADMIN and member.role != ADMIN:
        raise PermissionDenied("Only an admin of this study may do this.")
    return member
