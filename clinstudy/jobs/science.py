"""Fitting concept centers and running the lab's experiments, as jobs."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from django.conf import settings

from analysis.errors import InputError
from analysis.tables import Notify, ignore, source_name
from clinstudy import files
from clinstudy.jobs.centers import register
from clinstudy.jobs.queue import enqueue
from clinstudy.jobs.runner import Progress
from clinstudy.models import CenterSet, Job


def start_centers(
    name: str,
    model_id: str,
    notes: IO[bytes],
    owner: Any = None,
    diagnoses_file: IO[bytes] | None = None,
    notify: Notify = ignore,
) -> Job:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise InputError("Name the centers with up to 100 letters, digits, dots, hyphens and underscores.")
    fitting = Job.objects.filter(kind="centers", state__in=Job.OPEN, params__name=name)
    if CenterSet.objects.filter(name=name).exists() or fitting.exists():
        raise InputError(f"Concept centers named {name!r} already exist, or are being fitted.")
    _check_notes(notes, notify)
    return enqueue(
        "centers", owner=owner, name=name, model=model_id, uploads=_stored(notes=notes, diagnoses=diagnoses_file)
    )


def start_lab(
    experiment: str, model_id: str, notes: IO[bytes], owner: Any = None, quick: bool = True, notify: Notify = ignore
) -> Job:
    _check_notes(notes, notify)
    return enqueue("lab", owner=owner, experiment=experiment, model=model_id, quick=quick, uploads=_stored(notes=notes))


def _check_notes(notes: IO[bytes], notify: Notify) -> None:
    from generation.centers.corpus import check_columns  # it brings NumPy, which pages do without

    with suppress(InputError):  # the job reports whatever is wrong with the file
        check_columns(notes, notify)


def _stored(**uploads: IO[bytes] | None) -> dict[str, list[str]]:
    return {role: [Path(source_name(file)).name, *files.put("inputs", file)] for role, file in uploads.items() if file}


@contextmanager
def _workspace(job: Job) -> Iterator[tuple[dict[str, Path], Path]]:
    """The job's files, and a folder for its output. It outlives a killed worker, so that the next one resumes."""
    folder = settings.HOME / "cache" / "jobs" / str(job.pk)
    inputs = {}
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
    from clinstudy.jobs.instruments import station_for
    from generation import centers

    progress("Loading the model", 0, 1)
    model = station_for(job.params["model"]).model
    progress("Loading the model", 1, 1)
    with _workspace(job) as (inputs, out):
        options = centers.FitSettings(diagnoses=inputs.get("diagnoses"))
        centers.fit_centers(inputs["notes"], model, out, settings=options, progress=progress)
        return {"name": register(out, job.params["name"]).name}


def run_lab(job: Job, progress: Progress) -> dict[str, Any]:
    from clinstudy.jobs.instruments import station_for
    from generation import lab

    model = station_for(job.params["model"]).model
    with _workspace(job) as (inputs, out):
        # With an engine of its own: a chat, which steps the station's, would take the experiment's results.
        lab.run_lab(job.params["experiment"], model, inputs["notes"], out, quick=job.params["quick"], progress=progress)
        shutil.rmtree(out / "cache", ignore_errors=True)
        with open(shutil.make_archive(str(out), "zip", out), "rb") as archive:
            return {
                "report": files.put("lab", (out / "report.html").read_bytes()),
                "archive": files.put("lab", archive),
            }
