"""The lab: fitting concept centers and running the paper's experiments, as background jobs."""

from functools import partial
from typing import Any, cast

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from clinstudy.access.decorators import staff_view
from clinstudy.console.pages import ModelField, paged, refusals_in, sent, table_field, tick
from clinstudy.lab import lab_jobs
from clinstudy.lab.runs import jobs_of, result_file
from clinstudy.models import CenterSet, Job
from clinstudy.queue import dispatch, worker_files
from clinstudy.queue.kinds import MODEL
from clinstudy.studies.model_names import check_model
from generation.lab.catalog import EXPERIMENTS

SCORES = {
    "best_feature": "Best single feature",
    "sae_direction": "SAE direction",
    "raw_direction": "Raw direction",
    "probe": "Logistic probe",
}


class LabJobForm(forms.Form):
    model = ModelField(check_model, initial="HuggingFaceTB/SmolLM2-135M-Instruct")
    notes = table_field(
        "Labelled notes", "A table with the columns text and chapter, and optionally group, such as the patient."
    )
    notes_on_worker = forms.ChoiceField(label="Or notes that are on the worker", required=False)
    diagnoses = table_field("Diagnoses", "Only for MIMIC-IV notes: its diagnoses_icd table.", required=False)
    diagnoses_on_worker = forms.ChoiceField(label="Or diagnoses that are on the worker", required=False)

    def __init__(self, *given: Any, **options: Any) -> None:
        super().__init__(*given, **options)
        offered, notes = worker_files.offered(), self.fields["notes"]
        notes.required = not offered
        notes.help_text = (
            f"{notes.help_text} Up to {settings.MAX_UPLOAD_BYTES >> 20:,} MB. For a larger one, such as MIMIC-IV's,"
            " ask whoever runs the server to put it on the worker."
        )
        for name in ("notes_on_worker", "diagnoses_on_worker"):
            cast(forms.ChoiceField, self.fields[name]).choices = [("", "None"), *((file, file) for file in offered)]
            if not offered:
                del self.fields[name]

    def source(self, role: str) -> Any:
        return lab_jobs.chosen_source(self.cleaned_data, role)


class CentersForm(LabJobForm):
    name = forms.CharField(max_length=100, help_text="Studies will choose the centers by this name.")
    field_order = ("name",)


class ExperimentForm(LabJobForm):
    experiment = forms.ChoiceField(choices=[("all", "All eight"), *EXPERIMENTS.items()])
    quick = tick("Quick run", "Fewer notes and layers. The paper's sizes need a GPU.")
    by_name = tick("Answer by name", "For a small model: it names the chapter, where the paper asks for its letter.")
    field_order = ("experiment",)


def _scores(scores: dict[str, Any]) -> list[float | None]:
    return [scores.get(key) for key in SCORES]


@staff_view
def lab(request: HttpRequest) -> HttpResponse:
    fit = CentersForm(*sent(request, "centers"), prefix="centers")
    run = ExperimentForm(*sent(request, "lab"), prefix="lab", initial={"quick": True})
    warn = partial(messages.warning, request)
    if fit.is_valid():
        given = fit.cleaned_data
        with refusals_in(fit):
            job = lab_jobs.start_centers(
                given["name"], given["model"], fit.source("notes"), request.user, fit.source("diagnoses"), warn
            )
            return redirect("lab-job", job.pk)
    if run.is_valid():
        given = run.cleaned_data
        with refusals_in(run):
            notes = run.source("notes")
            diagnoses = run.source("diagnoses")
            job = lab_jobs.start_lab(
                given["experiment"],
                given["model"],
                notes,
                request.user,
                given["quick"],
                warn,
                diagnoses,
                given["by_name"],
            )
            return redirect("lab-job", job.pk)
    sets = [(each, _scores(each.about.get("scores", {}))) for each in CenterSet.objects.order_by("-id")]
    context = {
        "fit": fit,
        "run": run,
        "sets": sets,
        "headings": SCORES.values(),
        "page": paged(request, jobs_of(request.user)),
    }
    return render(request, "console/lab.html", context, status=400 if request.method == "POST" else 200)


@staff_view
def centers(request: HttpRequest, number: int) -> HttpResponse:
    found = get_object_or_404(CenterSet, pk=number)
    corpus = found.about.get("corpus", {})
    rows = [
        (label, corpus.get("evaluation", {}).get(label), _scores(scores))
        for label, scores in found.about.get("label_scores", {}).items()
    ]
    overall = _scores(found.about.get("scores", {}))
    context = {"centers": found, "rows": rows, "overall": overall, "headings": SCORES.values(), "corpus": corpus}
    return render(request, "console/centers.html", context)


@staff_view
def job(request: HttpRequest, number: int) -> HttpResponse:
    found = get_object_or_404(jobs_of(request.user), pk=number)
    if request.method == "POST":
        dispatch.cancel(found)
        return redirect("lab-job", number)
    context = {
        "job": found,
        "open": found.state in Job.OPEN,
        "workers": dispatch.live_workers().filter(queue=MODEL),
        "centers": CenterSet.objects.filter(name=found.result.get("name", "")).only("name").first(),
    }
    return render(request, "console/job.html", context)


@staff_view
def download(request: HttpRequest, number: int, name: str) -> FileResponse:
    content, filename = result_file(get_object_or_404(jobs_of(request.user), pk=number), name)
    return FileResponse(content, as_attachment=True, filename=filename)
