"""A study whose first question is of any type can be sealed, rated, unsealed, exported and verified."""

import pytest

from analysis.bundle.verify import verify
from analysis.spec import parse_spec
from clinstudy.lifecycle.seal import provisional_plan, seal
from clinstudy.lifecycle.unseal import unseal
from clinstudy.rating.participation import finish
from clinstudy.rating.simulation import rate_by_simulation
from clinstudy.responses.importer import import_new
from clinstudy.results.export import export_study
from clinstudy.results.study_results import study_results
from tests.clinstudy import factories as make

pytestmark = pytest.mark.django_db

SCALE = {"type": "scale", "labels": ["Poor", "", "", "", "Good"]}
RUBRIC = [{"criterion": "Asks about fever", "points": 5}, {"criterion": "Orders a scan", "points": -2}]
THREE, ONE = make.CONDITIONS, make.CONDITIONS[:1]
# The first question, the conditions, whether responses have scores, and the primary result's measure.
STUDIES = {
    "scale": (SCALE, THREE, False, "difference"),
    "scale with scores": (SCALE, THREE, True, "rating_slope"),
    "rubric": ({"type": "choice", "target": "criterion"}, THREE, False, "difference"),
    "choice": ({"type": "choice", "options": ["Yes", "No"]}, THREE, False, "share_difference"),
    "graded": ({"levels": 5}, THREE, False, "strength"),
    "ranking": ({"type": "ranking"}, THREE, False, "share"),
    "one against a threshold": (SCALE | {"threshold": 4}, ONE, True, "mean"),
    "about the case": ({"type": "number", "target": "case"}, THREE, False, "mean"),
    "one choice": ({"type": "choice", "options": ["Yes", "No"]}, ONE, False, "rate"),
    "words alone": ({"type": "text", "required": True}, ONE, False, None),
}


@pytest.mark.parametrize(("question", "conditions", "scored", "measure"), STUDIES.values(), ids=STUDIES)
def test_the_default_plan_runs(question, conditions, scored, measure, tmp_path):
    rows = [row | {"score": n**2 % 7 if scored else None} for n, row in enumerate(make.response_rows(8, conditions))]
    questions = [{"key": "own", "text": "How is it?"} | question]
    spec = parse_spec({"questions": questions, "conditions": [{"name": name} for name in conditions]})
    study, _ = import_new("knee", make.jsonl(rows), None, spec=spec)
    study.cases.update(rubric=RUBRIC)
    expected = provisional_plan(study)
    seal(study, make.ACTOR)
    assert study.spec.plan == expected
    rater = make.rater(study)
    rate_by_simulation(rater)
    finish(rater)
    unseal(study, make.ACTOR)
    results = study_results(study)
    assert (results["primary"] and results["primary"]["measure"]) == measure
    assert not measure or results["primary"]["estimate_low"] < results["primary"]["estimate_high"]
    assert not results["deviations"]
    export_study(study, tmp_path, make.ACTOR)
    with (tmp_path / "bundle.zip").open("rb") as bundle:
        assert verify(bundle, [study.fingerprint]).problems == []
