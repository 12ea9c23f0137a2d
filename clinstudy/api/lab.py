"""The lab's jobs, the concept centers that they fit, and the workers."""

from typing import Any

from django.http import FileResponse
from django.shortcuts import get_object_or_404
from rest_framework.fields import CharField, ChoiceField, DateTimeField, DictField, FileField, ListField

from clinstudy.api.routes import ACCOUNT, FILE, STAFF, Call, Routes
from clinstudy.api.shapes import JobStatus, flag, shape, with_notices
from clinstudy.lab import lab_jobs
from clinstudy.lab.runs import jobs_of, result_file
from clinstudy.models import CenterSet, Job
from clinstudy.queue import dispatch, worker_files
from clinstudy.studies.model_names import check_model
from generation.lab.catalog import EXPERIMENTS

route = Routes("Lab")

INPUTS = {
    "model": CharField(help_text="Its Hugging Face id."),
    "notes": FileField(required=False),
    "notes_on_worker": CharField(required=False, help_text="In place of `notes`: a name from `lab/files/`."),
    "diagnoses": FileField(required=False, help_text="For MIMIC-IV notes: its diagnoses_icd table."),
    "diagnoses_on_worker": CharField(required=False, help_text="In place of `diagnoses`."),
}
NewCenters = shape("NewCenters", name=CharField(), **INPUTS)
StartedJob = with_notices("StartedJob", JobStatus)
NewRun = shape(
    "NewRun",
    experiment=ChoiceField(["all", *EXPERIMENTS]),
    **INPUTS,
    full=flag("The paper's sizes, which need a GPU. Otherwise a quick run."),
    by_name=flag("The model names a chapter. Otherwise it gives the chapter's letter, as in the paper."),
)
Centers = shape("Centers", name=CharField(), model=CharField(), about=DictField(), created_at=DateTimeField())
Worker = shape("Worker", **{name: CharField() for name in ("name", "queue", "device", "doing", "warning")})
WorkerFiles = shape("WorkerFiles", files=ListField(child=CharField()))


@route("GET", "workers/", ACCOUNT, gives=Worker, paged=True)
def list_workers(call: Call) -> Any:
    """The workers that are running"""
    return dispatch.live_workers()


@route("GET", "lab/files/", STAFF, gives=WorkerFiles)
def list_worker_files(call: Call) -> Any:
    """The files that the operator has put on the workers, for use in place of an upload"""
    return {"files": worker_files.offered()}


@route("GET", "lab/centers/", STAFF, gives=Centers, paged=True)
def list_centers(call: Call) -> Any:
    """The concept centers that a spec can name, with their held-out scores"""
    return CenterSet.objects.order_by("id")


@route("POST", "lab/centers/", STAFF, takes=NewCenters, gives=StartedJob, status=202)
def fit_centers(call: Call) -> Job:
    """Fit concept centers from labelled notes"""
    given, model = call.given, check_model(call.given["model"])
    notes = lab_jobs.chosen_source(given, "notes")
    diagnoses = lab_jobs.chosen_source(given, "diagnoses")
    return lab_jobs.start_centers(given["name"], model, notes, call.user, diagnoses, call.notices.append)


@route("POST", "lab/experiments/", STAFF, takes=NewRun, gives=StartedJob, status=202)
def run_experiments(call: Call) -> Job:
    """Run one of the concept experiments, or all"""
    given, model = call.given, check_model(call.given["model"])
    notes = lab_jobs.chosen_source(given, "notes")
    diagnoses = lab_jobs.chosen_source(given, "diagnoses")
    return lab_jobs.start_lab(
        given["experiment"],
        model,
        notes,
        call.user,
        not given["full"],
        call.notices.append,
        diagnoses,
        given["by_name"],
    )


@route("GET", "lab/jobs/", STAFF, gives=JobStatus, paged=True)
def list_lab_jobs(call: Call) -> Any:
    """Your jobs, newest first"""
    return jobs_of(call.user)


@route("GET", "lab/jobs/<int:number>/", STAFF, gives=JobStatus)
def get_lab_job(call: Call, number: int) -> Job:
    """One of your jobs, by its id"""
    return get_object_or_404(jobs_of(call.user), pk=number)


@route("DELETE", "lab/jobs/<int:number>/", STAFF)
def cancel_lab_job(call: Call, number: int) -> None:
    """Cancel one of your jobs"""
    dispatch.cancel(get_lab_job(call, number))


@route("GET", "lab/jobs/<int:number>/<slug:name>/", STAFF, gives=FILE)
def download_lab_file(call: Call, number: int, name: str) -> FileResponse:
    """A finished run's `report` (HTML) or `archive` (a zip of its tables)"""
    file, filename = result_file(get_lab_job(call, number), name)
    return FileResponse(file, as_attachment=True, filename=filename)
