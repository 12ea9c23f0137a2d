"""From pairs to a live probe, through the API, the page and the command."""

import json
from argparse import ArgumentParser
from collections import Counter

import numpy as np
import pytest
from django.contrib.auth.models import User

from analysis.errors import InputError
from clinstudy.commands import probe as command
from clinstudy.models.probes import Probe
from clinstudy.probes import drafts, registry
from clinstudy.probes.built_in import BUILT_IN, built_in_pairs
from clinstudy.queue import runner
from generation.probes import baselines, measures
from generation.probes.folds import make_folds
from tests.clinstudy.api.callers import as_user
from tests.clinstudy.factories import upload
from tests.clinstudy.probes.conftest import FEVER
from tests.clinstudy.probes.samples import MODEL, PAIRS, validated_draft

TABLE = drafts.pairs_table(Probe(pairs=FEVER))


def worked(api, probe):
    runner.drain("model")
    return api("GET", f"probes/{probe['id']}/")


def test_an_uploaded_probe_goes_live_only_as_it_was_validated(api, model, centers):
    probe = api("POST", "probes/upload/", name="High fever", model=model, file=upload("mine.csv", TABLE), status=201)
    address = f"probes/{probe['id']}/"
    assert (probe["name"], probe["origin"], probe["auroc"]) == ("high-fever", "From mine.csv", None)
    api("POST", address + "register/", {"revision": 0}, status=409)

    pairs = api.rows(address + "pairs/")
    api("POST", address + "validate/", status=202)
    assert "busy" in api("PUT", address + "pairs/", {"revision": 0, "pairs": pairs[1:]}, status=400)["detail"]
    assert worked(api, probe)["auroc"] > 0.9
    edited = api("PUT", address + "pairs/", {"revision": 0, "pairs": pairs[1:]})
    assert (edited["revision"], edited["edited"], edited["validations"]) == (1, True, {})
    assert "meanwhile" in api("PUT", address + "pairs/", {"revision": 0, "pairs": pairs}, status=400)["detail"]

    api("POST", address + "validate/")
    assert worked(api, probe)["validations"]["response"]["pairs"] == 19
    api("POST", address + "register/", {"revision": 0}, status=409)
    assert api("POST", address + "register/", {"revision": 1})["state"] == "live"
    api("PUT", address + "pairs/", {"revision": 1, "pairs": pairs}, status=409)
    api("DELETE", address, status=409)
    assert registry.study_choices() == [("high-fever", "high-fever (tiny-llama)")]
    assert api("POST", address + "retire/")["state"] == "retired"
    assert registry.study_choices() == []


def test_a_probe_that_does_not_beat_chance_cannot_go_live(api, client):
    address = f"probes/{validated_draft('noise', signal=0).pk}/"
    assert "does not beat chance" in api("POST", address + "register/", {"revision": 0}, status=409)["detail"]
    page = client.get(f"/{address}").text
    assert "It cannot go live" in page
    assert "Register the probe" not in page
    assert "too few examples" in page


def test_the_local_model_writes_pairs_and_a_cancelled_try_can_be_repeated(api, model, centers):
    probe = api("POST", "probes/", {"name": "glad", "model": model, "description": "Glad", "count": 10}, status=202)
    address = f"probes/{probe['id']}/"
    api("DELETE", address + "job/")
    assert (worked(api, probe)["job"]["state"], api.rows(address + "pairs/")) == ("cancelled", [])
    api("POST", address + "write/", {"count": 30})
    assert worked(api, probe)["origin"] == f"Model-written, by {model}"
    assert 10 <= len(api.rows(address + "pairs/")) <= 30
    api("POST", address + "write/", status=409)


DESCRIBED = {"name": "glad", "model": MODEL, "description": "Glad of it", "writer": "endpoint", "count": 10}


def test_the_endpoint_is_sent_the_description_with_its_key(api, writer):
    probe = worked(api, api("POST", "probes/", DESCRIBED))
    assert (probe["origin"], len(api.rows(f"probes/{probe['id']}/pairs/"))) == ("Model-written, by scribe", 10)
    sent = Counter((*head, body["model"], "Glad of it" in json.dumps(body)) for *head, body in writer.asked)
    assert sent == {("/v1/chat/completions", "Bearer sesame", "scribe", styled): 10 for styled in (True, False)}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ((401, "The key sesame is wrong"), "status 401"),
        ((200, "<html>"), "did not send a chat completion"),
        ((200, '{"choices": []}'), "did not send a chat completion"),
    ],
)
def test_a_failing_endpoint_gives_one_line_without_the_key(api, writer, fault, cause):
    writer.fault = fault
    job = worked(api, api("POST", "probes/", DESCRIBED))["job"]
    assert (job["state"], cause in job["error"], "sesame" in job["error"]) == ("failed", True, False)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"writer": "endpoint"}, "No endpoint is set up"),
        ({"name": "!!"}, "cannot name a probe"),
        ({"name": "Taken"}, "already has a probe named 'taken'"),
        ({"model": "/"}, "only at the command line"),
        ({"count": 9}, "10 to 200 pairs"),
        ({"description": "x" * 501}, "1 to 500 characters"),
    ],
)
def test_a_bad_description_leaves_nothing(api, monkeypatch, change, cause):
    monkeypatch.delenv("CLINSTUDY_WRITER_URL", raising=False)
    validated_draft("taken")
    assert cause in api("POST", "probes/", DESCRIBED | {"writer": "local"} | change, status=400)["detail"]
    assert Probe.objects.count() == 1


def form_of(page):
    rows = page.context["rows"]
    fields = [*rows.management_form, *(field for row in rows for field in row)]
    return {field.html_name: field.value() or "" for field in fields} | {"revision": 0, "action": "save"}


def test_editing_one_page_of_pairs_leaves_the_others(client, owner):
    pairs = [pair._replace(positive=f"</textarea><b>{n}</b>") for n, pair in enumerate(PAIRS + PAIRS)]
    probe = drafts.add(Probe(name="long", model=MODEL, kind="response", pairs=pairs))
    address = f"/probes/{probe.pk}/?page=2"
    page = client.get(address)
    assert "<b>" not in page.text
    form = form_of(page) | {"form-0-negative": "Mended", "form-1-DELETE": "on", "form-10-positive": "Added"}

    refused = client.post(address, form)
    assert (refused.status_code, "negative text is empty" in refused.text, "Mended" in refused.text) == (400, 1, 1)
    assert client.post(address, form | {"form-10-negative": "too"}).status_code == 302
    probe.refresh_from_db()
    added = ("Added", "too", "", "", "")
    assert drafts.pairs_of(probe) == [*pairs[:50], pairs[50]._replace(negative="Mended"), *pairs[52:], added]
    assert "changed this probe meanwhile" in client.post(address, form | {"form-10-negative": "again"}).text


def test_registering_never_discards_what_was_typed(client, owner):
    address = f"/probes/{validated_draft('doubt').pk}/"
    page = client.get(address)
    assert 'value="register" form="pairs"' in page.text
    form = form_of(page) | {"action": "register"}
    assert "Your edits are saved" in client.post(address, form | {"form-0-negative": "Mended"}, follow=True).text
    probe = Probe.objects.get()
    assert (probe.state, drafts.pairs_of(probe)[0].negative, probe.validation) == ("draft", "Mended", None)
    client.post(f"/probes/{validated_draft('untouched').pk}/", form)
    assert Probe.objects.get(name="untouched").state == "live"


def test_a_draft_is_changed_only_by_its_maker_and_deleted_only_when_they_are_sure(client, db):
    maker, other = (User.objects.create_user(name, is_staff=True) for name in ("maker", "other"))
    address = f"probes/{validated_draft('doubt', owner=maker).pk}/"
    as_user(other)("DELETE", address, status=403)
    client.force_login(other)
    assert "<textarea" not in client.get(f"/{address}").text
    for action in ("save", "register", "delete"):
        assert client.post(f"/{address}", {"action": action, "sure": "on"}).status_code == 403
    client.force_login(maker)
    assert "lost for good" in client.post(f"/{address}", {"action": "delete"}).text
    assert Probe.objects.exists()
    client.post(f"/{address}", {"action": "delete", "sure": "on"})
    assert not Probe.objects.exists()


def test_downloaded_pairs_run_no_formula_and_upload_unchanged(client, owner):
    pairs = [pair._replace(positive=f"=1+{n}", negative=f"- rest\n- {n} days") for n, pair in enumerate(PAIRS)]
    first = drafts.add(Probe(name="first", model=MODEL, kind="response", pairs=pairs))
    table = client.get(f"/probes/{first.pk}/pairs.csv").content
    assert b"\n'=1+0," in table
    form = {"name": "second", "model": MODEL, "kind": "response", "table": upload("pairs.csv", table)}
    client.post("/probes/", {"action": "upload"} | {f"upload-{name}": value for name, value in form.items()})
    assert drafts.pairs_of(Probe.objects.get(name="second")) == pairs


def test_the_command_builds_registers_and_lists(db, model, tmp_path, capsys):
    def run(*arguments):
        command.add_arguments(parser := ArgumentParser())
        command.run(parser.parse_args(arguments))
        return capsys.readouterr().out

    (tmp_path / "pairs.csv").write_bytes(TABLE)
    build = ("build", "fever", "--model", model, "--pairs", str(tmp_path / "pairs.csv"))
    assert "It is a draft" in run(*build, "--draft")
    built = json.loads(run(*build, "--json"))
    assert (built["state"], built["auroc"] > 0.9) == ("live", True)
    assert run("list").splitlines()[1].split() == ["fever", "live", "response", f"{built['auroc']:.3f}", model]
    with pytest.raises(InputError, match="already has a probe"):
        run(*build)
    with pytest.raises(InputError, match="needs a description or pairs"):
        run("build", "other", "--model", model)


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_pairs_are_many_varied_and_matched_in_length(name):
    pairs = built_in_pairs(name)
    folds, texts = make_folds(pairs), {text for pair in pairs for text in pair[:2]}
    assert len(texts) == 2 * len(pairs) >= 400
    assert folds.held_out == {"topics": 20, "templates": 10}
    assert max(abs(np.log(len(pair.positive) / len(pair.negative))) for pair in pairs) < np.log(1.6)
    assert measures.auroc(baselines.by_length(pairs, folds)) < 0.6
