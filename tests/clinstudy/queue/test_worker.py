"""What a worker holds in memory, what it says in a job, and the files that lie on it."""

import shutil

import pytest

from analysis.errors import InputError
from clinstudy.access import accounts
from clinstudy.lab import lab_jobs
from clinstudy.models import CenterSet, Job, Worker
from clinstudy.operations import checks
from clinstudy.queue import heartbeat, runner, tasks
from clinstudy.queue.tasks import wanted
from clinstudy.responses import stations
from generation import notices
from generation.centers.activations import Activations
from generation.engine import Request, attention
from tests.clinstudy import factories as make
from tests.clinstudy.api.callers import as_user
from tests.clinstudy.queue.helpers import NOTES, generate, new_draft, stored, trace_of
from tests.tiny_models import tiny_folder

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def new_worker():
    stations.forget()
    yield
    stations.forget()
    notices.slow_paths.clear()


@pytest.fixture
def model(settings_of_model):
    return settings_of_model


@pytest.fixture
def notes_folder(settings, tmp_path):
    settings.NOTES_FOLDER = tmp_path / "notes"
    settings.NOTES_FOLDER.mkdir()
    lines = NOTES.read_text().splitlines()[::3]
    (settings.NOTES_FOLDER / "discharge.jsonl").write_text("\n".join(lines))
    heartbeat.beat(["model"])
    return settings.NOTES_FOLDER


def test_a_wrong_kernel_is_passed_over_and_named_in_each_job_in_the_trace_and_by_doctor(model, monkeypatch):
    right = new_draft(model, "right")
    assert not any("path" in notice for notice in generate(right).worker_notices)
    stations.forget()
    attend = attention.attend
    monkeypatch.setattr(attention, "attend", lambda batch, query, *rest: attend(batch, query * 1.05, *rest))

    for slug in ("first", "second"):
        study = new_draft(model, slug)
        job = generate(study)
        assert job.state == "done" and "runs by the slower plain path" in job.worker_notices[-1]
        for key, row in stored(study).items():
            assert (row.text, row.hashes) == (stored(right)[key].text, stored(right)[key].hashes)
            assert (trace_of(row).made_by["path"], trace_of(stored(right)[key]).made_by["path"]) == ("plain", "fast")
    heartbeat.beat(["model"])
    with pytest.raises(checks.Note) as note:
        checks.engine()
    assert "slower plain path" in note.value.found


def test_other_probes_share_the_dictionaries_and_other_centers_drop_them(model, monkeypatch):
    monkeypatch.setattr("clinstudy.responses.stations.for_model", lambda *_: ([], {}))
    station = stations.station_for(model["id"])
    encoders = station.recorder(model["centers"])[0].encoders
    assert station.recorder(model["centers"], ("fever",))[0].encoders is encoders
    station.recorder("")
    assert station.recorder(model["centers"])[0].encoders is not encoders


def test_a_fit_has_the_memory_to_itself_after_generation_and_after_each_chat(model, notes_folder, monkeypatch):
    generate(new_draft(model))
    station, report, read = stations.station_for(model["id"]), runner.Progress.__call__, Activations._read_chunk
    held, guests = [], [str(tiny_folder("qwen3"))]

    def chat_in_the_pause(progress, step, done, total):
        report(progress, step, done, total)
        if step.startswith("Reading"):
            list(station.engine.generate([Request(0, "Hello", max_tokens=1)]))
            if guests:
                stations.station_for(guests.pop())

    def reading(*given):
        held.append((station.engine.release(), bool(station._of_centers.encoders), list(stations._loaded)))
        return read(*given)

    monkeypatch.setattr(runner.Progress, "__call__", chat_in_the_pause)
    monkeypatch.setattr(Activations, "_read_chunk", reading)
    job = lab_jobs.start_centers("after", model["id"], "discharge.jsonl")
    runner.drain("model")
    job.refresh_from_db()
    assert job.state == "done" and job.worker_notices[0].startswith("This job needs about")
    assert held and all(each == (False, False, [model["id"]]) for each in held)
    assert CenterSet.objects.filter(name="after").exists() and (notes_folder / "discharge.jsonl").exists()


def test_only_a_listed_file_can_be_named_and_only_a_worker_that_has_it_takes_the_job(notes_folder):
    for name in ("../notes/discharge.jsonl", "absent.csv"):
        with pytest.raises(InputError, match="No worker that is online has"):
            lab_jobs.start_lab("all", "owner/model", name)
    job = lab_jobs.start_lab("all", "owner/model", "discharge.jsonl")
    assert runner.available("model") == [job]
    shutil.rmtree(notes_folder)
    assert runner.available("model") == []


def test_the_console_and_the_api_offer_the_workers_files(client, notes_folder):
    client.force_login(admin := accounts.first_admin())
    api = as_user(admin)
    assert api("GET", "lab/files/") == {"files": ["discharge.jsonl"]}
    form = {"action": "lab", "lab-experiment": "all", "lab-model": "owner/model"}
    assert "Upload the notes, or choose a file" in client.post("/lab/", form).text
    form["lab-notes_on_worker"] = "discharge.jsonl"
    assert "not both" in client.post("/lab/", form | {"lab-notes": make.upload("a.csv", b"text\n")}).text
    assert "with discharge.jsonl" in client.post("/lab/", form, follow=True).text
    given = {"name": "new", "model": "owner/model", "notes_on_worker": "discharge.jsonl"}
    api("POST", "lab/centers/", **given, status=202)
    assert [job.params["worker_files"] for job in Job.objects.all()] == [{"notes": "discharge.jsonl"}] * 2
    Worker.objects.all().delete()
    assert "notes_on_worker" not in client.get("/lab/").text


def test_the_task_ends_at_once_so_that_the_broker_never_waits_for_a_job():
    job = Job.objects.create(kind="lab")
    wanted.clear()
    tasks.work("model")
    assert wanted.is_set() and runner.available("model") == [job]
