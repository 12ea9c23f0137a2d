"""Release 0.1.0 kept replaced comments, and exported what a rater who withdrew had written. Upgrading ends both."""

import io
import json
import re
import zipfile

import pytest

from analysis.bundle.verify import verify
from tests.clinstudy.operations.helpers import RELEASE, members, unpack_home

FULL = RELEASE.with_name("0.1.0-full")
TAKEN_BACK = rb"(?:Replaced|Cleared) comment of rater \d"


def opened_up(content):
    """With the files inside it, and those inside them."""
    if not content.startswith(b"PK\x03\x04"):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return b"".join(opened_up(archive.read(name)) for name in archive.namelist())


def everything_in(*folders):
    return b"".join(opened_up(path.read_bytes()) for each in folders for path in each.rglob("*") if path.is_file())


@pytest.mark.parametrize("way", ["upgrade", "restore", "restore to PostgreSQL"])
def test_nothing_that_was_taken_back_is_stored_or_exported(way, installation, request, tmp_path):
    assert b"Replaced comment of rater 6" in opened_up((FULL / "backup.zip").read_bytes())
    if "PostgreSQL" in way:
        installation.env["DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    if way == "upgrade":
        unpack_home(FULL, installation).run("study", "list")
    else:
        installation.run("restore", FULL / "backup.zip")
    assert re.findall(TAKEN_BACK, everything_in(installation.home)) == []

    out = tmp_path / "out"
    installation.run("study", "export", "finished", out)
    exported = everything_in(out)
    assert b"Current comment of rater 1" in exported and "=Ü, a model-written comment".encode() in exported
    assert re.findall(rb"(?:comment|Specialty) of rater 4|Rater 4", exported) == []
    with (out / "bundle.zip").open("rb") as bundle:
        assert verify(bundle, [json.loads((FULL / "facts.json").read_text())["closing"]]).problems == []

    installation.run("backup", out / "backup.zip")
    assert re.findall(TAKEN_BACK, everything_in(out)) == []
    workbooks = [name for name in members(out / "backup.zip") if "workbooks/" in name]
    assert len(workbooks) == 1  # the later copy, whose comment is the current one
