import io
import json
import subprocess
import sys
from hashlib import sha256
from zipfile import ZipFile

import pytest

from clinstudy.access import accounts, members, tokens
from clinstudy.core.paths import FIXTURES
from clinstudy.queue.runner import drain
from tests.clinstudy import factories
from tests.clinstudy.api.callers import KNEE, Caller, as_user, token_in
from tests.clinstudy.conftest import ROOT
from tests.timestamp_authority import Authority, serving


def test_a_draft_from_its_spec_to_generation(api):
    assert [preset["key"] for preset in api.rows("presets/")] == [
        "paper",
        "models",
        "own",
        "scales",
        "rubrics",
        "summaries",
    ]
    assert len(api.rows("chapters/")) == 17
    api("POST", "studies/", {"slug": "knee", "preset": "paper", "title": "Knees"}, status=201)
    spec = api("PATCH", KNEE + "spec/", {"spec": {"rating": {"repeats": 2}}})["spec"]
    assert (spec["title"], spec["rating"]["repeats"], spec["rating"]["shared_layout"]) == ("Knees", 2, True)
    for wrong in ({"rating": 1}, {"self": 1}):
        api("PATCH", KNEE + "spec/", {"spec": wrong}, status=400)
    toml = api("GET", KNEE + "spec.toml")
    assert api("PUT", KNEE + "spec/", {"spec": {}})["spec"]["title"] == ""
    assert api("PUT", KNEE + "spec.toml", file=factories.upload("knee.toml", toml))["spec"] == spec

    with (FIXTURES / "demo/cases.jsonl").open("rb") as file:
        screened = api("POST", KNEE + "cases/upload/", file=[file])
    assert {fate: api("GET", KNEE + "cases/", {"fate": fate})["count"] for fate in screened} == screened
    api("POST", KNEE + "cases/", {"prompt": "My hip clicks.", "key": "hip/1"})
    api("POST", KNEE + "cases/drop/", {"cases": ["hip/1"], "reason": "Too short"})
    assert [case["dropped"] for case in api.rows(KNEE + "cases/", {"key": "hip/1"})] == ["Too short"]
    api("POST", KNEE + "cases/restore/", {"cases": ["hip/1"]})

    started = api("POST", KNEE + "generation/", status=202)
    assert (started["active"], started["total"]) == (True, 3 * (screened["kept"] + 1))
    assert "Responses are missing" in api("POST", KNEE + "seal/", status=400)["detail"]
    api("DELETE", KNEE + "generation/")
    assert api("GET", KNEE + "generation/")["job"]["state"] == "cancelled"

    api("POST", "studies/", {"slug": "again", "copy_of": "knee"})
    api("DELETE", KNEE)
    assert [study["title"] for study in api.rows("studies/")] == ["Copy of Knees"]


def test_only_a_member_copies_a_study(api):
    factories.draft(owner=factories.user())
    api("POST", "studies/", {"slug": "mine", "copy_of": "knee"}, status=404)


def test_the_review_and_the_seal(api, owner):
    rows = factories.response_rows()
    rows[1]["response"] = "As a haematologist, I advise rest for a week or so."
    rows[4]["response"] = ""
    factories.draft(rows=rows, owner=owner)
    assert api("POST", KNEE + "review/keep/", {"cases": ["case-0"]}) == {"count": 1}
    assert [(found["case"], found["kept"]) for found in api.rows(KNEE + "review/")] == [
        ("case-0", True),
        ("case-1", False),
    ]
    assert api("GET", KNEE + "seal/") == {"obstacles": []}

    receipt = api("POST", KNEE + "seal/")
    assert receipt == api("GET", KNEE + "receipts/seal/")
    assert receipt["fingerprint"].encode() in api("GET", KNEE + "preregistration.html")
    assert [(event["action"], event["details"].get("cases")) for event in api.rows(KNEE + "audit/")[2:]] == [
        ("flagged cases kept", ["case-0"]),
        ("flagged cases kept", ["case-1"]),
        ("sealed", None),
        ("pre-registration downloaded", None),
    ]


def test_a_receipt_is_stamped(api, owner, tmp_path):
    factories.sealed(owner=owner)
    authority = Authority(tmp_path)
    with serving(authority.reply) as address, authority.root.open("rb") as root:
        stamp = api("POST", KNEE + "timestamps/", receipt="seal", address=address, root=root)
    assert (stamp["authority"], api.rows(KNEE + "timestamps/")) == ("CN=Test-authority", [stamp])


def test_managing_raters(api, owner):
    factories.sealed(owner=owner)
    api("POST", KNEE + "raters/", {"raters": [{"name": "One"}], "pasted": "Two <two@example.org>\nThree"})
    one, two, three = (Caller(token_in(each["link"])) for each in api("POST", KNEE + "raters/invite/")["letters"])
    assert api("POST", KNEE + "raters/invite/") == {"letters": []}
    api("POST", KNEE + "raters/invite/", {"raters": [9]}, status=400)
    assert [each["rater"] for each in api("POST", KNEE + "raters/remind/", {"raters": [2]})["letters"]] == [2]

    assert one("GET", "rating/")["stage"] == "consent"
    api("DELETE", KNEE + "raters/1/links/")
    api("POST", KNEE + "raters/2/replace/", {"name": "Four"})
    api("POST", KNEE + "raters/2/erase/")
    api("POST", KNEE + "raters/3/withdraw/")
    for former in (one, two, three):
        former("GET", "rating/", status=401)
    assert [(rater["name"], rater["state"]) for rater in api.rows(KNEE + "raters/")] == [
        ("One", "active"),
        ("", "replaced"),
        ("Three", "withdrawn"),
        ("Four", "active"),
    ]


def test_members_and_the_second_approval(api, owner):
    study = factories.sealed(owner=owner, second_approval=True)
    assert "/join/" in api("POST", KNEE + "invitations/", {"email": "a@example.org", "role": "admin"})["link"]
    api("DELETE", KNEE + f"invitations/{api.rows(KNEE + 'invitations/')[0]['id']}/")
    assert api.rows(KNEE + "invitations/") == []

    second = as_user(members.add_member(study, factories.user("second"), "researcher", "member 1").user)
    api("DELETE", KNEE + "members/1/", status=409)
    assert api("POST", KNEE + "unseal/") == {"unsealed": False}
    api("POST", KNEE + "unseal/", status=409)
    second("POST", KNEE + "unseal/", status=403)
    api("PUT", KNEE + "members/2/", {"role": "admin"})
    assert second("POST", KNEE + "unseal/") == {"unsealed": True}
    api("DELETE", KNEE + "members/2/")
    assert [member["active"] for member in api.rows(KNEE + "members/")] == [True, False]


@pytest.mark.django_db(transaction=True)
def test_from_closing_to_the_export():
    owner = accounts.first_admin()
    api, study = as_user(owner), factories.sealed(owner=owner)
    factories.rate_all(factories.rater(study, "Named rater"))
    researcher = as_user(members.add_member(study, factories.user("second"), "researcher", "member 1").user)
    api("PUT", KNEE + "rating/", {"open": False})
    assert api("GET", KNEE)["rating_open"] is False
    api("POST", KNEE + "exclusions/", {"case": "case-1", "reason": "Ambiguous"})
    assert [(row["case"], row["rater"]) for row in api.rows(KNEE + "exclusions/")] == [("case-1", None)]
    api("POST", KNEE + "unseal/")

    assert sha256(api("GET", KNEE + "manifest.json")).hexdigest() == study.fingerprint
    results = researcher("GET", KNEE + "results/")
    assert results == json.loads(researcher("GET", KNEE + "files/results.json"))
    assert "Named rater" not in json.dumps(results)
    assert b"Named rater" in api("GET", KNEE + "files/judgments.csv", {"names": True})
    for address in ("results/", "files/judgments.csv", "export/"):
        researcher("GET", KNEE + address, {"names": True}, status=403)
    api("GET", KNEE + "files/nothing.csv", status=404)
    assert len(api("GET", KNEE + "traces/", {"case": "case-0"})["judgments"]) == 1

    api("POST", KNEE + "export/", status=202)
    drain("plain")
    assert api("GET", KNEE + "export/")["state"] == "done"
    packed = ZipFile(io.BytesIO(api("GET", KNEE + "files/export.zip")))
    assert sorted(packed.namelist()) == sorted(api("GET", KNEE + "files/")["files"])


def test_the_example_runs_a_study_from_import_to_tables(site, tmp_path, installation):
    environment = {"CLINSTUDY_URL": site, "CLINSTUDY_TOKEN": tokens.issue(accounts.first_admin(), "example")}

    def run(slug, *raters):
        arguments = [slug, FIXTURES / "demo/responses.csv", *raters, "--out", tmp_path / slug]
        command = [sys.executable, ROOT / "examples/run_study.py", *arguments]
        result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        assert result.returncode == 0, result.stderr
        return result.stdout

    printed = run("trial", "--simulate", "2")
    assert json.loads((tmp_path / "trial/results.json").read_text())["primary"]["sentence"] in printed
    assert "Rater 2 (simulated)" in (tmp_path / "trial/judgments.csv").read_text()
    fingerprint = printed.partition("before rating starts: ")[2][:64]
    installation.run("verify", tmp_path / "trial/bundle.zip", "--fingerprint", fingerprint)

    assert f"Rater 1: {site}/r/" in run("people", "--rater", "rater@example.org")
    assert run("people", "--rater", "rater@example.org").startswith("Not unsealed yet")
