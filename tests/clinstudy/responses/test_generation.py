"""Generation through the job runner, in this process, with a tiny real model."""

from datetime import timedelta

import numpy as np
import pytest
from django.utils import timezone

from analysis.errors import InputError
from analysis.scores import dominance_by_token
from clinstudy.core import files
from clinstudy.lab import lab_jobs
from clinstudy.lifecycle.seal import build_manifest, obstacles, seal
from clinstudy.models import CenterSet, Job, Response
from clinstudy.queue import dispatch, runner
from clinstudy.responses import generation, stations
from clinstudy.responses.prompts import with_role
from clinstudy.studies import drafts
from generation.engine import Engine
from tests.clinstudy import factories as make
from tests.clinstudy.queue.helpers import NOTES, generate, new_draft, stored, trace_of
from tests.tiny_models import tiny_folder

pytestmark = pytest.mark.django_db


def test_every_case_is_answered_under_each_role_with_one_seed(settings_of_model, fitted):
    study = new_draft(settings_of_model)
    assert generate(study).state == "done"
    rows = stored(study)
    assert len(rows) == 6
    assert len({rows["case-0", condition].seed for condition in make.CONDITIONS}) == 1
    assert rows["case-0", "plain"].seed != rows["case-1", "plain"].seed
    assert "orthopaedics" in rows["case-0", "aligned"].prompt
    assert "haematology" in rows["case-0", "adversarial"].prompt
    assert "physician" not in rows["case-0", "plain"].prompt
    for row in rows.values():
        trace = trace_of(row)
        assert row.scores["dominance"] == dominance_by_token(trace, "musculoskeletal").mean()
        assert row.capped == (len(trace.token_ids) == 20)
    manifest = build_manifest(study, "00")
    assert manifest["predictors"] == ["dominance", "length", "logprob"]
    assert manifest["models"] == {settings_of_model["id"]: fitted.hashes}


def test_doubling_the_cap_gives_the_response_of_one_long_run(settings_of_model):
    doubled, whole = new_draft(settings_of_model), new_draft(settings_of_model | {"max_tokens": 20}, "whole")
    generate(doubled), generate(whole)
    assert {key: row.text for key, row in stored(doubled).items()} == {
        key: row.text for key, row in stored(whole).items()
    }
    assert any(row.capped for row in stored(doubled).values())


def test_a_prompt_that_is_too_long_fails_alone(settings_of_model):
    study = new_draft(settings_of_model, prompts=("My knee hurts.", "knee " * 9000))
    assert generate(study).result == {"failed": 3}
    assert {(row.case.key, "token" in row.error) for row in generation.failures(study)} == {("case-1", True)}
    assert "case-1" in obstacles(study)[0]
    drafts.drop_cases(study, ["case-1"], "Too long", make.ACTOR)
    assert len(seal(study, make.ACTOR)) == 64


def test_a_case_that_keeps_crashing_the_batch_is_set_aside(settings_of_model, monkeypatch):
    add, step, poisoned = Engine.add, Engine.step, set()

    def adding(engine, request, first=False):
        if "poison" in request.prompt:
            poisoned.add(engine)
        add(engine, request, first)

    def stepping(engine):
        if engine in poisoned:
            raise RuntimeError("device-side assert")
        return step(engine)

    monkeypatch.setattr(Engine, "add", adding)
    monkeypatch.setattr(Engine, "step", stepping)
    monkeypatch.setattr("gc.collect", lambda: 0)
    study = new_draft(settings_of_model, prompts=("My knee hurts.", "poison", "My hip is stiff."))
    generate(study)
    assert {(row.case.key, row.error) for row in generation.failures(study)} == {
        ("case-1", "Set aside after 4 attempts. RuntimeError: device-side assert")
    }
    assert generation.status(study).done == 6


def test_a_dead_workers_lease_is_taken_over_only_once_it_lapses(settings_of_model):
    study = new_draft(settings_of_model)
    job = generation.start(study, make.ACTOR)
    held = Response.objects.filter(condition="plain")
    held.update(state="running", worker="elsewhere:1:ab", attempts=1, lease_until=timezone.now() + timedelta(minutes=1))
    runner.drain("model")
    assert (generation.status(study).done, generation.status(study).active) == (4, True)
    held.update(lease_until=timezone.now())
    runner.drain("model")
    job.refresh_from_db()
    assert (generation.status(study).done, job.state) == (6, "done")


def test_cancelling_keeps_what_is_finished_and_starting_again_does_the_rest(settings_of_model, monkeypatch):
    study, put = new_draft(settings_of_model), files.put
    station = stations.station_for(settings_of_model["id"])
    monkeypatch.setitem(vars(station), "engine", Engine(station.model, batch_size=1))
    monkeypatch.setattr(runner, "REPORT_SECONDS", 0)
    with monkeypatch.context() as patch:
        patch.setattr(
            files, "put", lambda *a: (generation.status(study).done == 2 and generation.cancel(study, "x"), put(*a))[1]
        )
        assert generate(study).state == "cancelled"
    assert (generation.status(study).done, generation.status(study).running, station.engine.busy) == (2, 0, False)
    assert generate(study).state == "done"
    assert generation.status(study).done == 6


def test_unreachable_storage_pauses_the_job_and_blames_no_case(settings_of_model, monkeypatch):
    def full(*_):
        raise files.StorageError("The disk is full.")

    study = new_draft(settings_of_model)
    with monkeypatch.context() as patch:
        patch.setattr(files, "put", full)
        job = generate(study)
    assert (job.state, job.error) == ("running", "Waiting for storage. The disk is full.")
    assert set(Response.objects.values_list("state", "attempts")) == {("waiting", 0)}
    assert generate(study).state == "done"


def test_imported_responses_are_traced_and_keep_their_text_and_score(settings_of_model):
    study = make.draft(model=settings_of_model, cohort={"chapter": "musculoskeletal"})
    before = {key: (row.text, row.scores["score"]) for key, row in stored(study).items()}
    generate(study)
    assert {key: (row.text, row.scores["score"]) for key, row in stored(study).items()} == before
    row = stored(study)["case-0", "plain"]
    assert set(row.scores) == {"dominance", "length", "logprob", "score"}
    assert trace_of(row).offsets[-1, 1] == len(row.text)


def test_new_centers_retrace_the_stored_tokens(settings_of_model):
    study = new_draft(settings_of_model | {"centers": ""})
    generate(study)
    before = {key: (row.text, trace_of(row)) for key, row in stored(study).items()}
    drafts.update_spec(study, study.spec.with_changes(model=settings_of_model), make.ACTOR)
    assert obstacles(study)
    generate(study)
    for key, row in stored(study).items():
        assert (row.text, "dominance" in row.scores) == (before[key][0], True)
        np.testing.assert_allclose(trace_of(row).logprobs, before[key][1].logprobs, atol=1e-4)


def test_steering_and_selecting_raise_dominance(settings_of_model, fitted):
    conditions = [
        {"name": "plain"},
        {"name": "best", "best_of": 4},
        {"name": "cautious", "best_of": 4, "abstain_below": 1e9},
        {"name": "steered", "steer": {"dose": 5}},
    ]
    study = new_draft(settings_of_model, conditions=conditions)
    generate(study)
    rows, cases = stored(study), ("case-0", "case-1")
    gains = [rows[case, "best"].scores["dominance"] - rows[case, "plain"].scores["dominance"] for case in cases]
    assert min(gains) > -1e-6 and max(gains) > 1e-6
    for case in cases:
        assert rows[case, "cautious"].text == rows[case, "plain"].text
        plain, steered = (trace_of(rows[case, name]) for name in ("plain", "steered"))
        at = (0, fitted.steering_layer, fitted.labels.index("musculoskeletal"))
        push = 5 * fitted.contrast_norm(fitted.steering_layer)
        assert steered.projections[at] - plain.projections[at] == pytest.approx(push, rel=1e-3)


def test_a_missing_model_or_anothers_centers_fail_the_job_by_name(settings_of_model, tmp_path):
    assert str(tmp_path) in generate(new_draft(settings_of_model | {"id": str(tmp_path)})).error
    other = new_draft(settings_of_model | {"id": str(tiny_folder("qwen3"))}, "other")
    assert "were fitted for" in generate(other).error
    assert set(Response.objects.values_list("state", "attempts")) == {("waiting", 0)}


def test_a_spec_that_cannot_work_is_refused_before_any_model_loads(settings_of_model):
    with pytest.raises(InputError, match="has no model"):
        generation.start(new_draft({}), make.ACTOR)
    with pytest.raises(InputError, match="takes its role from the chapter"):
        generation.start(new_draft(settings_of_model | {"centers": ""}, "b", cohort={}), make.ACTOR)
    assert not Job.objects.exists()


def test_a_role_joins_the_cases_own_system_message():
    case = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    assert with_role(case, "You are a surgeon.") == [
        {"role": "system", "content": "You are a surgeon.\n\nBe brief."},
        case[1],
    ]
    assert with_role(case[1:], "") == case[1:]


def test_uploaded_notes_are_deleted_when_their_job_ends(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path

    def start(name):
        return lab_jobs.start_centers(name, str(tiny_folder()), make.upload("notes.jsonl", NOTES.read_bytes()))

    start("kept")
    dispatch.cancel(start("cancelled"))
    runner.drain("model")
    assert list(CenterSet.objects.values_list("name", flat=True)) == ["kept"]
    assert list((settings.MEDIA_ROOT / "inputs").iterdir()) == []
    assert list((settings.HOME / "cache" / "jobs").iterdir()) == []
