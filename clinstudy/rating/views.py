"""A rater's pages around the cases: the welcome, the list, the instructions, finishing and leaving."""

from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.functional import SimpleLazyObject
from django.views.decorators.http import require_POST

from analysis.canonical import sha256
from analysis.tables import valid_text
from clinstudy.markup.markdown import render as markdown
from clinstudy.models import Link, Rater
from clinstudy.rating import renderings, showing, taking_part
from clinstudy.rating.entry import COOKIE, rater_view, signature, signed_out

CASES_PER_PAGE = 200


class BackgroundForm(forms.Form):
    specialty = forms.CharField(
        max_length=taking_part.MAX_BACKGROUND, error_messages={"required": "Enter your specialty or profession."}
    )
    experience = forms.ChoiceField(
        choices=[("", "Choose"), *((level, level) for level in taking_part.EXPERIENCE)],
        error_messages={"required": "Choose your experience."},
    )


class ConsentForm(BackgroundForm):
    agree = forms.BooleanField(error_messages={"required": "To take part, tick the box."})


def frame(rater: Rater) -> dict[str, Any]:
    """The context of rating/site.html."""
    stage = showing.stage(rater)
    return {
        "home": f"/rate/{rater.study.slug}/",
        "title": "clinstudy" if stage == "waiting" else rater.study.title,
        "stage": stage,
        "signature": signature(rater),
        # Read when it is shown, so that it counts whatever this request saves.
        "progress": SimpleLazyObject(lambda: showing.progress(rater)),
        "messages": (),  # these are meant for a member who is signed in to the same browser
    }


@rater_view
def home(request: HttpRequest, rater: Rater) -> HttpResponse:
    """Takes the rater to wherever they left off, on any device."""
    stage = showing.stage(rater)
    if stage == "consent" or request.method == "POST":
        return _introduction(request, rater, ConsentForm, "rating/welcome.html")
    if stage == "rating" and (position := showing.progress(rater)["next"]):
        return redirect("rate-case", rater.study.slug, position)
    return redirect("rate-finish", rater.study.slug)


@rater_view
def about(request: HttpRequest, rater: Rater) -> HttpResponse:
    if showing.stage(rater) in ("waiting", "consent"):
        return redirect("rate-home", rater.study.slug)
    return _introduction(request, rater, BackgroundForm, "rating/about.html")


def _introduction(request: HttpRequest, rater: Rater, kind: type[BackgroundForm], template: str) -> HttpResponse:
    initial = {"specialty": rater.specialty, "experience": rater.experience}
    form = kind(request.POST if request.method == "POST" else None, initial=initial)
    if form.is_valid():
        taking_part.consent(rater, form.cleaned_data["specialty"], form.cleaned_data["experience"])
        renderings.request(rater.study)
        return redirect("rate-home", rater.study.slug)
    overview = showing.overview(rater)
    texts = {name: markdown(overview.get(name, "")) for name in ("instructions", "consent")}
    context = frame(rater) | {"form": form, "overview": overview, "name": rater.name, **texts}
    return render(request, template, context, status=400 if form.errors else 200)


@rater_view
def cases(request: HttpRequest, rater: Rater) -> HttpResponse:
    if showing.stage(rater) != "rating":
        return redirect("rate-home", rater.study.slug)
    context = frame(rater)
    page = Paginator(range(context["progress"]["total"]), CASES_PER_PAGE).get_page(request.GET.get("page"))
    listed = showing.case_list(rater, (page.number - 1) * CASES_PER_PAGE, CASES_PER_PAGE)
    return render(request, "rating/cases.html", context | {"page": page, "cases": listed})


@rater_view
def finish(request: HttpRequest, rater: Rater) -> HttpResponse:
    if showing.stage(rater) == "consent":
        return redirect("rate-home", rater.study.slug)
    if request.method == "POST":
        taking_part.finish(rater)
        return redirect("rate-finish", rater.study.slug)
    context = frame(rater)
    closing = showing.closing_list(rater)
    context |= {
        "left": context["progress"]["total"] - context["progress"]["done"],
        "has_closing_question": bool(rater.study.spec.rating.guess_cases),
        "has_workbook": rater.has_workbook,
        "closing": closing,
        "closing_next": next((case["position"] for case in closing if not case["done"]), None),
    }
    return render(request, "rating/finish.html", context)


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
        from clinstudy.rating import leaving

        leaving.withdraw(rater, rater.actor)
        return _withdrawn(request)
    return render(request, "rating/withdraw.html", frame(rater) | {"overview": showing.overview(rater)})


@require_POST
@rater_view
def sign_out(request: HttpRequest, rater: Rater) -> HttpResponse:
    return signed_out(request, rater)
