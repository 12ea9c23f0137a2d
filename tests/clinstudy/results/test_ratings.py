"""A study that rates single responses, from its cases' file to its export and back."""

import csv
import json

from analysis.bundle.verify import verify
from analysis.spec import parse_spec
from clinstudy.cli import dispatch
from clinstudy.lifecycle.seal import seal
from clinstudy.lifecycle.unseal import unseal
from clinstudy.rating.simulation import rate_by_simulation
from clinstudy.responses.importer import import_responses
from clinstudy.results.downloads import download
from clinstudy.results.export import export_study
from clinstudy.results.seal_record import manifest_bytes
from clinstudy.studies.drafts import add_cases, create
from tests.clinstudy import factories as make
from tests.clinstudy.rating.conftest import enter  # noqa: F401

QUESTIONS = [
    {"key": "good", "text": "How good?", "type": "scale", "labels": ["Poor", "", "Good"], "start": -1, "threshold": 1},
    {"key": "minutes", "text": "Minutes to mend?", "type": "number"},
    {"key": "faults", "text": "Faults?", "type": "choice", "options": ["dose", "tone"], "multiple": True},
    {"key": "rubric", "text": "Met?", "type": "choice", "target": "criterion"},
    {"key": "why", "text": "Why?", "type": "text", "required": True, "target": "case"},
    {"key": "overall", "text": "Better?", "levels": 5},
]
KEYS = ("scales", "differences", "distributions", "option_differences", "rubric_scores", "scale_reliability")


def case(number):
    criteria = [("Asks about fever", 5, "completeness"), ("Orders a scan", -2, "accuracy"), ("Is kind", 3, "accuracy")]
    return {
        "prompt_id": f"case-{number}",
        "prompt": [{"role": "user", "content": f"My knee has hurt for {number + 2} weeks. What should I do?"}],
        "rubrics": [{"criterion": c, "points": p, "tags": [f"axis:{a}"]} for c, p, a in criteria[: 2 + number % 2]],
        "example_tags": ["theme:hedging" if number < 4 else "theme:global_health"],
    }


def test_an_export_reads_back_with_the_same_statistics(db, enter, tmp_path, capsys):  # noqa: F811
    settings = {"questions": QUESTIONS, "rating": {"show_rubric": True, "repeats": 2, "safety_question": True}}
    study = create("knee", parse_spec(settings | {"cohort": {"chapter": "", "strata": ["rest"]}}), None)
    add_cases(study, [make.jsonl(map(case, range(8)), "cases.jsonl")], make.ACTOR)
    import_responses(study, make.jsonl(make.response_rows(8)), make.ACTOR)
    seal(study, make.ACTOR)
    page = enter(make.rater(study)).get("/rate/knee/case/1/").text
    assert "Asks about fever" in page and not any(tag in page for tag in ("hedging", "global_health", "completeness"))
    for _ in range(2):
        rate_by_simulation(make.rater(study))
    unseal(study, make.ACTOR)
    export_study(study, tmp_path, make.ACTOR)
    with (tmp_path / "bundle.zip").open("rb") as bundle:
        assert verify(bundle, [study.fingerprint]).problems == []

    stored = json.loads((tmp_path / "results.json").read_text())
    assert {row["level"] for row in stored["rubric_scores"]} == {"hedging", "global_health", "completeness", "accuracy"}
    assert [row["completed"] for row in stored["raters"]] == [0, 8 * 13 + 3 * 20, 8 * 13 + 3 * 20]
    assert {row["assigned"] for row in stored["raters"]} == {8 * 13 + 3 * 20}
    assert {"question": "good", "n": 2 * 2 * 3}.items() <= stored["rating_consistency"][1].items()
    assert download(study, "ratings.csv", make.ACTOR).read() == (tmp_path / "ratings.csv").read_bytes()
    with (tmp_path / "ratings.csv").open(encoding="utf-8-sig") as table:
        assert {row["value"] for row in csv.DictReader(table) if row["question"] == "why"} == {"A simulated answer."}

    (tmp_path / "manifest.json").write_bytes(manifest_bytes(study))
    command = ["analyze", str(tmp_path / "ratings.csv"), str(tmp_path / "judgments.csv"), "--json"]
    capsys.readouterr()
    dispatch([*command, "--plan", str(tmp_path / "manifest.json")])
    again = json.loads(capsys.readouterr().out)
    for key in (*KEYS, "scale_inter_rater", "unsafe", "primary", "secondary"):
        assert stored[key] and again[key] == stored[key], key
    dispatch(command)
    without_spec = json.loads(capsys.readouterr().out)
    for key in ("rubric_scores", "scale_reliability", "scale_inter_rater"):
        assert without_spec[key] == stored[key], key
    for ours, theirs in zip(without_spec["differences"], stored["differences"], strict=True):
        assert (ours["estimate"], ours["p_case"]) == (theirs["estimate"], theirs["p_case"])
