"""Reading and editing a study's spec."""

from copy import deepcopy
from itertools import chain, repeat
from typing import Any, NamedTuple

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect

from analysis.chapters import find_chapter
from analysis.errors import InputError
from analysis.plan import describe_plan
from analysis.sections import limit
from analysis.spec import MAX_CONDITIONS, parse_spec, toml_file
from analysis.spec.design import Cohort, Model
from clinstudy.access.decorators import study_view
from clinstudy.access.roles import ADMIN
from clinstudy.console import design_edits, plan_forms, section_forms, spec_forms
from clinstudy.console.condition_form import ConditionForm
from clinstudy.console.pages import attachment, refusals_in, sent, show, study_page, tick
from clinstudy.console.steps import design_problem, generates
from clinstudy.core.states import DRAFT, require
from clinstudy.lifecycle.seal import provisional_plan
from clinstudy.models import Member, Study
from clinstudy.studies import drafts
from clinstudy.studies.design_words import origin, pairs_in_words, rating_in_words, written_locally
from clinstudy.studies.model_names import check_models
from clinstudy.studies.question_words import question_in_words
from clinstudy.studies.spec_edits import asks_about, rename_conditions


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
    "about": Section("About the study", section_forms.AboutForm),
    "conditions": Section(
        "Conditions",
        rows=Rows(ConditionForm, ("conditions",), "condition", MAX_CONDITIONS),
        lead=f"One to {MAX_CONDITIONS}. Each is a source of responses, such as a model, and answers every case.",
    ),
    "model": Section("Model and concept centers", section_forms.ModelForm),
    "cohort": Section("Cohort", section_forms.CohortForm, lead="These rules screen cases as they are added."),
    "pairs": Section("Pairs", section_forms.PairsForm, lead="Which pairs of responses a preference is asked about."),
    "texts": Section("Instructions and consent", section_forms.TextsForm),
    "rating": Section("Rating", section_forms.RatingForm),
    "probes": Section(
        "Frozen probes",
        rows=Rows(section_forms.ProbeForm, ("model", "probes"), "probe", limit(Model, "probes", "max_length")),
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
            design_edits.save(request, member, spec, discard=form.cleaned_data["discard"])
            return redirect("design", study.slug)
    spec = study.spec
    return show(
        request,
        member,
        "design",
        form=form,
        problem=design_problem(study) if study.state == DRAFT else "",
        conditions=[(c.name, spec.role_of(c), origin(spec, c)) for c in spec.conditions],
        chapter=find_chapter(spec.cohort.chapter),
        strata=[words for key, words in section_forms.STRATA if key in spec.cohort.strata],
        questions=[(question, question_in_words(spec, question)) for question in spec.questions],
        pairs=pairs_in_words(spec),
        rating=rating_in_words(spec),
        applies=_sections_that_apply(study),
        plan=plan_in_words(study),
    )


def _sections_that_apply(study: Study) -> dict[str, bool]:
    """A section that has been changed is always shown, since the seal fixes it."""
    spec, by_model = study.spec, generates(study)
    unused = Model(seed=spec.model.seed, probes=spec.model.probes)  # a copy of a study gets a seed of its own
    return {
        "roles": by_model or any(spec.role_of(condition) for condition in spec.conditions),
        "model": by_model or spec.model != unused,
        "sampling": any(written_locally(spec, condition) for condition in spec.conditions) or not by_model,
        "cohort": by_model or spec.cohort != Cohort(),
        "probes": bool(spec.model.probes) or (by_model and len(spec.conditions) > 1),
        "pairs": spec.rating.pairs != "all" or (len(spec.conditions) > 2 and asks_about(spec, "pair")),
    }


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
    items = deepcopy(_table(values, section.rows)[section.rows.path[-1]] or []) if section.rows else []
    shown = [{field: form.initial.get(field) for field in form.fields}, items]
    at_stake = 0
    if form.is_valid() and (rows is None or rows.is_valid()):
        with refusals_in(form):
            design_edits.refuse_if_stale(request, shown)
            renamed = None
            if section.rows and rows is not None:
                renamed = _write_rows(values, section.rows, rows, items)
            spec = parse_spec(form.write(values), "Not saved")
            check_models(spec, study.spec)
            at_stake = drafts.finished_but_outdated(study, spec, renamed)
            if not at_stake or "discard" in request.POST:
                design_edits.save(request, member, spec, discard="discard" in request.POST, renamed=renamed)
                return redirect(f"{request.path}?add#add") if "add" in request.POST else redirect("design", study.slug)
    seen = design_edits.seen(request, shown)
    return show(request, member, "edit", section=section, form=form, rows=rows, at_stake=at_stake, seen=seen)


def _table(values: dict[str, Any], rows: Rows) -> dict[str, Any]:
    return values[rows.path[0]] if len(rows.path) > 1 else values


def _formset(rows: Rows, data: Any, values: dict[str, Any], given: dict[str, Any]) -> Any:
    items = _table(values, rows)[rows.path[-1]] or []
    if len(items) > rows.most:
        raise InputError(f"More than {rows.most} of these can be edited only in the spec file.")
    limits: dict[str, Any] = {"max_num": rows.most, "absolute_max": rows.most}
    factory = forms.formset_factory(rows.form, can_delete=True, can_delete_extra=False, **limits)
    return factory(data, initial=items, form_kwargs=given, prefix="rows")


def _write_rows(values: dict[str, Any], rows: Rows, formset: Any, items: list[dict[str, Any]]) -> drafts.Renamed:
    """Each row is written over the item that it showed, so a setting for which it has no field stays."""
    written, names = [], {}
    for row, item in zip(formset, chain(items, repeat({})), strict=False):
        if (item or row.has_changed()) and row not in formset.deleted_forms:
            written.append({name: value for name, value in row.write(deepcopy(item)).items() if name != "DELETE"})
            if "name" in item:
                names[item["name"]] = written[-1]["name"]
    _table(values, rows)[rows.path[-1]] = written
    if rows.form is not ConditionForm:
        return None
    rename_conditions(values, names)
    return names
