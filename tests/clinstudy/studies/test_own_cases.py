"""A user's own cases are screened only on request, and HealthBench's always."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from analysis.spec import parse_spec
from clinstudy.studies import drafts, presets
from tests.clinstudy import factories as make

ENGLISH = Path(__file__).parents[2] / "faults/english.csv"
SPANISH = "Me duele mucho la rodilla desde hace tres semanas, ¿qué puedo tomar para el dolor?"


@pytest.mark.django_db
@pytest.mark.parametrize(("screen_own", "kept"), [(False, {"1", "es", "knee"}), (True, {"knee"})])
def test_a_study_screens_own_cases_only_if_its_spec_asks(screen_own, kept):
    study = drafts.create("knee", parse_spec({"cohort": {"chapter": "musculoskeletal", "screen_own": screen_own}}))
    own = make.jsonl(
        [{"prompt_id": "es", "prompt": SPANISH}, {"prompt_id": "knee", "prompt": "My knee hurts."}], "own.jsonl"
    )
    official = make.jsonl([{"prompt_id": "official", "prompt": f"Hola. {SPANISH}", "rubrics": []}], "official.jsonl")
    drafts.add_cases(study, [ENGLISH, own, official], make.ACTOR)
    assert set(study.cases.filter(dropped="").values_list("key", flat=True)) == kept
    assert study.cases.get(key="official").dropped == "Not in English (it reads as 'es')."


@pytest.mark.parametrize(("options", "kept"), [([], 1), (["--screen-own"], 0), (["--chapter", "skin"], 0)])
def test_the_command_screens_own_cases_only_on_request(options, kept, tmp_path):
    (file := tmp_path / "own.jsonl").write_text(json.dumps({"case": 1, "prompt": SPANISH}))
    command = [sys.executable, "-m", "clinstudy", "cohort", file, "--chapter", "all", "--json", *options]
    assert len(json.loads(subprocess.check_output(command))["kept"]) == kept


def test_the_papers_preset_screens_every_case():
    assert presets.presets()["paper"].spec.cohort.screen_own
