"""The checks that every signed-in page begins with."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponseBase

from clinstudy.access.repeated_forms import View, once
from clinstudy.access.roles import RESEARCHER, member_of, require_staff


def account_view(view: View) -> View:
    return login_required(once(view))


def study_view(role: str = RESEARCHER) -> Callable[[View], View]:
    """Hands the view the user's membership in place of the slug."""

    def decorate(view: View) -> View:
        @wraps(view)
        def checked(request: HttpRequest, slug: str, **arguments: Any) -> HttpResponseBase:
            return view(request, member_of(request.user, slug, role), **arguments)

        return account_view(checked)

    return decorate


def staff_view(view: View) -> View:
    @wraps(view)
    def checked(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        require_staff(request.user)
        return view(request, **arguments)

    return account_view(checked)
