"""Unused columns are named, and cases are replaced on request, through each way in."""

from pathlib import Path

import pytest

from analysis.errors import InputError
from clinstudy.cli import dispatch
from clinstudy.models import Response
from tests.clinstudy import factories as make
from tests.clinstudy.api.callers import as_user

FAULTS = Path(__file__).parents[2] / "faults"
UNUSED = "that were not used: 'scores' (rename it if it is 'score')."
CASES = "case,prompt,rubrik\n9,My knee hurts when I walk. What should I do?,Asks why\n"


def fault(name):
    return make.upload(name, (FAULTS / name).read_bytes())


def replaced():
    return Response.objects.filter(text="Call 999.").exists()


@pytest.fixture
def owner(db):
    user = make.user()
    user.is_staff = True
    user.save()
    make.draft(slug="knee", owner=user, rows=make.response_rows(1, ("a", "b")))
    return user


def test_at_the_command_line(db, capsys):
    dispatch(["study", "import", "knee", str(FAULTS / "score_misnamed.csv")])
    assert UNUSED in capsys.readouterr().err
    command = ["study", "import", "knee", str(FAULTS / "batch2.csv")]
    with pytest.raises(InputError, match="--replace"):
        dispatch(command)
    dispatch([*command, "--replace"])
    assert replaced()


def test_in_the_console(client, owner):
    def said(address, **fields):
        page = client.post(f"/studies/knee/{address}/", fields, follow=True)
        return " ".join(map(str, page.context["messages"]))

    client.force_login(owner)
    assert UNUSED in said("responses", action="upload", file=fault("score_misnamed.csv"))
    assert "'rubrik'" in said("cases/add", action="files", files=[make.upload("cases.csv", CASES)])
    said("responses", action="upload", file=fault("batch2.csv"))
    assert not replaced()
    assert "replaced with another text: 2" in said("responses", action="upload", file=fault("batch2.csv"), replace="on")
    assert replaced()


def test_in_the_api(owner):
    api = as_user(owner)
    assert UNUSED in api("POST", "studies/knee/responses/", file=fault("score_misnamed.csv"))["notices"][0]
    assert "'rubrik'" in api("POST", "studies/knee/cases/upload/", file=make.upload("cases.csv", CASES))["notices"][0]
    api("POST", "studies/knee/responses/", file=fault("batch2.csv"), status=400)
    api("POST", "studies/knee/responses/", file=fault("batch2.csv"), replace=True)
    assert replaced()
    notes = make.upload("notes.csv", "text,chapter,mrn\n")
    assert "'mrn'" in api("POST", "lab/centers/", name="knees", model="owner/model", notes=notes)["notices"][0]
    pairs = make.upload("pairs.csv", "positive,negative,topics\n" + "".join(f"a{n},b,t\n" for n in range(10)))
    assert "'topics'" in api("POST", "probes/upload/", name="mine", model="owner/model", file=pairs)["notices"][0]
