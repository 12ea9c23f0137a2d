"""Reading and editing a study's spec."""

from typing import Any, NamedTuple

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect

from analysis.chapters import find_chapter
from analysis.errors import InputError
from analysis.plan import describe_plan
from analysis.sections import limit
from analysis.spec import MAX_CONDITIONS, Spec, parse_spec, toml_file
from analysis.spec.design import Model
from clinstudy.access.decorators import study_view
from clinstudy.access.roles import ADMIN
from clinstudy.console import plan_forms, spec_forms
from clinstudy.console.pages import attachment, refusals_in, sent, show, study_page, tick
from clinstudy.console.steps import design_problem
from clinstudy.core.states import DRAFT, require
from clinstudy.lifecycle.preregistration import origin, rating_in_words
from clinstudy.lifecycle.seal import provisional_plan
from clinstudy.models import Member, Study
from clinstudy.studies import drafts
from clinstudy.studies.model_names import check_models


class Rows(NamedTuple):
    """A list in the spec, edited as one small form for each item."""

    form: type[spec_forms.SpecForm]
    path: tuple[str, ...]
    noun: str
    most: int


class Section(NamedTuple):
    title: str
    form: type[spec_forms.SpecForm] = spec_forms.SpecForm
    rows: Rows | None = None
    lead: str = ""


SECTIONS = {
    "about": Section("About the study", spec_forms.AboutForm),
    "conditions": Section(
        "Conditions",
        rows=Rows(spec_forms.ConditionForm, ("conditions",), "condition", MAX_CONDITIONS),
        lead="Two to six. Each answers every case, and raters compare them in pairs.",
    ),
    "model": Section("Model and concept centers", spec_forms.ModelForm),
    "cohort": Section("Cohort", spec_forms.CohortForm, lead="These rules screen cases as they are added."),
    "questions": Section(
        "Questions",
        rows=Rows(spec_forms.QuestionForm, ("questions",), "question", limit(Spec, "questions", "max_length")),
    ),
    "texts": Section("Instructions and consent", spec_forms.TextsForm),
    "rating": Section("Rating", spec_forms.RatingForm),
    "probes": Section(
        "Frozen probes",
        rows=Rows(spec_forms.ProbeForm, ("model", "probes"), "probe", limit(Model, "probes", "max_length")),
        lead="A probe scores each response for one behaviour. Its predictions are sealed beside the others.",
    ),
    "plan": Section(
        "Analysis plan",
        plan_forms.PlanForm,
        Rows(plan_forms.TestForm, ("plan", "secondary"), "secondary test", 100),
        "The seal commits the study to this one primary test. All that the plan does not list is exploratory.",
    ),
}


class UploadForm(forms.Form):
    file = forms.FileField(label="Spec file", widget=forms.FileInput({"accept": ".toml"}))
    discard = tick("Discard any responses that the new spec no longer describes")


@study_page
def design(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    form = UploadForm(*sent(request))
    if form.is_valid():
        file = form.cleaned_data["file"]
        with refusals_in(form):
            spec = toml_file.read_spec(file.read(toml_file.MAX_BYTES + 1), file.name)
            return _save(request, member, spec, discard=form.cleaned_data["discard"])
    spec = study.spec
    return show(
        request,
        member,
        "design",
        form=form,
        problem=design_problem(study) if study.state == DRAFT else "",
        conditions=[(c.name, spec.role_of(c), origin(spec, c)) for c in spec.conditions],
        chapter=find_chapter(spec.cohort.chapter),
        strata=[words for key, words in spec_forms.STRATA if key in spec.cohort.strata],
        rating=rating_in_words(spec),
        plan=plan_in_words(study),
    )


def plan_in_words(study: Study) -> list[str]:
    try:
        return describe_plan(provisional_plan(study))
    except InputError as error:
        return [str(error)]


@study_view()
def download(request: HttpRequest, member: Member) -> HttpResponse:
    return attachment(f"{member.study.slug}.toml", toml_file.write_spec(member.study.spec), "application/toml")


@study_view(ADMIN)
def edit(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    if name not in SECTIONS:
        raise Http404
    study, section, data = member.study, SECTIONS[name], sent(request)[0]
    require(study, DRAFT)
    values = study.spec.model_dump()
    given: dict[str, Any] = {"spec": study.spec, "offers": spec_forms.Offers()}
    form = section.form(data, initial=study.spec.model_dump(), **given)
    rows = section.rows and _formset(section.rows, data, values, given)
    at_stake = 0
    if form.is_valid() and (rows is None or rows.is_valid()):
        with refusals_in(form):
            if section.rows and rows is not None:
                kept = [row for row in rows if (row.initial or row.has_changed()) and row not in rows.deleted_forms]
                _table(values, section.rows)[section.rows.path[-1]] = [_written(row) for row in kept]
            spec = parse_spec(form.write(values), "Not saved")
            check_models(spec, study.spec)
            at_stake = drafts.finished_but_outdated(study, spec)
            if not at_stake or "discard" in request.POST:
                return _save(request, member, spec, discard="discard" in request.POST, add="add" in request.POST)
    return show(request, member, "edit", section=section, form=form, rows=rows, at_stake=at_stake)


def _table(values: dict[str, Any], rows: Rows) -> dict[str, Any]:
    return values[rows.path[0]] if len(rows.path) > 1 else values


def _formset(rows: Rows, data: Any, values: dict[str, Any], given: dict[str, Any]) -> Any:
    items = _table(values, rows)[rows.path[-1]] or []
    if len(items) > rows.most:
        raise InputError(f"More than {rows.most} of these can be edited only in the spec file.")
    limits: dict[str, Any] = {"max_num": rows.most, "absolute_max": rows.most}
    factory = forms.formset_factory(rows.form, can_delete=True, can_delete_extra=False, **limits)
    return factory(data, initial=items, form_kwargs=given, prefix="rows")


def _written(row: Any) -> dict[str, Any]:
    return {name: value for name, value in row.write({}).items() if name != "DELETE"}


def _save(request: HttpRequest, member: Member, spec: Spec, *, discard: bool, add: bool = False) -> HttpResponse:
    study, before = member.study, member.study.spec
    check_models(spec, before)
    drafts.update_spec(study, spec, member.actor, discard=discard)
    messages.success(request, "The design was saved.")
    if spec.cohort != before.cohort and study.cases.exists():
        messages.warning(
            request,
            "The cases already added were screened by the earlier rules. To screen them by these, remove all cases"
            " under Cases, and add the files again.",
        )
    return redirect(f"{request.path}?add#add") if add else redirect("design", study.slug)
