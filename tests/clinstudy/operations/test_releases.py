"""What each release stored must open and verify in every later one. Never rebuild a published release's folder."""

import json
import re
from importlib.metadata import version

import psycopg
import pytest
import requests

from analysis.bundle.verify import verify
from tests import servers
from tests.clinstudy.operations.helpers import RELEASES, members, signed_in, unpack_home

every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def facts(release):
    return json.loads((release / "facts.json").read_text())


def finish_the_open_study(installation, release, folder):
    """Takes the half-filled workbook in, and exports a bundle that holds its answers and the old traces."""
    filled_in = 6 if release.name.endswith("-full") else 4
    assert f"{filled_in} new" in installation.run("workbook", "import", "open", release / "half-filled.xlsx").stdout
    installation.run("study", "unseal", "open", "--yes")
    installation.run("study", "export", "open", folder)
    assert_verifies(folder / "bundle.zip", facts(release)["fingerprints"]["open"])
    assert (folder / "judgments.csv").read_text().count("workbook") == 3


def assert_verifies(bundle, fingerprint):
    with bundle.open("rb") as file:
        assert verify(file, [fingerprint]).problems == []


def test_this_release_has_stored_its_studies():
    assert {version("clinstudy"), version("clinstudy") + "-full"} <= {path.name for path in RELEASES}


@every_release
def test_it_names_no_machine(release):
    for name in ("home.zip", "backup.zip", "bundle.zip", "half-filled.xlsx"):
        assert not re.search(rb"/(tmp|home|root|Users|work)/", b"".join(members(release / name).values())), name


@every_release
def test_its_bundle_verifies(release):
    assert_verifies(release / "bundle.zip", facts(release)["fingerprints"]["finished"])
    assert_verifies(release / "bundle.zip", facts(release)["closing"])
    for other in release.glob("*-bundle.zip"):
        with other.open("rb") as file:
            assert verify(file, []).problems == []


@every_release
def test_its_home_opens(release, installation, tmp_path):
    finish_the_open_study(unpack_home(release, installation), release, tmp_path / "out")
    installation.run("study", "export", "finished", tmp_path / "finished")
    assert_verifies(tmp_path / "finished/bundle.zip", facts(release)["closing"])


@every_release
def test_its_backup_moves_to_postgresql_and_s3(release, installation, postgres, tmp_path):
    known = facts(release)
    with servers.s3() as s3:
        installation.env |= {"DATABASE_URL": postgres.new_database(), "CLINSTUDY_S3": servers.new_bucket(s3)}
        with installation.serve("--no-workers") as server:  # It has made a first admin, which a restore may replace.
            installation.run("restore", release / "backup.zip")
            installation.run("backup", tmp_path / "again.zip")
            site = f"http://127.0.0.1:{server.port}"
            assert signed_in(site, known["admin"]).get(f"{site}/studies/finished/results/").url.endswith("/results/")
            assert requests.get(f"{site}/r/{known['rater_token']}/").url == f"{site}/rate/open/"
            token = {"Authorization": f"Bearer {known['api_token']}"}
            receipt = requests.get(f"{site}/api/studies/finished/receipts/closing/", headers=token).json()
            assert receipt["fingerprint"] == known["closing"]
        finish_the_open_study(installation, release, tmp_path / "out")
    assert not (installation.home / "files").exists()
    with psycopg.connect(installation.env["DATABASE_URL"]) as database, pytest.raises(psycopg.IntegrityError):
        database.execute("UPDATE clinstudy_response SET text = 'changed'")
    if not release.name.endswith("-full"):  # From that one, a migration removes what raters took back.
        stored, again = contents(release / "backup.zip"), contents(tmp_path / "again.zip")
        assert {name: again[name] for name in stored} == stored


def contents(backup):
    """Each stored file, and each column of each table. A later release may add columns, and changes none."""
    found = members(backup)
    kept = {name: content for name, content in found.items() if name.startswith("files/")}
    for table, described in json.loads(found["backup.json"])["tables"].items():
        if table.startswith(("clinstudy_", "account_", "mfa_")) or table == "auth_user":
            rows = [json.loads(line) for line in found[f"tables/{table}.jsonl"].splitlines()]
            kept |= {(table, name): [row[at] for row in rows] for at, name in enumerate(described["columns"])}
    return kept
