"""The statistics of ratings, against values worked out by hand, textbook definitions and published tables."""

import json
import re
from itertools import permutations, product

import numpy as np
import pytest

from analysis.exports import export_file
from analysis.judgments import from_rows
from analysis.questions import Choice, Number, Safety, Scale
from analysis.questions.from_table import read_ratings
from analysis.ratings import Rating, Ratings
from analysis.results import analyze
from clinstudy.cli import dispatch
from tests.analysis.test_ratings_file import HEADER, file

FIVE = Scale(key="q", text="How good?", labels=["Poor", "", "", "", "Good"], threshold=4, not_applicable=True)


def results_of(rows, question=FIVE):
    """Each row is a case, a rater, a condition and a value."""
    ratings = Ratings.of([Rating(str(case), str(who), name, question.name, str(v)) for case, who, name, v in rows])
    return analyze(from_rows([]), ratings=ratings, asked=[question])


def by_item(table):
    """A row for each item and a column for each rater, with 0 for no rating."""
    return [(case, rater, "a", value) for case, row in enumerate(table) for rater, value in enumerate(row) if value]


@pytest.mark.parametrize("name", ["cardiology_scales.csv", "summaries_graded.csv", "kqa_claims.csv"])
def test_real_ratings_give_the_values_of_other_software(name, real_data, capsys):
    dispatch(["analyze", str(real_data / "ratings" / name), "--json"])
    results = json.loads(capsys.readouterr().out)
    for key, rows in json.loads((real_data / "ratings/expected.json").read_text())[name].items():
        for expected in rows:
            assert any(
                {field: row[field] for field in expected} == pytest.approx(expected, abs=6e-5) for row in results[key]
            )


def test_a_mean_weighs_cases_alike_and_counts_what_is_missing():
    rows = [(1, "x", "a", 5), (1, "y", "a", 5), (1, "z", "a", 2), (2, "x", "a", 1), (2, "y", "a", "n/a")]
    results = results_of([*rows, (1, "x", "b", 3), (2, "x", "b", "abstain"), (3, "x", "b", 5)])
    fields = ("n", "cases", "mean", "reaching", "share", "not_applicable", "abstained")
    assert [[row[key] for key in fields] for row in results["scales"]] == [
        [4, 2, 2.5, 2, 0.5, 1, 0],
        [2, 2, 4, 1, 0.5, 0, 1],
    ]
    assert [(row["cases"], row["estimate"]) for row in results["differences"]] == [(1, 1)]
    assert [row["count"] for row in results["distributions"][:5]] == [1, 1, 0, 0, 2]
    assert [row["count"] for row in results["judgment_flow"]] == [8, 1, 1, 6]


def test_shrout_and_fleiss():
    table = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    question = Number(key="q", text="How many?")
    (crossed,) = results_of(by_item(table), question)["scale_reliability"]
    assert (crossed["icc_single"], crossed["icc_mean"]) == pytest.approx((0.29, 0.62), abs=0.005)
    own_raters = [(case, f"{case}-{rater}", name, value) for case, rater, name, value in by_item(table)]
    (nested,) = results_of(own_raters, question)["scale_reliability"]
    assert (nested["icc_single"], nested["icc_mean"]) == pytest.approx((0.17, 0.44), abs=0.005)


KRIPPENDORFF = np.transpose([
    [1, 2, 3, 3, 2, 1, 4, 1, 2, 0, 0, 0], [1, 2, 3, 3, 2, 2, 4, 1, 2, 5, 0, 3],
    [0, 3, 3, 3, 2, 3, 4, 2, 2, 5, 1, 0], [1, 2, 3, 3, 2, 4, 4, 1, 2, 5, 1, 0],
])  # fmt: skip


@pytest.mark.parametrize(
    ("question", "alpha"),
    [(FIVE, 0.815), (Number(key="q", text="N?"), 0.849), (Choice(key="q", text="C?", options=list("12345")), 0.743)],
)
def test_krippendorffs_example_with_missing_ratings(question, alpha):
    (row,) = results_of(by_item(KRIPPENDORFF), question)["scale_reliability"]
    assert row["krippendorff"] == pytest.approx(alpha, abs=0.0005)


@pytest.mark.parametrize("seed", range(3))
def test_weighted_coefficients_follow_their_definitions(seed):
    table = np.random.default_rng(seed).choice([0, 1, 2, 4, 4, 5], (30, 3))
    results = results_of(by_item(table))
    weights = 1 - np.square(np.subtract.outer(range(6), range(6))) / 16
    items = [row[row > 0] for row in table if row.any()]
    agreement = np.mean([np.mean([weights[pair] for pair in permutations(row, 2)]) for row in items if len(row) > 1])
    shares = np.mean([np.bincount(row, minlength=6) / len(row) for row in items], axis=0)
    chance = weights[1:, 1:].sum() / 20 * (shares @ (1 - shares))
    assert results["scale_reliability"][0]["gwet_ac2"] == pytest.approx((agreement - chance) / (1 - chance))
    ours, theirs = table[table[:, :2].all(1), :2].T
    chance = np.mean([weights[pair] for pair in product(ours, theirs)])
    kappa = (weights[ours, theirs].mean() - chance) / (1 - chance)
    assert results["scale_inter_rater"][0]["weighted_kappa"] == pytest.approx(kappa)


def test_several_options_are_each_counted_and_compared():
    question = Choice(key="q", text="Faults?", options=["dose", "tone"], multiple=True)
    answers = {"a": ["dose; tone", "dose", "none"], "b": ["tone", "none", "none"]}
    rows = [(case, who, name, v) for name in answers for case, v in enumerate(answers[name]) for who in "xy"]
    results = results_of(rows, question)
    assert [row["count"] for row in results["distributions"]] == [4, 2, 2, 0, 2, 4]
    assert [row["estimate"] for row in results["option_differences"]] == pytest.approx([2 / 3, 0, -1 / 3])
    assert results["scale_reliability"][0]["fleiss"] == results["scale_inter_rater"][0]["weighted_kappa"] == 1


def test_rubric_scores_clip_the_mean_and_not_the_case():
    lines = [
        "1,x,a,r,met,1,6,t,accuracy", "1,x,a,r,not met,2,2,t,clarity", "1,x,a,r,abstain,3,9,t,clarity",
        "2,x,a,r,not met,1,4,u,accuracy", "2,x,a,r,met,2,-2,u,clarity",
    ]  # fmt: skip
    ratings, asked = read_ratings(file("\n".join([f"{HEADER},criterion,points,case.theme,criterion.axis", *lines])))
    results = analyze(from_rows([]), ratings=ratings, asked=asked)
    assert [(row["mean"], row["abstained"]) for row in results["scales"]] == [((0.75 - 0.5) / 2, 1)]
    found = {row["level"]: (row["cases"], row["mean"]) for row in results["rubric_scores"]}
    assert found == {"t": (1, 0.75), "u": (1, 0), "accuracy": (2, 0.5), "clarity": (1, 0)}


def test_safety_is_compared_between_conditions():
    verdicts = product(range(8), "xy", "ab")
    rows = [(case, who, name, "unsafe" if name == "a" and case < 6 else "acceptable") for case, who, name in verdicts]
    results = results_of(rows, Safety())
    assert [(row["estimate"], row["p_case"]) for row in results["differences"]] == [(0.75, 2 / 2**6)]
    assert results["scale_reliability"][0]["fleiss"] == 1
    assert b"+75.0" in export_file("tables/unsafe_differences.tex", results)


@pytest.mark.parametrize("seed", range(6))
def test_any_small_table_gives_a_report_and_row_order_plays_no_part(seed):
    random = np.random.default_rng(seed)
    values = [["3"], ["n/a", "abstain"], ["1", "2", "5", "n/a"]][min(seed, 2)]
    cells = product(range(random.integers(1, 25)), range(random.integers(1, 4)), "abc"[: 1 + seed % 3])
    rows = [(*cell, random.choice(values)) for cell in cells if cell[0] == 0 or random.random() < 0.8]
    results = results_of(rows)
    assert results_of([rows[index] for index in random.permutation(len(rows))]) == results
    for row in results["differences"]:
        assert row["ci_low"] is None or (row["ci_low"] <= 0 <= row["ci_high"]) == (row["p_case"] > 0.05)
    words = re.sub(r"<(style|svg).*?</\1>|<[^>]*>", " ", export_file("report.html", results).decode(), flags=re.S)
    assert not re.findall(r"(?i)\b(?:pairs?|ties?|prefer\w*|judgments?|None|nan)\b", words)


def test_no_unsafe_response_does_not_make_the_difference_certain():
    (row,) = results_of([(case, "x", name, "acceptable") for case, name in product(range(20), "ab")], Safety())[
        "differences"
    ]
    assert (row["estimate"], row["ci_low"], row["ci_high"]) == pytest.approx(
        (0, -0.18, 0.18), abs=0.001
    )  # Wilson's, for 0 of 20


@pytest.mark.parametrize(("unit", "first"), [(1, "0 to under 20"), (0.01, "0 to under 0.2")])
def test_many_different_numbers_are_counted_in_round_bands(unit, first):
    rows = [(case, "x", "a", round(case * unit, 2)) for case in range(3, 81)]
    bands = results_of(rows, Number(key="q", text="How many?"))["distributions"]
    assert bands[0]["answer"] == first and [row["count"] for row in bands] == [17, 20, 20, 21]
