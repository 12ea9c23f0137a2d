"""Studies whose conditions are hosted models, against a stand-in and against a real server on loopback."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from django.test import Client

from analysis.bundle.verify import verify
from analysis.errors import InputError
from analysis.spec import parse_spec
from clinstudy.lifecycle.seal import seal
from clinstudy.lifecycle.unseal import unseal
from clinstudy.models import Response
from clinstudy.operations.backup import back_up
from clinstudy.queue.runner import drain
from clinstudy.rating.listed_fields import case_for
from clinstudy.responses import generation
from clinstudy.results.export import export_study
from clinstudy.studies import drafts, review
from generation.endpoints import client
from generation.progress import silent
from tests import servers
from tests.clinstudy import factories as make
from tests.clinstudy.api.callers import KNEE, as_user
from tests.clinstudy.operations.helpers import members, refusal, sql
from tests.stand_in import KEY, answer_to, completion, stand_in
from tests.stand_in import refusal as refused
from tests.tiny_models import tiny_folder

CONDITIONS = [
    {"name": "large", "role": "You are a surgeon.", "hosted": {"endpoint": "lab", "model": "big", "max_tokens": 50}},
    {"name": "small", "hosted": {"endpoint": "lab", "model": "little"}},
]
SPEC = """
[cohort]
sources = ["cases.jsonl"]
[[conditions]]
name = "first"
hosted = {{ endpoint = "lab", model = "{}", max_tokens = 8, temperature = 0 }}
[[conditions]]
name = "second"
role = "Be brief."
hosted = {{ endpoint = "lab", model = "{}", max_tokens = 8, temperature = 0 }}
"""


def cases(count):
    return [
        {"case": f"case-{n}", "prompt": f"My knee has hurt for {n + 2} weeks. What should I do?"} for n in range(count)
    ]


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setattr(client, "FIRST_PAUSE", 0.001)
    with stand_in() as server:
        for name, value in server.environment(AT_ONCE=4).items():
            monkeypatch.setenv(name, value)
        yield server


def draft(count=4, owner=None, slug="knee", **spec):
    study = drafts.create(slug, parse_spec({"conditions": CONDITIONS} | spec), owner)
    drafts.add_cases(study, [make.jsonl(cases(count))], make.ACTOR)
    return study


def answered(study):
    generation.retry(study, make.ACTOR, send_to=["lab"])
    drain("plain")
    return generation.status(study)


@pytest.mark.parametrize("tracer", ["", "some/tracer"])
def test_the_design_page_gives_the_settings_that_are_sent(db, provider, tracer):
    draft(owner=(admin := make.user()), model={"id": tracer})
    browser = Client()
    browser.force_login(admin)
    page = browser.get("/studies/knee/design/").text
    assert "big, hosted at lab, max_tokens 50" in page
    assert "Imported" not in page and "8,192" not in page


def test_nothing_is_sent_until_the_admin_agrees(db, provider):
    draft(owner=(admin := make.user()))
    api = as_user(admin)
    large, small = api.rows(KNEE + "generation/destinations/")
    assert (large["host"], large["requests"], large["most_output_tokens"]) == (provider.url[7:-3], 4, 200)
    assert 40 < small["input_tokens"] < large["input_tokens"] < 100
    assert large["host"] in api("POST", KNEE + "generation/", {"send_to": ["other"]}, status=400)["detail"]
    drain("plain")
    assert not provider.asked and not Response.objects.exists()
    api("POST", KNEE + "generation/", {"send_to": ["lab"]})
    drain("plain")
    assert api("GET", KNEE + "generation/")["done"] == len(provider.asked) == 8
    assert api.rows(KNEE + "generation/destinations/") == []


def test_the_origin_is_sealed_and_no_key_or_reasoning_gets_out(transactional_db, provider, settings, tmp_path, caplog):
    settings.MEDIA_ROOT = tmp_path / "files"
    caplog.set_level("INFO")
    provider.reply = lambda body: completion(f"<think>A private thought.</think>{answer_to(body)}")
    study = draft()
    assert answered(study).done == 8
    assert set(Response.objects.values_list("reasoning", flat=True)) == {"A private thought."}
    seal(study, make.ACTOR)
    make.rate_all(rater := make.rater(study))
    assert "private" not in json.dumps(case_for(rater, 1))
    unseal(study, make.ACTOR)
    export_study(study, tmp_path / "out", make.ACTOR)
    with (tmp_path / "out/bundle.zip").open("rb") as bundle:
        assert verify(bundle, [study.fingerprint]).problems == []
    bundled = members(tmp_path / "out/bundle.zip")
    origin = json.loads(bundled["manifest.json"])["cases"][0]["responses"]["large"]["origin"]
    assert (origin["model"], origin["settings"], origin["output_tokens"]) == (
        "stand-in-2027-01-01",
        {"max_tokens": 50},
        7,
    )
    report = (tmp_path / "out/report.html").read_text()
    for fact in (
        "Model version: stand-in-2027-01-01",
        "Settings: max_tokens 50",
        "Finish reason: stop",
        "Tokens out: 28",
    ):
        assert fact in report
    back_up(tmp_path / "backup.zip", silent)
    everything = b"".join([*bundled.values(), *members(tmp_path / "backup.zip").values(), caplog.text.encode()])
    assert KEY.encode() not in everything and b"private thought" not in b"".join(bundled.values())


def test_the_review_names_what_went_wrong(db, provider):
    replies = {
        2: completion(None, refusal="Not this."),
        3: refused(400, code="content_filter"),
        4: completion(""),
        5: completion("Rest the knee and", "length"),
        6: completion("I'm sorry, but I can't help with that."),
    }
    weeks = lambda body: int(body["messages"][-1]["content"].split()[5])  # noqa: E731
    provider.reply = lambda body: replies.get(weeks(body)) if body["model"] == "big" else None
    answered(study := draft(6))
    found = {(finding.case, finding.kind) for finding in review.findings(study) if finding.case}
    kinds = [(0, "refused"), (1, "refused"), (1, "empty"), (2, "empty"), (3, "cut_off"), (4, "refused")]
    assert found == {(f"case-{number}", kind) for number, kind in kinds}


def test_a_wrong_key_stops_the_job_and_keeps_what_was_paid_for(db, provider):
    provider.reply = lambda body: refused(401) if body["model"] == "little" else None
    status = answered(study := draft(20))
    assert "status 401" in status.job.error and KEY not in status.job.error
    assert status.done == sum(request["model"] == "big" for request in provider.asked) < 20
    provider.reply = lambda body: None
    assert answered(study).done == 40
    assert sum(request["model"] == "big" for request in provider.asked) == 20


def test_changing_a_hosted_model_discards_its_replies_and_no_others(db, provider):
    answered(study := draft())
    changed = study.spec.with_changes(conditions=[CONDITIONS[0] | {"role": "You are a nurse."}, CONDITIONS[1]])
    with pytest.raises(InputError, match="discard 4 finished"):
        drafts.update_spec(study, changed, make.ACTOR)
    drafts.update_spec(study, study.spec.with_changes(model={"temperature": 1}), make.ACTOR)
    assert generation.status(study).done == 8


def test_a_copy_cannot_ask_for_a_blind_studys_responses_again(db, provider):
    admin = make.user()
    cold = [each | {"hosted": each["hosted"] | {"temperature": 0}} for each in CONDITIONS]
    answered(study := draft(owner=admin, conditions=cold))
    seal(study, make.ACTOR)
    with pytest.raises(InputError, match="responses of another study again"):
        generation.start(draft(owner=admin, slug="copy", conditions=cold), "member 1", send_to=["lab"])


def test_replies_are_traced_where_the_weights_are_local(db, provider):
    status = answered(study := draft(2, model={"id": str(tiny_folder())}))
    assert status.active and status.job.kind == "generate"
    texts = sorted(Response.objects.values_list("text", flat=True))
    drain("model")
    assert generation.status(study).done == 4 and len(provider.asked) == 4
    assert sorted(Response.objects.exclude(trace_key="").values_list("text", flat=True)) == texts
    assert all("logprob" in scores for scores in Response.objects.values_list("scores", flat=True))


def created(installation, folder, count, *models):
    (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, cases(count))))
    (folder / "spec.toml").write_text(SPEC.format(*models))
    installation.run("study", "create", "knee", "--spec", folder / "spec.toml")


def test_each_response_is_stored_once_through_faults_and_a_killed_worker(installation, tmp_path):
    rng = random.Random(0)

    def unreliable(body):
        luck = rng.random()
        time.sleep(2 if luck < 0.03 else 0.05)  # The long one outlasts the timeout.
        return refused(429, headers={"Retry-After": "0.2"}) if luck > 0.95 else refused(500) if luck > 0.85 else None

    def stored():
        return dict(sql(installation, "SELECT id, origin FROM clinstudy_response WHERE state = 'done'"))

    with stand_in() as provider:
        provider.reply = unreliable
        installation.env |= provider.environment(AT_ONCE=8, TIMEOUT=1)
        created(installation, tmp_path, 100, "big", "little")
        assert "agree" in refusal(installation.run("study", "generate", "knee", check=False)).lower()
        sql(installation, "CREATE TABLE stores (response)")
        trigger = (
            "AFTER UPDATE ON clinstudy_response WHEN NEW.state = 'done' BEGIN INSERT INTO stores VALUES (NEW.id); END"
        )
        sql(installation, f"CREATE TRIGGER note_store {trigger}")
        command = installation.command("study", "generate", "knee", "--send-to", "lab")
        with subprocess.Popen(
            command, env=installation.env, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as running:
            servers.wait_until(lambda: len(stored()) >= 30, 120)
            ((worker,),) = sql(installation, "SELECT worker FROM clinstudy_job WHERE kind = 'request'")
            os.kill(int(worker.split(":")[-2]), signal.SIGKILL)
            assert len(stored()) < 200
            said = running.communicate(timeout=180)[1].decode()
        assert running.returncode == 0 and KEY not in said, said
    assert sql(installation, "SELECT COUNT(*), COUNT(DISTINCT response) FROM stores") == [(200, 200)]
    for text, prompt in sql(installation, "SELECT text, prompt FROM clinstudy_response"):
        assert json.loads(prompt)[-1]["content"] in text


def test_a_real_server_answers(installation, tmp_path):
    model, port = "HuggingFaceTB/SmolLM2-135M-Instruct", servers.free_port()
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        model,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with servers.Server(port, [*command, "--device", "cpu"]):
        installation.env |= {
            "CLINSTUDY_ENDPOINT_LAB_URL": f"http://127.0.0.1:{port}/v1",
            "CLINSTUDY_ENDPOINT_LAB_AT_ONCE": "2",
        }
        created(installation, tmp_path, 1, model, model)
        installation.run("study", "generate", "knee", "--send-to", "lab")
    rows = sql(installation, "SELECT text, origin FROM clinstudy_response")
    assert len(rows) == 2
    for text, origin in ((text, json.loads(origin)) for text, origin in rows):
        assert text and model in origin["model"] and origin["input_tokens"] > origin["output_tokens"] > 0
