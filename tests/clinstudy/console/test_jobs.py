"""The pages that start and watch background work, with a tiny real model."""

import pytest

from analysis.spec import parse_spec
from clinstudy.core.paths import FIXTURES
from clinstudy.models import CenterSet, Job
from clinstudy.queue import runner
from clinstudy.studies import drafts
from tests.clinstudy import factories as make
from tests.clinstudy.console.reading import words
from tests.tiny_models import tiny_folder

RESPONSES = "/studies/knee/responses/"


@pytest.fixture
def model(db):
    """A folder, which forms accept because the operator has fitted centers to it."""
    return CenterSet.objects.create(name="earlier", model=str(tiny_folder())).model


def notes(count=60):
    lines = (FIXTURES / "demo" / "notes.jsonl").read_text().splitlines()
    chosen = [line for line in lines if '"blood"' in line or '"skin"' in line]
    return make.upload("notes.jsonl", "\n".join(chosen[:count]))


def test_generation_is_started_cancelled_and_retried(client, admin, model):
    values = {"model": {"id": model, "max_tokens": 3, "token_ceiling": 3}, "conditions": [{"name": "a"}, {"name": "b"}]}
    study = drafts.create("knee", parse_spec(values), admin)
    assert "has no cases" in words(client.post(RESPONSES, {"action": "start"}))
    drafts.add_case(study, "My knee hurts.", make.ACTOR)
    drafts.add_case(study, "knee zq " * 5000, make.ACTOR, key="too long")
    page = client.post(RESPONSES, {"action": "start"}, follow=True)
    assert b"data-live" in page.content
    assert "No worker that can run a model is online" in words(page)
    assert "Generation Cancelled" in words(client.post(RESPONSES, {"action": "cancel"}, follow=True))
    client.post(RESPONSES, {"action": "start"})
    runner.drain("model")
    page = words(client.get(RESPONSES))
    assert "2 of 4 responses are ready, 2 failed" in page
    assert f"too long a {study.cases.get(key='too long').responses.get(condition='a').error}" in page
    assert "2 of 4 responses are ready." in words(client.post(RESPONSES, {"action": "retry"}, follow=True))


def test_centers_are_fitted_and_an_experiment_reports(client, admin, model):
    fit = {"action": "centers", "centers-name": "mine", "centers-model": model, "centers-notes": notes()}
    run = {"action": "lab", "lab-experiment": "existence", "lab-model": model, "lab-notes": notes(), "lab-quick": "on"}
    fitting, running = client.post("/lab/", fit).url, client.post("/lab/", run).url
    assert "are being fitted" in words(client.post("/lab/", fit | {"centers-notes": notes()}))
    assert client.get(f"{running}report/").status_code == 404
    runner.drain("model")
    assert "See the held-out scores" in words(client.get(fitting))
    centers = CenterSet.objects.get(name="mine")
    for url in ("/lab/", f"/lab/centers/{centers.pk}/"):
        assert f"{centers.about['scores']['raw_direction']:.3f}" in words(client.get(url))
    assert b"Existence" in client.get(f"{running}report/").getvalue()
    assert client.get(f"{running}archive/").getvalue().startswith(b"PK")


def test_an_experiment_can_be_answered_by_name(client, admin, model):
    run = {"action": "lab", "lab-experiment": "priming", "lab-model": model, "lab-notes": notes(), "lab-quick": "on"}
    running = client.post("/lab/", run | {"lab-by_name": "on"}).url
    runner.drain("model")
    report = client.get(f"{running}report/").getvalue().decode()
    assert "accuracy by name" in report
    assert "This was a quick run" in report
    assert "from notes.jsonl" in report


def test_a_job_can_be_cancelled_by_its_owner_alone(client, admin, model):
    url = client.post(
        "/lab/", {"action": "lab", "lab-experiment": "all", "lab-model": model, "lab-notes": notes(1)}
    ).url
    Job.objects.update(owner=make.user("other"))
    assert client.post(url).status_code == 404
    Job.objects.update(owner=admin)
    assert "Cancelled" in words(client.post(url, follow=True))
