"""The list of studies, starting one, a study's first page, its audit trail, and deleting a draft."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.dateparse import parse_datetime
from django.utils.text import Truncator, slugify

from clinstudy.access.decorators import staff_view, study_view
from clinstudy.access.roles import ADMIN, member_of, memberships
from clinstudy.console.pages import paged, refusals_in, sent, show, tick
from clinstudy.console.steps import steps
from clinstudy.core.states import DRAFT, require
from clinstudy.models import Member, Study
from clinstudy.studies import drafts, presets

COPY = "copy"


class NewStudyForm(forms.Form):
    start = forms.ChoiceField(error_messages={"required": "Choose what to start from."})
    source = forms.ChoiceField(label="The study to copy", required=False)
    title = forms.CharField(max_length=300, help_text="Raters see it, so do not name the conditions in it.")
    slug = forms.CharField(
        label="Short name",
        required=False,
        max_length=50,
        help_text="For addresses and file names. Leave it empty to have one made from the title.",
    )


class DeleteForm(forms.Form):
    sure = tick("Delete this draft with its cases, responses and raters", required=True)


@login_required
def home(request: HttpRequest) -> HttpResponse:
    page = paged(request, memberships(request.user).order_by("-study__created_at"))
    return render(request, "console/home.html", {"page": page})


@staff_view
def new(request: HttpRequest) -> HttpResponse:
    form: Any = NewStudyForm(*sent(request), initial={"start": COPY, **request.GET.dict()} if request.GET else None)
    sources = memberships(request.user).order_by("-study__created_at")
    form.fields["source"].choices = [(each.study.slug, f"{each.study.title} ({each.study.slug})") for each in sources]
    form.fields["start"].choices = [(key, key) for key in (*presets.presets(), COPY)]
    if form.is_valid():
        given = form.cleaned_data
        slug = given["slug"] or _free_slug(given["title"])
        with refusals_in(form):
            if given["start"] == COPY:
                presets.copy_study(member_of(request.user, given["source"]).study, slug, request.user, given["title"])
            else:
                presets.from_preset(given["start"], slug, request.user, given["title"])
            return redirect("study", slug.lower())
    context = {"form": form, "presets": presets.presets().values(), "can_copy": bool(sources)}
    return render(request, "console/new.html", context, status=400 if form.errors else 200)


def _free_slug(title: str) -> str:
    stem = slugify(title)[:40].strip("-_") or "study"
    taken = set(Study.objects.filter(slug__startswith=stem).values_list("slug", flat=True))
    return next(slug for n in range(1, len(taken) + 2) if (slug := f"{stem}-{n}" if n > 1 else stem) not in taken)


@study_view()
def study(request: HttpRequest, member: Member) -> HttpResponse:
    listed = steps(member.study)
    return show(request, member, "overview", steps=listed, next=next(s for s in listed if not s.done), status_code=200)


@study_view(ADMIN)
def delete(request: HttpRequest, member: Member) -> HttpResponse:
    require(member.study, DRAFT)
    form = DeleteForm(*sent(request))
    if form.is_valid():
        drafts.delete(member.study)
        messages.success(request, f"The draft “{member.study.title}” was deleted.")
        return redirect("home")
    return show(request, member, "delete", form=form)


@study_view()
def audit(request: HttpRequest, member: Member) -> HttpResponse:
    page = paged(request, member.study.events.order_by("-number"))
    emails = {f"member {number}": email for number, email in member.study.members.values_list("number", "user__email")}
    rows = [
        {
            "event": event,
            "time": parse_datetime(event.time),
            "email": emails.get(event.actor),
            "details": [
                (name.replace("_", " "), _brief(value))
                for name, value in event.details.items()
                if value and name != "findings"
            ],
        }
        for event in page
    ]
    return show(request, member, "audit", page=page, rows=rows, status_code=200)


def _brief(value: Any) -> str:
    if isinstance(value, list | dict):
        items = [str(item) for item in value]
        value = ", ".join(items[:8]) + (f" and {len(items) - 8:,} more" if len(items) > 8 else "")
    return "yes" if value is True else Truncator(str(value)[:401]).chars(400)
