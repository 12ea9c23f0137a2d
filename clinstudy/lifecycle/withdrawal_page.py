"""The page on which a rater withdraws. Unlike their other pages, it reaches exclusions and stored results."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from analysis.canonical import sha256
from analysis.tables import valid_text
from clinstudy.lifecycle import departures
from clinstudy.models import Link, Rater
from clinstudy.rating import listed_fields
from clinstudy.rating.authentication import COOKIE, rater_view
from clinstudy.rating.pages import frame


def withdraw(request: HttpRequest, slug: str) -> HttpResponseBase:
    """The dead link's cookie is left in place, so that a second click or a reload is told the same as the first."""
    link = Link.objects.filter(token_sha256=sha256(valid_text(request.COOKIES.get(COOKIE, ""))))
    if link.filter(rater__study__slug=slug, rater__state=Rater.State.WITHDRAWN).exists():
        return _withdrawn(request)
    return _withdraw(request, slug)


def _withdrawn(request: HttpRequest) -> HttpResponse:
    return render(request, "rating/goodbye.html", {"withdrawn": True, "messages": ()})


@rater_view
def _withdraw(request: HttpRequest, rater: Rater) -> HttpResponse:
    if request.method == "POST":
        departures.withdraw(rater, rater.actor)
        return _withdrawn(request)
    return render(request, "rating/withdraw.html", frame(rater) | {"overview": listed_fields.overview(rater)})
