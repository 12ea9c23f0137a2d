"""A full disk, made by a limit on the size of files, and storage that has gone away."""

from subprocess import DEVNULL

import pytest
import requests

from benchmarks.installation import write_responses
from tests import servers
from tests.clinstudy.operations.helpers import RELEASE, capped, refusal, run_capped, sql, state, unpack_home

WORKBOOK = RELEASE / "half-filled.xlsx"
ROOM = 64 * 1024  # enough for SQLite to open the database, and to log a few pages


def refused_unchanged(installation, *arguments, **limits):
    before = state(installation)
    line = refusal(run_capped(installation, *arguments, **limits))
    assert state(installation) == before
    return line


def test_a_full_disk_leaves_a_draft_as_it_was(empty, tmp_path):
    responses = write_responses(tmp_path / "responses.jsonl", cases=150, seed=0, length=300)
    for command in (["import", "knee", responses], ["seal", "knee", "--yes"]):
        assert "The database is full" in refused_unchanged(empty, "study", *command, FSIZE=ROOM)
        empty.run("study", *command)
    assert sql(empty, "SELECT state FROM clinstudy_study") == [("sealed",)]


def test_a_full_disk_leaves_no_half_of_an_export_or_a_backup(installation, tmp_path):
    unpack_home(RELEASE, installation).run("study", "list")
    (out := tmp_path / "out").mkdir()
    installation.run("backup", out / "backup.zip")
    earlier = (out / "backup.zip").read_bytes()
    for command in (["study", "export", "finished", out], ["backup", out / "backup.zip"]):
        assert refused_unchanged(installation, *command, FSIZE=40_000).endswith(": File too large.")
    assert {path.name: path.read_bytes() for path in out.iterdir()} == {"backup.zip": earlier}


def test_a_full_disk_is_a_503_and_the_server_goes_on(empty, tmp_path):
    token = {"Authorization": f"Bearer {empty.run('account', 'token').stdout.split()[-1]}"}
    responses = write_responses(tmp_path / "responses.jsonl", cases=100, seed=0, length=2000)
    empty.env["PYTHONDONTWRITEBYTECODE"] = "1"
    with empty.serve("--no-workers", preexec_fn=capped(FSIZE=6 * ROOM), stderr=DEVNULL) as server:
        studies = f"http://127.0.0.1:{server.port}/api/studies/"
        requests.post(studies, json={"slug": "knee", "preset": "own"}, headers=token).raise_for_status()
        before, upload = state(empty), {"file": (responses.name, responses.read_bytes())}
        reply = requests.post(f"{studies}knee/responses/", {"adopt": True}, files=upload, headers=token)
        assert (reply.status_code, reply.json()["detail"][:36]) == (503, "The database or the disk is full or ")
        assert state(empty) == before
        assert requests.get(f"{studies}knee/", headers=token).json()["state"] == "draft"


@pytest.fixture
def without_storage(installation):
    unpack_home(RELEASE, installation).run("study", "list")
    with servers.s3() as s3:
        installation.env["CLINSTUDY_S3"] = servers.new_bucket(s3)
    return installation


def test_unreachable_storage_leaves_the_study_as_it_was(without_storage, tmp_path):
    out = tmp_path / "out"
    for command in (["workbook", "import", "open", WORKBOOK], ["study", "export", "finished", out], ["backup", out]):
        assert refused_unchanged(without_storage, *command).startswith("Storage could not ")
        assert not out.exists()
