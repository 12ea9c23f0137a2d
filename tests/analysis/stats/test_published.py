"""Textbook tables against their published values, to the digits that were published."""

import csv
import json

import numpy as np
import pytest
from pytest import approx

from analysis.judgments import from_rows, read_judgments
from analysis.results import analyze
from analysis.stats import coefficients
from analysis.stats.davidson import Davidson
from tests.analysis.studies import judged


@pytest.fixture
def published(real_data):
    def load(name):
        rows = list(csv.reader((real_data / "agreement" / name).read_text().splitlines()))[1:]
        return rows, json.loads((real_data / "agreement/expected.json").read_text())[name]["published"]

    return load


def counted(ratings):
    categories = sorted({cell for row in ratings for cell in row if cell})
    return np.array([[row.count(category) for category in categories] for row in ratings])


def test_fleiss_diagnoses(published):
    rows, values = published("fleiss1971_diagnoses.csv")
    counts = counted(rows)
    fleiss = coefficients.group_coefficients(counts)["fleiss"]
    assert {"fleiss": round(fleiss, 2), "z": round(coefficients.fleiss_z(counts), 1)} == values


def test_krippendorffs_table_with_missing_ratings(published):
    rows, values = published("krippendorff_12x4.csv")
    ours = coefficients.group_coefficients(counted(rows))
    assert values == approx(
        {
            "krippendorff_nominal": ours["krippendorff"],
            "gwet_ac1": ours["gwet_ac1"],
            "gwet_ac1_se": coefficients.ac1_standard_error(counted(rows)),
            "fleiss_gwet_missing_data_variant": ours["fleiss"],
            "percent_agreement": ours["raw"],
        },
        abs=5e-6,
    )


def test_gwets_two_abstractors(published):
    rows, values = published("gwet_3x3_abstractors.csv")
    first, second = np.divmod(np.repeat(range(9), [int(cell) for row in rows for cell in row[1:]]), 3)
    counts = np.eye(3, dtype=int)[first] + np.eye(3, dtype=int)[second]
    ours = coefficients.group_coefficients(counts)
    assert values == approx(
        {
            "cohen": coefficients.cohen_kappa(first, second),
            "cohen_se": coefficients.cohen_standard_error(first, second),
            "scott_pi": ours["fleiss"],
            "gwet_ac1": ours["gwet_ac1"],
            # Gwet divides by n for a two-way table, and by n - 1, as we do, for raw ratings.
            "gwet_ac1_se": coefficients.ac1_standard_error(counts) * np.sqrt(99 / 100),
            "krippendorff_nominal": ours["krippendorff"],
            "percent_agreement": ours["raw"],
        },
        abs=5e-8,
    )


def test_gwets_six_raters(published):
    rows, values = published("gwet_6raters_counts.csv")
    ours = coefficients.group_coefficients(np.array(rows, dtype=int))
    named = {"fleiss": ours["fleiss"], "gwet_ac1": ours["gwet_ac1"], "krippendorff_nominal": ours["krippendorff"]}
    assert named == approx(values, abs=5e-8)


def test_davidsons_puddings(published):
    rows, values = published("davidson1970_pudding.csv")
    judgments = [
        judged(f"{i} {j} {choice} {n}", choice, left=i, right=j)
        for i, j, _, *counts in rows
        for choice, count in zip(("left", "right", "tie"), counts, strict=True)
        for n in range(int(count))
    ]
    ranking = analyze(from_rows(judgments))["ranking"]
    worth = np.exp([row["strength"] for row in sorted(ranking["conditions"], key=lambda row: row["condition"])])
    assert worth / worth.sum() == approx(values["worth"], abs=1e-4)
    assert ranking["tie_parameter"] == approx(values["nu"], abs=1e-4)


def test_agrestis_baseball(published):
    rows, values = published("bradley_terry_baseball.csv")
    teams = sorted({row[0] for row in rows})
    home, away = np.array([[teams.index(team) for team in row[:2]] for row in rows]).T
    counts = np.array([[*row[2:], 0] for row in rows], dtype=float)
    model = Davidson.of(home, away, len(teams), ties=False)
    (strength,), _ = model.fit(counts[None])
    v = model.covariance(counts, strength)
    ours = {
        team: [round(strength[i] - strength[0], 4), round(np.sqrt(v[i, i] + v[0, 0] - 2 * v[0, i]), 4)]
        for i, team in enumerate(teams)
        if i
    }
    assert ours == values["log_ability_and_se_vs_Baltimore"]


def test_pandalm(published, real_data):
    _, values = published("pandalm_judgments.csv")
    results = analyze(read_judgments(real_data / "agreement/pandalm_judgments.csv"))
    ours = {f"cohen_{row['rater_a'][-1]}{row['rater_b'][-1]}": round(row["kappa"], 2) for row in results["inter_rater"]}
    majority = [results["disagreement_summary"][0][f"majority_{kind}"] for kind in ("tie", "first", "second")]
    assert ours | {"majority_counts_0tie_1_2": majority} == values
