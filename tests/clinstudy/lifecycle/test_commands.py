"""`study seal` and `study unseal`, as scripts and people run them."""

import io
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import InputError
from clinstudy.cli import dispatch
from clinstudy.commands import terminal
from clinstudy.models import Study
from clinstudy.responses.importer import import_new
from clinstudy.studies.presets import presets
from tests.clinstudy import factories as make

FAULTS = Path(__file__).parents[2] / "faults"


@pytest.fixture
def run(db, monkeypatch):
    """Runs a `study` command with `piped` on standard input, or `typed` at a terminal. Returns the study's state."""
    monkeypatch.setattr("clinstudy.core.startup.start", lambda: None)

    def run(*arguments, piped="", typed=None):
        if typed is None:
            reading, writing = os.pipe()
        else:
            writing, reading = pty.openpty()
        with open(reading) as stdin, open(writing, "w") as keys:
            print(typed or piped or "", end="", file=keys, flush=True)
            if typed is None and piped is not None:
                keys.close()
            monkeypatch.setattr(sys, "stdin", stdin)
            dispatch(["study", *arguments])
        return Study.objects.get().state

    return run


def test_a_script_goes_ahead_if_nothing_is_flagged_or_outstanding(run, monkeypatch):
    make.draft()
    assert run("seal", "knee") == "sealed"
    make.rate_all(make.rater(Study.objects.get()))
    monkeypatch.setattr(terminal, "PIPE_SECONDS", 0.01)
    assert run("unseal", "knee", piped=None) == "unsealed"  # the pipe stays open, and says nothing


@pytest.mark.parametrize("answer", [{"piped": "n\n"}, {"piped": "No"}, {"piped": "\n"}, {"typed": "n\n"}])
def test_only_a_yes_is_a_yes(run, answer):
    make.draft()
    with pytest.raises(InputError, match="Nothing was changed"):
        run("seal", "knee", **answer)
    assert run("seal", "knee", typed="y\n") == "sealed"
    make.rate_all(make.rater(Study.objects.get()))
    with pytest.raises(InputError, match="Nothing was changed"):
        run("unseal", "knee", **answer)
    assert run("unseal", "knee", piped="yes\n") == "unsealed"


def test_flagged_cases_and_outstanding_work_need_the_option(run):
    study, _ = import_new("knee", FAULTS / "names_itself.csv")
    before = study.events.count()
    with pytest.raises(InputError, match="add --yes"):
        run("seal", "knee", piped="y\n")
    assert study.events.count() == before
    assert run("seal", "knee", "--yes") == "sealed"
    assert study.events.get(action="flagged cases kept").details["cases"] == ["1", "2"]
    with pytest.raises(InputError, match="add --yes"):
        run("unseal", "knee")
    assert run("unseal", "knee", "--yes") == "unsealed"


def test_the_program_prints_no_raw_escape_code(installation):
    installation.run("study", "import", "knee", FAULTS / "escape.csv")
    command = installation.command("study", "seal", "knee")
    refused = subprocess.run(command, env=installation.env, input=b"", capture_output=True)
    assert (refused.returncode, b"\x1b" in refused.stdout, rb"say \u001b[2J" in refused.stdout) == (1, False, True)
    assert "\x1b" not in installation.run("study", "import", "knee", "\x1b[2J.csv", check=False).stderr


@given(st.text(st.characters(max_codepoint=0xFF)))
def test_printed_json_keeps_its_value_and_holds_no_control_character(text):
    terminal.PrintableStream(screen := io.StringIO()).write(json.dumps(text, ensure_ascii=False))
    assert json.loads(screen.getvalue()) == text
    assert not [letter for letter in screen.getvalue() if letter < " " or "\x7f" <= letter <= "\x9f"]


@pytest.mark.parametrize("conditions", [["ours"], ["ours", "theirs"]])
@pytest.mark.parametrize("preset", [key for key in presets() if key not in ("paper", "models", "own")])
def test_a_starting_point_leads_from_a_file_to_a_seal(run, tmp_path, preset, conditions):
    rows = [row | {"source": "A transcript."} for row in make.response_rows(conditions=conditions)]
    cases = [{"case": row["case"], "prompt": row["prompt"], "rubric": "Asks why"} for row in rows]
    for name, lines in (("responses", rows), ("cases", cases)):
        (tmp_path / f"{name}.jsonl").write_bytes(make.jsonl(lines).read())
    run("import", "knee", str(tmp_path / "responses.jsonl"), "--preset", preset)
    run("add-rubrics", "knee", str(tmp_path / "cases.jsonl"))
    assert run("seal", "knee") == "sealed"
    spec = Study.objects.get().spec
    assert (spec.condition_names, spec.questions) == (conditions, presets()[preset].spec.questions)


def test_a_refused_import_names_the_way_on(run, tmp_path):
    (file := tmp_path / "responses.jsonl").write_bytes(make.jsonl(make.response_rows(conditions=["ours"])).read())
    with pytest.raises(InputError, match="start from the preset scales"):
        run("import", "knee", str(file), "--preset", "own")
    run("create", "knee", "--preset", "scales")
    with pytest.raises(InputError, match="--adopt"):
        run("import", "knee", str(file))
    run("import", "knee", str(file), "--adopt")
    assert Study.objects.get().spec.condition_names == ["ours"]
