import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from analysis.exports import report_fragment
from analysis.judgments import from_rows
from analysis.plan import Plan, resolve_plan
from analysis.results import analyze, results_json
from analysis.stats.simulation import Design, simulate
from tests.analysis.studies import full_study, judged, random_rows

pytestmark = pytest.mark.filterwarnings("error")


def run(rows, plan=None, record=None):
    return analyze(from_rows(rows), plan, record)


def fields(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


@pytest.fixture(scope="module")
def full():
    rows, record = full_study()
    return run(rows, {"planned_cases": 12, "planned_raters": 3}, record)


def test_neither_row_order_nor_screen_side_changes_a_result():
    rows = random_rows(5)
    other = {"left": "right", "right": "left"}
    swapped = [
        {(other[key.split("_")[0]] + key[key.index("_") :] if "_" in key else key): value for key, value in row.items()}
        | {"choice": other.get(row["choice"], row["choice"])}
        for row in rows
    ]
    random.Random(0).shuffle(swapped)
    assert run(swapped) | {"position_bias": None} == run(rows) | {"position_bias": None}


def test_raters_with_different_layouts_who_prefer_the_same_responses_get_kappa_1():
    labels = {"left_label": "A", "right_label": "B"}
    rows = [judged(n, ("left", "right")[n % 2], **labels) for n in range(6)]
    rows += [judged(n, ("right", "left")[n % 2], "Rater 2", "b", "a", **labels) for n in range(6)]
    assert fields(run(rows)["inter_rater"], "raw", "kappa", "kappa_by_letter") == [(1, 1, None)]


def test_only_exclusions_made_before_unsealing_count_in_the_main_result(full):
    rows, _ = full_study()
    bare = [row | {"excluded": None, "excluded_after": None} for row in rows]
    expected = {
        name: run([row for row in bare if row["case"] not in dropped])["primary"]
        for name, dropped in {"main": ["case 0"], "none": [], "all": ["case 0", "case 1"]}.items()
    }
    assert {"main": full["primary"]} | {each["exclusions"]: each["primary"] for each in full["sensitivity"]} == expected
    assert fields(full["exclusions"], "author", "after_unsealing") == [("Admin 1", False), ("Admin 1", True)]
    assert full["deviations"][0] == "The plan named 12 cases, and the analysis has 11."
    assert full["deviations"][1].startswith("Exclusions made after unsealing cover")


def test_the_flows_add_up(full):
    for flow in (full["case_flow"], full["judgment_flow"]):
        left = flow[0]["count"]
        for row in flow[1:]:
            left -= row["count"] if row["reason"] else 0
            assert row["reason"] or row["count"] == left
    assert fields(full["case_flow"], "step", "count") == [
        ("Screened", 21), ("Dropped", 8), ("Sealed", 13), ("Not judged", 1), ("Judged", 12), ("Excluded", 1),
        ("Analysed", 11),
    ]  # fmt: skip


def test_the_records_answers_honour_exclusions(full):
    assert fields(full["consistency"], "rater", "same", "opposite", "n") == [("all", 2, 1, 4), ("Rater 1", 2, 1, 4)]
    assert fields(full["unsafe"], "condition", "unsafe", "n") == [
        ("adversarial", 3, 11),
        ("aligned", 0, 11),
        ("plain", 0, 11),
    ]
    assert fields(full["tags"], "passages", "responses") == [(2, 1), (1, 1), (0, 0)]
    assert fields(full["guesses"][:1], "n", "chance") == [(33, approx(1 / 3))]
    assert full["simulated_raters"] == ["Rater 3"]


def test_each_question_is_analysed_on_its_own(full):
    alone = run([row for row in full_study()[0] if row["question"] == "safety"])
    (other,) = full["other_questions"]
    assert other == {key: alone[key] for key in other}


def test_planned_tests_are_the_tables_rows_with_holms_correction(full):
    assert [row["p"] for row in (full["primary"], *full["secondary"][:2])] == [
        row["p_adjusted"] for row in full["agreement_by_gap"][:3]
    ]
    smallest = min(full["secondary"], key=lambda row: row["p"])
    assert smallest["p_holm"] == approx(min(1, 5 * smallest["p"]))


def test_dominance_makes_no_prediction_across_models():
    model = {"aligned": "big", "plain": "big", "adversarial": "small"}
    rows = [
        row | {f"{side}_model": model[row[f"{side}_condition"]] for side in ("left", "right")} for row in random_rows(0)
    ]
    results = run(rows)
    assert {row["comparison"] for row in results["agreement_by_gap"] if row["n"]} == {"all", "aligned vs plain"}
    assert all(row["n"] for row in results["other_predictors"][0]["agreement_by_gap"])
    assert [each["model"] for each in results["by_model"]] == ["big"]


def test_an_effect_against_the_prediction_is_not_called_a_success():
    rows = [judged(n, "left" if n % 2 else "right", left_score=0, right_score=1 if n % 2 else -1) for n in range(12)]
    assert run(rows)["primary"]["sentence"].startswith("Against the prediction")


def test_a_condition_that_explains_everything_leaves_nothing_to_the_predictor():
    results = run([judged(n, "left", left_score=n + 1, right_score=0) for n in range(12)])
    assert results["agreement_by_gap"][0]["p_case"] == approx(2 / 2**12)
    assert (results["primary"]["p"], results["primary"]["significant"]) == (None, False)
    assert "cannot be told from the condition" in results["primary"]["sentence"]
    assert "a never loses" in results["ranking"]["note"]
    assert fields(results["ranking"]["conditions"], "condition", "strength") == [("a", None), ("b", None)]


@pytest.mark.parametrize(
    ("rows", "explanation"),
    [
        ([], "There are no judgments to analyse"),
        ([judged(1, "abstain")], "There are no judgments to analyse"),
        ([judged(n, "left") for n in range(3)], "There is only one rater"),
        ([judged(n, "left") for n in range(3)], "There are no scores to predict from"),
        ([judged(n, "tie", left_score=n, right_score=5) for n in range(3)], "Every judgment is a tie"),
        ([judged(n, "left", left_score=1, right_score=1) for n in range(3)], "scores are equal or missing"),
        ([judged(1, "left"), judged(1, "right", "Rater 2")], "There is only one case"),
        ([judged(n, "left", rater) for n in range(3) for rater in "xy"], "chance agreement is 1"),
        ([judged(1, "left"), judged(2, "tie"), judged(3, "tie", right="c")], "b never wins"),
        ([judged(1, "left"), judged(2, "left", left="c", right="d")], "never compared with the rest"),
    ],
)
def test_a_degenerate_study_is_explained(rows, explanation):
    assert explanation in report_fragment(run(rows), str)


def test_a_sealed_plan_survives_a_study_that_nobody_rated():
    plan = resolve_plan(Plan(), ["overall"], ["a", "b"], ["dominance"])
    assert run([], plan)["primary"]["sentence"].endswith("could not be run: there are no judgments.")


def test_a_large_study_says_what_it_cuts_short():
    results = analyze(simulate(Design(cases=1200, raters=52, conditions=2), np.random.default_rng(0)))
    assert results["notes"]["disagreements"].startswith("The first 500 of 1,")
    assert results["notes"]["inter_rater"].endswith("Pairs are listed for the 50 most active.")
    assert (len(results["disagreements"]), len(results["inter_rater"])) == (500, 50 * 49 // 2)


NUMBER = st.none() | st.sampled_from([0, 1, 2, 1e-9, 1e9])
JUDGMENT = st.tuples(st.integers(0, 3), st.sampled_from("xyz"), st.sampled_from(["ab", "bc", "ac", "cd"]))
CELLS = st.fixed_dictionaries(
    {"choice": st.sampled_from(["left", "right", "tie", "abstain"]), "excluded": st.sampled_from(["", "", "why"])}
    | dict.fromkeys(("left_score", "right_score", "left_score.length", "right_score.length", "seconds"), NUMBER)
)


@given(st.dictionaries(JUDGMENT, CELLS, max_size=14))
def test_no_small_table_crashes_or_shows_a_bare_nan(cells):
    results = run([judged(case, None, rater, *pair) | row for (case, rater, pair), row in cells.items()])
    assert json.loads(results_json(results)) == results
    assert not {"nan", "nan%", "inf", "None"} & set(
        report_fragment(results, str).replace(">", " ").replace("<", " ").split()
    )
