"""A rater's pages around the cases: the welcome, the list, the instructions, finishing and signing out."""

from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.functional import SimpleLazyObject
from django.views.decorators.http import require_POST

from clinstudy.markup.markdown import render as markdown
from clinstudy.models import Rater
from clinstudy.rating import fragments, listed_fields, participation, renderings
from clinstudy.rating.authentication import rater_view, signature, signed_out

CASES_PER_PAGE = 200


class BackgroundForm(forms.Form):
    specialty = forms.CharField(
        max_length=participation.MAX_BACKGROUND, error_messages={"required": "Enter your specialty or profession."}
    )
    experience = forms.ChoiceField(
        choices=[("", "Choose"), *((level, level) for level in participation.EXPERIENCE)],
        error_messages={"required": "Choose your experience."},
    )


class ConsentForm(BackgroundForm):
    agree = forms.BooleanField(error_messages={"required": "To take part, tick the box."})


def frame(rater: Rater) -> dict[str, Any]:
    """The context of rating/site.html."""
    stage = listed_fields.stage(rater)
    return {
        "home": f"/rate/{rater.study.slug}/",
        "title": "clinstudy" if stage == "waiting" else rater.study.title,
        "stage": stage,
        "head": fragments.head(),
        "signature": signature(rater),
        # Read when it is shown, so that it counts whatever this request saves.
        "progress": SimpleLazyObject(lambda: listed_fields.progress(rater)),
        "messages": (),  # these are meant for a member who is signed in to the same browser
    }


@rater_view
def home(request: HttpRequest, rater: Rater) -> HttpResponse:
    """Takes the rater to wherever they left off, on any device."""
    stage = listed_fields.stage(rater)
    if stage == "consent" or request.method == "POST":
        return _introduction(request, rater, ConsentForm, "rating/welcome.html")
    if stage == "rating" and (position := listed_fields.progress(rater)["next"]):
        return redirect("rate-case", rater.study.slug, position)
    return redirect("rate-finish", rater.study.slug)


@rater_view
def about(request: HttpRequest, rater: Rater) -> HttpResponse:
    if listed_fields.stage(rater) in ("waiting", "consent"):
        return redirect("rate-home", rater.study.slug)
    return _introduction(request, rater, BackgroundForm, "rating/about.html")


def _introduction(request: HttpRequest, rater: Rater, kind: type[BackgroundForm], template: str) -> HttpResponse:
    initial = {"specialty": rater.specialty, "experience": rater.experience}
    form = kind(request.POST if request.method == "POST" else None, initial=initial)
    if form.is_valid():
        participation.consent(rater, form.cleaned_data["specialty"], form.cleaned_data["experience"])
        renderings.request(rater.study)
        return redirect("rate-home", rater.study.slug)
    overview = listed_fields.overview(rater)
    texts = {
        "instructions": markdown(overview.get("instructions", "")),
        "consent": markdown(overview.get("consent", "")),
    }
    context = frame(rater) | {"form": form, "overview": overview, "name": rater.name, **texts}
    return render(request, template, context, status=400 if form.errors else 200)


@rater_view
def cases(request: HttpRequest, rater: Rater) -> HttpResponse:
    if listed_fields.stage(rater) != "rating":
        return redirect("rate-home", rater.study.slug)
    context = frame(rater)
    page = Paginator(range(context["progress"]["total"]), CASES_PER_PAGE).get_page(request.GET.get("page"))
    listed = listed_fields.case_list(rater, (page.number - 1) * CASES_PER_PAGE, CASES_PER_PAGE)
    return render(request, "rating/cases.html", context | {"page": page, "cases": listed})


@rater_view
def finish(request: HttpRequest, rater: Rater) -> HttpResponse:
    if listed_fields.stage(rater) == "consent":
        return redirect("rate-home", rater.study.slug)
    if request.method == "POST":
        participation.finish(rater)
        return redirect("rate-finish", rater.study.slug)
    context = frame(rater)
    closing = listed_fields.closing_question_cases(rater)
    context |= {
        "left": context["progress"]["total"] - context["progress"]["done"],
        "has_closing_question": bool(rater.study.spec.rating.guess_cases),
        "has_workbook": rater.has_workbook,
        "closing": closing,
        "closing_next": next((case["position"] for case in closing if not case["done"]), None),
    }
    return render(request, "rating/finish.html", context)


@require_POST
@rater_view
def sign_out(request: HttpRequest, rater: Rater) -> HttpResponse:
    return signed_out(request, rater)
