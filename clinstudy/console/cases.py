"""The cohort: adding cases, the reason for each that was dropped, and a case as raters will read it."""

import json
from functools import partial
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from analysis.errors import InputError
from analysis.layouts import LETTERS
from analysis.number_text import counted
from analysis.tables import valid_text
from clinstudy.access.decorators import study_view
from clinstudy.access.previews import key_hidden, preview_texts
from clinstudy.access.roles import ADMIN
from clinstudy.console import column_choices
from clinstudy.console.pages import (
    TABLES,
    Paragraphs,
    SeveralFiles,
    paged,
    refusals_in,
    sent,
    show,
    study_page,
    tick,
)
from clinstudy.core.exclusions import excluded_cases, standing
from clinstudy.core.states import DRAFT, require
from clinstudy.models import Case, Member, Response
from clinstudy.rating.case_page import preview
from clinstudy.studies import drafts, rubrics
from clinstudy.studies.downloads import OFFICIAL
from clinstudy.studies.sources import opening_words
from clinstudy.studies.spec_edits import asks_about


class FilesForm(forms.Form):
    files = forms.Field(  # type: ignore[assignment]
        label="Your files",
        required=False,
        widget=SeveralFiles({"accept": TABLES}),
        help_text="HealthBench files, or a table with a row for each case. You will be asked which column is which.",
    )
    official = forms.MultipleChoiceField(
        label="Official files to fetch",
        required=False,
        choices=[(name, name.title().replace("Healthbench", "HealthBench").replace("-", " ")) for name in OFFICIAL],
        widget=forms.CheckboxSelectMultiple,
        help_text="The server downloads each once, and checks it. Add the files that you want in one go: they overlap.",
    )


class TypedForm(forms.Form):
    prompt = Paragraphs("What the user asks", 5)
    key = forms.CharField(label="Name", required=False, max_length=drafts.MAX_KEY, help_text="Optional.")
    rubric = Paragraphs("Rubric", 2, required=False, help_text="Optional. One criterion a line.")
    source = Paragraphs("Source", 3, required=False, help_text="Optional. A document, such as a transcript or a chart.")


class ClearForm(forms.Form):
    sure = tick("Remove every case and response of this draft", required=True)


@study_page
def cases(request: HttpRequest, member: Member) -> HttpResponse:
    study, error = member.study, ""
    if request.method == "POST":
        require(study, DRAFT)
        try:
            decide(request, member)
            return redirect(request.get_full_path())
        except InputError as refused:
            error = str(refused)
    counts = study.cases.aggregate(all=Count("id"), kept=Count("id", Q(dropped="")))
    counts["dropped"] = counts["all"] - counts["kept"]
    dropped = request.GET.get("show") == "dropped"
    search = valid_text(request.GET.get("q", "")).strip()[:200]
    rows = study.cases.exclude(dropped="") if dropped else study.cases.filter(dropped="")
    reasons = rows.values_list("dropped").annotate(n=Count("id")).order_by("-n", "dropped")[:8] if dropped else []
    if search:
        # SQLite keeps JSON as it was written, with every letter beyond ASCII escaped.
        said = Q()
        for words in (search, json.dumps(search)[1:-1]):
            said |= Q(messages__icontains=words) | Q(sources__icontains=words)
        rows = rows.filter(Q(key__icontains=search) | Q(dropped__icontains=search) | said)
    page = paged(request, rows.defer("rubric").order_by("id"))
    listed = [(case, opening_words(case.messages, case.sources)[:200]) for case in page]
    context = {"counts": counts, "dropped": dropped, "search": search, "reasons": reasons, "error": error}
    context["excluded"] = excluded_cases(study)
    return show(request, member, "cases", page=page, rows=listed, ticked=request.POST.getlist("case"), **context)


def ticked_keys(request: HttpRequest, member: Member) -> list[str]:
    ids = [int(value) for value in request.POST.getlist("case") if value.isdecimal() and len(value) < 18]
    keys = list(member.study.cases.filter(pk__in=ids).order_by("id").values_list("key", flat=True))
    if not keys:
        raise InputError("Tick at least one case first.")
    return keys


def decide(request: HttpRequest, member: Member) -> None:
    keys = ticked_keys(request, member)
    if request.POST.get("action") == "restore":
        drafts.keep_cases(member.study, keys, member.actor)
        messages.success(request, f"{counted(len(keys), 'case')} restored.")
    else:
        drafts.drop_cases(member.study, keys, request.POST.get("reason", ""), member.actor)
        messages.success(request, f"{counted(len(keys), 'case')} dropped.")


@study_view(ADMIN)
def add(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    require(study, DRAFT)
    if request.POST.get("action") == "columns":
        return column_choices.for_cases(request)
    files = FilesForm(*sent(request, "files"))
    typed = TypedForm(*sent(request, "typed"))
    clear = ClearForm(*sent(request, "clear"))
    graded = FilesForm(*sent(request, "rubrics"), auto_id="rubrics_%s")
    graded.fields["files"].help_text = "HealthBench files, or a spreadsheet with the columns case, prompt and rubric."
    if graded.is_valid():
        with refusals_in(graded):
            count = rubrics.add_rubrics(
                study, _chosen(request, graded), member.actor, partial(messages.warning, request)
            )
            messages.success(request, f"{counted(count, 'rubric')} added.")
            return redirect("study", study.slug)
    if files.is_valid():
        with refusals_in(files):
            _add_files(request, member, _chosen(request, files))
            return redirect("cases", study.slug)
    if typed.is_valid():
        with refusals_in(typed):
            added = drafts.add_case(study, actor=member.actor, **typed.cleaned_data)
            messages.success(request, f"The case “{added.key}” was added.")
            return redirect("cases", study.slug)
    if clear.is_valid():
        drafts.remove_cases(study, member.actor)
        messages.success(request, "All cases were removed.")
        return redirect("cases-add", study.slug)
    shown = {"files": files, "typed": typed, "clear": clear, "graded": asks_about(study.spec, "criterion") and graded}
    return show(request, member, "add_cases", any=study.cases.exists(), **shown)


def _chosen(request: HttpRequest, form: FilesForm) -> list[Any]:
    if sources := [*request.FILES.getlist("files"), *form.cleaned_data["official"]]:
        return sources
    raise InputError("Choose a file, or tick an official one.")


def _add_files(request: HttpRequest, member: Member, sources: list[Any]) -> None:
    warn, reading = partial(messages.warning, request), column_choices.chosen_reading(request)
    kept, dropped = drafts.add_cases(member.study, sources, member.actor, warn, reading)
    if not kept + dropped:
        raise InputError("The study already has every one of these cases.")
    say = messages.success if kept else messages.warning
    say(request, f"{counted(kept, 'case')} kept, and {dropped:,} dropped. Each dropped case has its reason.")


@study_view()
def case(request: HttpRequest, member: Member, number: int) -> HttpResponse:
    return _case_page(request, member, get_object_or_404(member.study.cases, pk=number))


def _case_page(request: HttpRequest, member: Member, found: Case) -> HttpResponse:
    study = member.study
    hidden = key_hidden(member, found)
    texts = preview_texts(found, hidden=bool(hidden))
    following = study.cases.filter(pk__gt=found.pk, dropped="").order_by("id").values_list("id", flat=True).first()
    return show(
        request,
        member,
        "case",
        case=found,
        shown=preview(found, texts),
        key=[] if hidden else list(zip(LETTERS, texts, strict=False)),
        hidden=hidden,
        exclusion=next(iter(standing(study, case=found)), None),
        following=following and reverse("case", args=[study.slug, following]),
        status_code=200,
    )


@study_view()
def first_preview(request: HttpRequest, member: Member) -> HttpResponse:
    """The first kept case that has all its responses. Until there is one, stand-in texts show the questions."""
    study, spec = member.study, member.study.spec
    ready = Count("responses", filter=Q(responses__state=Response.State.DONE))
    whole = study.cases.filter(dropped="").values("id").annotate(ready=ready).filter(ready=len(spec.conditions))
    if number := whole.order_by("id").values_list("id", flat=True).first():
        return _case_page(request, member, study.cases.get(pk=number))
    stand_in = Case(study=study, messages=[{"role": "user", "content": "What the user asked stands here."}])
    if asks_about(spec, "criterion") or spec.rating.show_rubric:
        stand_in.rubric = [{"criterion": "Each line of the case's rubric stands here.", "points": 1}]
    if any(question.reads_sources for question in spec.questions):
        stand_in.sources = [{"title": "Source", "text": "The transcript or chart stands here."}]
    texts = dict.fromkeys(spec.condition_names, "A response stands here.")
    return show(request, member, "preview", shown=preview(stand_in, texts), status_code=200)
