"""A large study's results, which a worker makes. The limit is lowered, so that a small study counts as large."""

import io
import zipfile
from datetime import UTC, datetime

import pytest
from django.core.files.storage import default_storage
from django.db.models import DateTimeField, Value
from django.utils import timezone

from clinstudy.core import files
from clinstudy.core.states import WrongState
from clinstudy.lifecycle import departures
from clinstudy.lifecycle.exclusion import exclude
from clinstudy.models import Study, Worker
from clinstudy.operations.stale_files import delete_stale_files
from clinstudy.queue import dispatch, runner
from clinstudy.results import stored_files, study_results
from clinstudy.results.downloads import download
from clinstudy.results.records import TimeText
from tests.clinstudy import factories
from tests.clinstudy.factories import ACTOR
from tests.clinstudy.results import studies

PAGE = "/studies/knee/results/"


@pytest.fixture
def study(db, client, monkeypatch):
    owner = factories.user()
    client.force_login(owner)
    monkeypatch.setattr(stored_files, "MAX_JUDGMENTS_ON_REQUEST", 10)
    return studies.unsealed(owner)


@pytest.fixture
def worker(db, monkeypatch):
    """Works whenever a request would wait for it."""
    Worker.objects.create(name="plain", queue="plain", seen_at=timezone.now())
    monkeypatch.setattr(stored_files, "sleep", lambda seconds: runner.drain("plain"))


def fetched(study, name, **options):
    with download(study, name, ACTOR, **options) as file:
        return file.read()


def kept(study):
    return b"".join(files.get(job.result["key"], job.result["sha256"]) for job in study.jobs.filter(kind="results"))


def test_the_page_shows_progress_and_then_the_results_of_one_job(study, client):
    for _ in range(2):
        waiting = client.get(PAGE)
        assert waiting.status_code == 202 and "No worker is running" in waiting.text
    runner.drain("plain")
    assert "Downloads" in client.get(PAGE).text and "Name One" not in client.get(PAGE).text
    assert client.get(PAGE + "figures/ranking.svg").status_code == 200
    assert study.jobs.filter(kind="results").count() == 1
    assert client.get(PAGE + "?names=1").status_code == 202


def test_a_job_that_ended_badly_starts_again_only_when_asked(study, client):
    client.get(PAGE)
    dispatch.cancel(study.jobs.get(kind="results"))
    assert "Try again" in client.get(PAGE).text
    assert "Waiting for a worker" in client.post(PAGE, follow=True).text


def test_a_program_gets_the_same_files_as_from_a_small_study(study, worker, monkeypatch):
    asked = [(name, names) for name in ("results.json", "judgments.csv") for names in (False, True)]
    large = [fetched(study, name, names=names) for name, names in asked]
    bundle = fetched(study, "bundle.zip", names=True)
    assert study.jobs.filter(kind="results", state="done").count() == 5
    assert studies.verdict_on(bundle).problems == []
    assert zipfile.ZipFile(io.BytesIO(bundle)).read("results.json") == large[0]
    monkeypatch.setattr(stored_files, "MAX_JUDGMENTS_ON_REQUEST", 10**6)
    study_results._report.cache_clear()
    assert [fetched(study, name, names=names) for name, names in asked] == large


def test_without_a_worker_a_program_is_told_at_once(study):
    with pytest.raises(WrongState, match="none is running"):
        study_results.study_results(study)


def test_an_exclusion_an_upgrade_and_a_lost_file_each_have_them_made_again(study, worker, monkeypatch):
    def key():
        study_results.study_results(study)
        return study.jobs.get(kind="results").result["key"]

    first = key()
    exclude(study.cases.get(key="case-1"), "Second thoughts", ACTOR)
    assert "Second thoughts" in str(study_results.study_results(study))
    second = key()
    monkeypatch.setattr(stored_files, "current_method", lambda: {"version": 2, "release": "99"})
    third = key()
    assert [default_storage.exists(each) for each in (first, second, third)] == [False, False, True]
    files.delete(third)
    study_results._report.cache_clear()
    assert key() != third


@pytest.mark.parametrize("leave", [departures.erase, departures.withdraw])
def test_a_comment_leaves_storage_with_its_rater(study, worker, leave, django_capture_on_commit_callbacks):
    names = ("results.json", "judgments.csv")
    assert all(b"red flags" in fetched(study, name) for name in names)
    with django_capture_on_commit_callbacks() as after_commit:
        leave(study.raters.get(number=1), ACTOR)
    if leave is departures.withdraw:
        after_commit[-1]()
    assert files.keys_in(stored_files.stored_folder(study)) == []
    assert all(fetched(study, name) for name in names) and b"red flags" not in kept(study)


def test_a_backup_first_deletes_results_that_are_out_of_date(study, worker):
    fetched(study, "results.json")
    delete_stale_files()
    assert b"red flags" in kept(study)
    exclude(study.cases.get(key="case-1"), "Second thoughts", ACTOR)
    delete_stale_files()
    assert kept(study) == b""


@pytest.mark.parametrize("microseconds", [0, 7, 120_000])
def test_the_database_spells_a_time_as_python_does(db, microseconds):
    factories.draft()
    moment = datetime(2026, 3, 4, 15, 6, 7, microseconds, UTC)
    spelled = Study.objects.values_list(TimeText(Value(moment, DateTimeField())), flat=True).get()
    assert spelled == moment.isoformat("T", "microseconds")
