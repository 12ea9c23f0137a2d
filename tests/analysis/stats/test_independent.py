"""The results of random tables against other libraries, or against the definition written out as plain loops."""

from collections import Counter, defaultdict
from itertools import combinations, permutations, product

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats
from statsmodels.stats.inter_rater import cohens_kappa, fleiss_kappa

from analysis.judgments import from_rows
from analysis.results import analyze
from analysis.stats import ranking
from tests.analysis.studies import random_rows

CONDITIONS = ("a", "b", "c", "d")


@pytest.fixture(scope="module", params=[1, 2])
def study(request):
    """The results, and the judgments with the alphabetically first condition on the left."""
    rows, turned = random_rows(request.param, cases=12, conditions=CONDITIONS), []
    for row in rows:
        if row["choice"] != "abstain":
            a, b = sorted(("left", "right"), key=lambda side: row[f"{side}_condition"])
            gaps = {
                key: (row[f"{a}_{key}"], row[f"{b}_{key}"])
                for key in ("score.dominance", "score.length", "format.bold")
            }
            vote = {a: 1, b: -1, "tie": 0}[row["choice"]]
            pair = (row[f"{a}_condition"], row[f"{b}_condition"])
            turned.append(row | gaps | {"pair": pair, "vote": vote, "gap": np.subtract(*gaps["score.dominance"])})
    return analyze(from_rows(rows)), turned


def flipped(by_case):
    totals = np.array(list(by_case.values()))
    sums = np.array(list(product((1, -1), repeat=len(totals)))) @ totals
    return np.mean(np.abs(sums) >= abs(totals.sum()) - 1e-9)


@pytest.mark.parametrize("stratum", [0, 1, 2])
def test_adjusted_test(study, stratum):
    results, rows = study
    threshold = np.quantile([abs(r["gap"]) for r in rows if r["vote"]], [0, 0.5, 0.75][stratum]) if stratum else 0
    cells = defaultdict(lambda: defaultdict(lambda: [0, 0]))
    for row in rows:
        if abs(row["gap"]) >= threshold:
            cell = cells[row["pair"]][row["case"]]
            cell[:] = row["gap"], cell[1] + row["vote"]
    by_case = Counter()
    for cases in cells.values():
        mean_gap, mean_votes = np.mean(list(cases.values()), axis=0)
        by_case.update({case: (gap - mean_gap) * (votes - mean_votes) for case, (gap, votes) in cases.items()})
    assert results["agreement_by_gap"][stratum]["p_adjusted"] == approx(flipped(by_case))


def test_trend_and_rival(study):
    results, rows = study
    decided = [row for row in rows if row["vote"]]
    ranks = (stats.rankdata([abs(row["gap"]) for row in decided]) - 0.5) / len(decided)
    agrees = [float(row["gap"] * row["vote"] > 0) for row in decided]
    assert results["trend"][0]["slope"] == approx(stats.linregress(ranks, agrees).slope)
    lead = Counter()
    for row, agree in zip(decided, agrees, strict=True):
        if longer := np.subtract(*row["score.length"]):
            lead[row["case"]] += agree - (longer * row["vote"] > 0)
    (rival,) = results["rivals"]
    assert (rival["agree"] - rival["rival_agree"], rival["p_case"]) == (lead.total(), approx(flipped(lead)))


def test_cohens_kappa_takes_chance_within_each_comparison(study):
    results, rows = study
    votes = {(row["rater"], row["case"], row["pair"]): row["vote"] for row in rows}
    tables = defaultdict(lambda: np.zeros((3, 3)))
    for (rater, case, pair), vote in votes.items():
        if rater == "Rater 1" and ("Rater 2", case, pair) in votes:
            tables[pair][vote, votes["Rater 2", case, pair]] += 1
    n = sum(table.sum() for table in tables.values())
    observed = sum(table.trace() for table in tables.values()) / n
    chance = sum(table.sum(0) @ table.sum(1) / table.sum() for table in tables.values()) / n
    assert results["inter_rater"][0]["kappa"] == approx((observed - chance) / (1 - chance))


def test_krippendorffs_alpha_from_pairs_of_values(study):
    results, rows = study
    items = defaultdict(lambda: defaultdict(list))
    for row in rows:
        items[row["pair"]][row["case"]].append(row["vote"])

    def disagreement(values):
        return sum(a != b for a, b in permutations(values, 2)) / (len(values) - 1)

    strata = [[votes for votes in cases.values() if len(votes) > 1] for cases in items.values()]
    observed = sum(disagreement(votes) for stratum in strata for votes in stratum)
    expected = sum(disagreement(sum(stratum, [])) for stratum in strata)
    assert results["reliability"][0]["krippendorff"] == approx(1 - observed / expected)


@pytest.mark.parametrize("seed", range(3))
def test_one_complete_comparison_equals_statsmodels(seed):
    choices = np.random.default_rng(seed).integers(0, 3, (30, 4))
    rows = [
        {"case": case, "rater": f"r{rater}", "left_condition": "a", "right_condition": "b"}
        | {"choice": ("left", "right", "tie")[choice]}
        for (case, rater), choice in np.ndenumerate(choices)
    ]
    results = analyze(from_rows(rows))
    theirs = cohens_kappa(stats.contingency.crosstab(*choices.T[:2]).count)
    assert [results["inter_rater"][0][key] for key in ("kappa", "kappa_se")] == approx([theirs.kappa, theirs.std_kappa])
    assert results["reliability"][0]["fleiss"] == approx(fleiss_kappa(np.eye(3)[choices].sum(1)))


def test_adjusted_ranking_maximises_the_likelihood(study):
    results, rows = study
    design = np.array(
        [
            [(name == row["pair"][0]) - (name == row["pair"][1]) for name in CONDITIONS[1:]]
            + [np.subtract(*row[key]) / (sum(row[key]) or 1) for key in ("score.length", "format.bold")]
            for row in rows
        ]
    )
    votes = np.array([row["vote"] for row in rows])

    def loss(x):
        half = design @ x[:-1] / 2
        return np.sum(np.log(2 * np.cosh(half) + np.exp(x[-1])) - np.where(votes, votes * half, x[-1]))

    best = optimize.minimize(loss, np.zeros(6)).x
    fitted = results["adjusted_ranking"]
    strength = {row["condition"]: row["strength"] for row in fitted["conditions"]}
    ours = [strength[name] - strength["a"] for name in CONDITIONS[1:]] + [row["effect"] for row in fitted["effects"]]
    assert [*ours, np.log(fitted["tie_parameter"])] == approx(best, abs=1e-4)


def test_one_step_intervals_are_close_to_refitted_ones(monkeypatch):
    table = from_rows(random_rows(0, cases=150, raters=2))
    refitted = analyze(table)["adjusted_ranking"]["conditions"]
    monkeypatch.setattr(ranking, "MAX_REFITTED_PAIRS", 10)
    for ours, theirs in zip(analyze(table)["adjusted_ranking"]["conditions"], refitted, strict=True):
        assert (ours["ci_low"], ours["ci_high"]) == approx((theirs["ci_low"], theirs["ci_high"]), abs=0.003)


def test_circular_preferences_and_position(study):
    results, rows = study
    votes = {(row["rater"], row["case"], *row["pair"]): row["vote"] for row in rows if row["vote"]}
    triples = [
        [votes.get((*who, *pair)) for pair in ((a, b), (b, c), (a, c))]
        for who in {key[:2] for key in votes}
        for a, b, c in combinations(CONDITIONS, 3)
    ]
    circular = triples.count([1, 1, -1]) + triples.count([-1, -1, 1])
    assert [results["circular"][0][key] for key in ("triples", "circular")] == [sum(map(all, triples)), circular]
    sides = Counter(row["choice"] for row in rows)
    assert [results["position_bias"][0][key] for key in ("left", "right")] == [sides["left"], sides["right"]]
