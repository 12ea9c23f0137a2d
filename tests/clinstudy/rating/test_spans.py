"""Marking errors and omissions, from the API to the results. The texts are model-written."""

import csv
import json
import random

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from analysis.errors import InputError
from analysis.questions import Span
from analysis.questions.from_table import read_ratings
from analysis.questions.results import statistics_by_type, values_of
from analysis.questions.span.sentences import sentences_of
from analysis.results import plain
from analysis.spec import parse_spec
from clinstudy.lifecycle.seal import seal
from clinstudy.lifecycle.unseal import unseal
from clinstudy.rating.judgment_log import Change, record
from clinstudy.rating.participation import consent
from clinstudy.rating.simulation import rate_by_simulation
from clinstudy.results.case_answers import Panel
from clinstudy.results.case_search import Filters
from clinstudy.results.case_view import case_view
from clinstudy.results.export import export_study
from tests.clinstudy import factories as make
from tests.clinstudy.api.callers import Caller

TALK = "Doctor: Any 🤒 fever?\nPatient: No. I take aspirin."
NOTE = "She has a fever. She is 40. Dr. Lee saw her. She smokes."
ERRORS = {"key": "errors", "type": "span", "text": "Mark what is wrong or missing."}
TABLES = ("spans", "span_differences", "span_kinds", "span_agreement")


def summaries(cases=2, **settings):
    rows = [
        {"case": case, "source.Visit": TALK, "condition": name, "response": NOTE + " Well." * case * (name == "y")}
        for case in range(cases)
        for name in "xy"
    ]
    study = make.draft(rows=rows, questions=[ERRORS | settings], rating={"tags": []})
    seal(study, make.ACTOR)
    return study


def at(words, source=0):
    start = (TALK if source else NOTE).index(words)
    return f"{source}:{start}:{start + len(words)}"


def mark(rater, case, condition, marks, verdict="checked", notes=()):
    consent(rater)
    shown = rater.assignments.get(case__key=case)
    item = f"errors:{'AB'[shown.conditions.index(condition)]}"
    changes = [Change(shown.position, "span", f"{item}:{part}", value) for part, value in marks.items()]
    changes += [Change(shown.position, "span_note", f"{item}:{part}", note) for part, note in notes]
    record(rater, [*changes, Change(shown.position, "span", item, verdict)], source="api", submitted_by=rater.actor)


def exported(study, folder):
    unseal(study, make.ACTOR)
    export_study(study, folder, make.ACTOR)
    results = json.loads((folder / "results.json").read_text())
    rated = read_ratings(folder / "ratings.csv")
    again = plain(statistics_by_type(rated.asked, rated.ratings, rated.ratings.conditions))
    assert [again[key] for key in TABLES] == [results[key] for key in TABLES]
    return results


def test_the_api_takes_only_marks_that_fit_and_a_case_is_done_once_checked(enter):
    rater = make.rater(summaries())
    api = Caller(enter(rater).cookies["rater"].value)
    assert api("GET", "rating/cases/1/")["sources"] == [{"title": "Visit", "text": TALK}]

    def send(item, value, status=200):
        change = {"position": 1, "kind": "span", "item": item, "value": value}
        api("POST", "rating/answers/", {"changes": [change]}, status=status)

    for part, value in [
        ("0:0:999", "minor: invented"),
        ("0:3:3", "minor: invented"),
        ("2:0:3", "minor: plan"),
        (f"1:0:{len(TALK) + 1}", "minor: plan"),
        ("1:0:3", "minor: invented"),
        ("0:0:3", "minor"),
        ("0:0:3", "awful: invented"),
        ("0:0:3", "checked"),
        ("0:3", "minor: invented"),
    ]:
        send(f"errors:A:{part}", value, 400)
    send("errors:A", "minor: invented", 400)
    send("errors:A:0:0:3", "major:wrong detail ; invented")
    send("errors:B", "checked")
    assert "major: invented; wrong detail" in [each["value"] for each in api("GET", "rating/cases/1/")["answers"]]
    assert not rater.assignments.get(position=1).done
    send("errors:A", "checked")
    assert rater.assignments.get(position=1).done


def test_results_count_checked_responses_only_and_agree_with_a_count_by_hand(db, tmp_path):
    study = summaries(severities=["slight", "bad", "grave"], major_from="bad")
    one, two = make.rater(study), make.rater(study)
    aspirin = at("I take aspirin.", 1)
    marks = {at("a fever"): "bad: invented", at("smokes"): "slight: invented; wrong detail", aspirin: "slight: plan"}
    mark(one, "0", "x", marks, notes=[(aspirin, "=It matters")])
    mark(two, "0", "x", {at("fever. She is"): "grave: wrong detail"})
    mark(one, "1", "x", {})
    mark(two, "1", "x", {at("40"): "grave: invented"}, verdict="")
    mark(one, "1", "y", {at("40"): "grave: invented"}, verdict="abstain")
    results = exported(study, tmp_path)

    errors, abstained, omissions, _ = results["spans"]
    assert [errors[key] for key in ("n", "passages", "mean", "with_major", "unchecked")] == [3, 3, 0.75, 2, 1]
    assert [abstained[key] for key in ("n", "mean", "abstained", "unchecked")] == [0, None, 1, 0]
    assert (omissions["mean"], omissions["share"]) == (0.25, 0)
    invented = next(row for row in results["span_kinds"] if row["level"] == "invented")
    assert (invented["passages"], invented["major"], invented["mean"]) == (2, 1, 0.5)
    # Of four sentences the raters marked 1 and 4, and 1 and 2. Two of their three marks overlap.
    assert [results["span_agreement"][0][key] for key in ("sentences", "kappa", "f1")] == pytest.approx([4, 0, 2 / 3])
    means = values_of(study.spec.questions[0], read_ratings(tmp_path / "ratings.csv").ratings).case_means()
    assert sorted(means.by_condition["x"].means) == [0, 1.5]

    with (tmp_path / "passages.csv").open(encoding="utf-8-sig") as file:
        (omitted,) = [row for row in csv.DictReader(file) if row["source"]]
    assert (omitted["source"], omitted["text"], omitted["note"]) == ("Visit", "I take aspirin.", "'=It matters")
    seen = case_view(Panel(study), "0", Filters())
    assert [(each.text, each.note) for each in seen.responses[0].omissions] == [("I take aspirin.", "=It matters")]
    assert list(seen.letters["Rater 2"].values()) == two.assignments.get(case__key="0").conditions


def test_simulated_raters_mark_both_kinds(db, tmp_path):
    study = summaries(cases=8)
    for _ in range(3):
        rate_by_simulation(make.rater(study))
    results = exported(study, tmp_path)
    assert all(row["passages"] and row["n"] == 24 for row in results["spans"])
    assert [row["mark"] for row in results["span_agreement"] if row["kappa"] > 0] == ["error", "omission"]
    assert (tmp_path / "figures/spans1_1.svg").exists()


def test_kappa_by_sentence_is_that_of_an_independent_implementation():
    """With both orders of the two raters, Cohen's kappa is Fleiss'."""
    marked = np.random.default_rng(0).random((30, 1, 6)) + np.random.default_rng(1).random((30, 2, 6)) > 1.3
    rows = []
    for case, rater in np.ndindex(30, 2):
        about = {"case": case, "rater": rater, "condition": "x", "question": "errors", "question.type": "span"}
        rows.append(about | {"value": "checked", "part": "", "sentences": "6 and 0"})
        for n in np.flatnonzero(marked[case, rater]) + 1:
            rows.append(about | {"value": "minor: invented", "part": f"0:{n}:{n + 1}", "sentences": f"{n} to {n}"})
    random.Random(0).shuffle(rows)
    rated = read_ratings(make.jsonl(rows))
    (row,) = statistics_by_type(rated.asked, rated.ratings, ["x"])["span_agreement"]
    first, second = marked[:, 0].ravel(), marked[:, 1].ravel()
    assert row["kappa"] == pytest.approx(cohen_kappa_score([*first, *second], [*second, *first]))
    assert row["f1"] == pytest.approx(2 * (first & second).sum() / (first.sum() + second.sum()))
    assert row["kappa_low"] < row["kappa"] < row["kappa_high"]


def test_sentences():
    text = "1. Dr. Lee gave 2.5 mg, e.g. at night.  Why?\n\n---\nNo pain"
    assert [text[start:end] for start, end in sentences_of(text)] == [text[:38], "Why?", "No pain"]


@pytest.mark.parametrize("bad", [{"categories": ["a;b"]}, {"severities": ["a", "A"]}, {"major_from": "grave"}])
def test_settings_that_could_not_be_read_back_are_refused(bad):
    assert isinstance(parse_spec({"questions": [ERRORS]}).questions[0], Span)
    with pytest.raises(InputError, match="questions.1"):
        parse_spec({"questions": [ERRORS | bad]})
