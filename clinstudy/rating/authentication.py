"""Who is rating. The personal link leaves a cookie, and each request checks it, so revoking takes effect at once."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.db.models.functions import Lower
from django.db.models.lookups import Exact
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_safe

from analysis.canonical import sha256
from analysis.tables import valid_text
from clinstudy.core.prepared import prepared
from clinstudy.models import Link, Rater
from clinstudy.rating.withheld_answers import CaseWithheld

View = Callable[..., HttpResponseBase]
COOKIE = "rater"
LOCKED_OUT = "Open your personal link again. If it has expired or was withdrawn, ask the study team for a new one."
WAS_MEMBER = "You have been a member of this study and could see its conditions, so you cannot rate."


def admit(token: str) -> Rater | None:
    """The holder of a working link. Who they are decides, not who else is signed in to the same browser."""
    found = _working_link(sha256(valid_text(token)))
    if not found or found[0].expires_at <= timezone.now():
        return None
    rater = found[0].rater
    if rater.email and _if_ever_member(rater.pk):
        raise PermissionDenied(WAS_MEMBER)
    rater.link = found[0]
    return rater


@prepared
def _working_link(token_sha256: str) -> QuerySet[Link]:
    links = Link.objects.filter(token_sha256=token_sha256, revoked=False, rater__state=Rater.State.ACTIVE)
    return links.select_related("rater__study")


@prepared
def _if_ever_member(rater: int) -> QuerySet[Rater, int]:
    same_address = Exact(Lower("study__members__user__email"), Lower("email"))
    return Rater.objects.filter(same_address, pk=rater).values_list("pk", flat=True)


def signature(rater: Rater) -> str:
    """Names the rater in forms, so that a page left open on a shared computer never saves as the next person."""
    return f"{rater.study.fingerprint[:16]}-{rater.number}"


def rater_view(view: View) -> View:
    """Hands the view the rater, with their study, in place of the slug."""

    @wraps(view)
    def checked(request: HttpRequest, slug: str, **arguments: Any) -> HttpResponseBase:
        rater = admit(request.COOKIES.get(COOKIE, ""))
        if rater is None or rater.study.slug != slug:
            return _locked_out(request, LOCKED_OUT)
        if request.POST.get("rater", signature(rater)) != signature(rater):
            return _locked_out(request, "Another rater's link was opened in this browser. Open your own link again.")
        try:
            return view(request, rater, **arguments)
        except CaseWithheld:
            if not request.accepts("text/html"):
                raise
            return render(request, "rating/withheld.html", {"home": _home(rater), "study": rater.study}, status=409)

    return checked


def _locked_out(request: HttpRequest, message: str) -> HttpResponse:
    """A refused form comes back whole, to be sent again once the link has been opened in another tab."""
    if not request.accepts("text/html"):
        return JsonResponse({"detail": message}, status=403)
    unsent = {name: values for name, values in request.POST.lists() if name != "csrfmiddlewaretoken"}
    return render(request, "rating/locked_out.html", {"message": message, "unsent": unsent}, status=403)


@require_safe
def open_link(request: HttpRequest, token: str) -> HttpResponse:
    """Changes nothing, because mail scanners follow links. The redirect takes the token out of the address bar."""
    rater = admit(token)
    response = redirect(_home(rater) if rater else reverse("rate-expired"))
    response["Referrer-Policy"] = "no-referrer"
    if rater:
        # No expiry date: on a shared computer, closing the browser signs the rater out.
        response.set_cookie(COOKIE, token, path=_home(rater), httponly=True, samesite="Lax", secure=settings.HTTPS)
    return response


def expired(request: HttpRequest) -> HttpResponse:
    message = "This link has expired, was withdrawn or is incomplete. Ask the study team for a new one."
    return render(request, "rating/locked_out.html", {"message": message}, status=403)


def signed_out(request: HttpRequest, rater: Rater) -> HttpResponse:
    response = render(request, "rating/goodbye.html", {"study": rater.study})
    response.delete_cookie(COOKIE, path=_home(rater), samesite="Lax")
    return response


def _home(rater: Rater) -> str:
    return reverse("rate-home", args=[rater.study.slug])
