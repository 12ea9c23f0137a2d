"""Fitting concept centers and running the lab's experiments, as jobs."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from django.conf import settings

from analysis.errors import InputError
from analysis.tables import Notify, ignore, source_name
from clinstudy.core import files
from clinstudy.core.center_sets import register
from clinstudy.models import CenterSet, Job
from clinstudy.queue import worker_files
from clinstudy.queue.dispatch import enqueue
from clinstudy.queue.runner import Progress
from generation.lab.catalog import QUICK, LabSettings

LOADING = "Loading the model"
Source = IO[bytes] | str  # an upload, or the name of a file on a worker


def start_centers(
    name: str,
    model_id: str,
    notes: Source,
    owner: Any = None,
    diagnoses_file: Source | None = None,
    notify: Notify = ignore,
) -> Job:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise InputError("Name the centers with up to 100 letters, digits, dots, hyphens and underscores.")
    fitting = Job.objects.filter(kind="centers", state__in=Job.OPEN, params__name=name)
    if CenterSet.objects.filter(name=name).exists() or fitting.exists():
        raise InputError(f"Concept centers named {name!r} already exist, or are being fitted.")
    inputs = _inputs(notify, notes=notes, diagnoses=diagnoses_file)
    return enqueue("centers", owner=owner, name=name, model=model_id, **inputs)


def start_lab(
    experiment: str,
    model_id: str,
    notes: Source,
    owner: Any = None,
    quick: bool = True,
    notify: Notify = ignore,
    diagnoses_file: Source | None = None,
    by_name: bool = False,
) -> Job:
    inputs = _inputs(notify, notes=notes, diagnoses=diagnoses_file)
    return enqueue("lab", owner=owner, experiment=experiment, model=model_id, quick=quick, by_name=by_name, **inputs)


def chosen_source(given: dict[str, Any], role: str) -> Any:
    """From a form or a request: the upload `role`, or else the name `role_on_worker`, or None."""
    upload = given.get(role)
    name = given.get(f"{role}_on_worker")
    if upload and name:
        raise InputError(f"Either upload the {role} or choose a file on the worker, not both.")
    return upload or name or None


def _inputs(notify: Notify, **sources: Source | None) -> dict[str, Any]:
    """The job's parameters that say where its files are. Uploads go into storage."""
    if not sources["notes"]:
        raise InputError("Upload the notes, or choose a file on the worker.")
    named = {role: source for role, source in sources.items() if source and isinstance(source, str)}
    uploads = {role: source for role, source in sources.items() if source and not isinstance(source, str)}
    worker_files.require_together(list(named.values()))
    if "notes" in uploads:
        _check_notes(uploads["notes"], notify)
    stored = {role: [Path(source_name(file)).name, *files.put("inputs", file)] for role, file in uploads.items()}
    return {"uploads": stored, "worker_files": named}


def _check_notes(notes: IO[bytes], notify: Notify) -> None:
    from generation.centers.corpus import check_columns  # it brings NumPy, which pages do without

    with suppress(InputError):  # the job reports whatever is wrong with the file
        check_columns(notes, notify)


@contextmanager
def _workspace(job: Job) -> Iterator[tuple[dict[str, Path], Path]]:
    """The job's files, and a folder for its output. It outlives a killed worker, so that the next one resumes."""
    folder = settings.HOME / "cache" / "jobs" / str(job.pk)
    inputs = {role: worker_files.path_here(name) for role, name in job.params.get("worker_files", {}).items()}
    try:
        for role, (name, key, sha256) in job.params["uploads"].items():
            (folder / role).mkdir(parents=True, exist_ok=True)
            try:
                inputs[role] = files.fetch(key, sha256, folder / role / name)
            except files.Missing:
                raise InputError(
                    f"{name} is no longer stored, since backups leave notes out. Upload it again."
                ) from None
        yield inputs, folder / "out"
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def fit_centers(job: Job, progress: Progress) -> dict[str, Any]:
    from clinstudy.responses.stations import station_for
    from generation import centers

    progress(LOADING, 0, 1)
    station = station_for(job.params["model"])
    report = station.exclusively(progress)
    report(LOADING, 1, 1)
    with _workspace(job) as (inputs, out):
        options = centers.FitSettings(diagnoses=inputs.get("diagnoses"))
        centers.fit_centers(inputs["notes"], station.model, out, settings=options, progress=report)
        return {"name": register(out, job.params["name"]).name}


def run_lab(job: Job, progress: Progress) -> dict[str, Any]:
    from clinstudy.responses.stations import station_for
    from generation import lab

    progress(LOADING, 0, 1)
    station = station_for(job.params["model"])
    report = station.exclusively(progress)
    with _workspace(job) as (inputs, out):
        preset = QUICK if job.params["quick"] else LabSettings()
        fit = replace(preset.fit, diagnoses=inputs.get("diagnoses"))
        options = replace(preset, fit=fit, answer_by="name" if job.params.get("by_name") else "letter")
        # The experiment gets the model and makes its own engine. If it shared the station's, a chat running meanwhile
        # would collect the experiment's outputs.
        lab.run_lab(job.params["experiment"], station.model, inputs["notes"], out, settings=options, progress=report)
        shutil.rmtree(out / "cache", ignore_errors=True)
        with open(shutil.make_archive(str(out), "zip", out), "rb") as archive:
            return {
                "report": files.put("lab", (out / "report.html").read_bytes()),
                "archive": files.put("lab", archive),
            }
