"""The interval against a plain search for the values that the test does not reject, and what the plan makes of it."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import binomtest
from statsmodels.stats.inter_rater import aggregate_raters, cohens_kappa, fleiss_kappa, to_table

from analysis.judgments import from_rows
from analysis.results import analyze
from analysis.stats.estimates import CaseSums, matching_interval, one_sided_p, two_sided_p
from tests.analysis.studies import judged, random_rows


def drawn(seed, count):
    random = np.random.default_rng(seed)
    weights = random.uniform(0.2, 3, count)
    return CaseSums(weights * random.normal(0.4, 1, count), weights)


def interval(cases, null=0):
    return matching_interval(cases, null, rejected=two_sided_p(cases, null) <= 0.05)


@pytest.mark.parametrize(("seed", "count"), list(product(range(3), (6, 9, 14))))
def test_with_few_cases_the_limits_are_exactly_where_the_test_turns(seed, count):
    cases = drawn(seed, count)
    low, high = interval(cases)
    assert min(two_sided_p(cases, low + 1e-6), two_sided_p(cases, high - 1e-6)) > 0.05
    assert max(two_sided_p(cases, low - 1e-6), two_sided_p(cases, high + 1e-6)) <= 0.05


@pytest.mark.parametrize("count", [38, 2000])
def test_with_many_cases_the_test_turns_near_the_limits(count):
    cases = drawn(0, count)
    assert [two_sided_p(cases, limit) for limit in interval(cases)] == pytest.approx([0.05, 0.05], abs=0.008)


def test_five_cases_can_reject_nothing():
    assert interval(drawn(0, 5)) == (-np.inf, np.inf)


@pytest.mark.parametrize("wins", range(11))
def test_one_sided_p_is_the_binomial_tail_on_either_side(wins):
    cases = CaseSums((np.arange(10) < wins).astype(int), np.ones(10, dtype=int), is_share=True)
    assert one_sided_p(cases, 0.5, 1) == pytest.approx(binomtest(wins, 10, alternative="greater").pvalue)
    assert one_sided_p(cases, 0.5, -1) == pytest.approx(binomtest(wins, 10, alternative="less").pvalue)


def test_a_unanimous_result_has_an_interval_with_a_width():
    cases = CaseSums(np.ones(6, dtype=int), np.ones(6, dtype=int), is_share=True)
    assert interval(cases, 0.5) == pytest.approx((binomtest(6, 6).proportion_ci().low, 1))


def test_the_winner_among_three_leads_whatever_its_name():
    rows = [judged(case, "right", left=loser, right="z") for case in range(24) for loser in "ab"]
    rows += [judged(case, ["left", "right"][case % 2]) for case in range(24)]
    results = analyze(from_rows(rows))
    primary = results["primary"]
    assert primary["sentence"].startswith("Raters preferred z to a: z was chosen in 24 of 24")
    assert (primary["p"], primary["level"]) == pytest.approx((3 * 2 * 0.5**24, 1 - 0.05 / 3))
    assert [row["finding"] for row in results["secondary"]] == ["No clear evidence", "z preferred"]


def test_pairs_that_never_occur_cost_nothing():
    rows = [judged(case, "left", left=name, right="reference") for case in range(7) for name in ("new", "old", "cheap")]
    results = analyze(from_rows(rows))
    assert (results["primary"]["family_size"], results["primary"]["significant"]) == (3, True)
    assert all(row["n"] == 7 for row in results["secondary"])


@pytest.mark.parametrize(("candidate", "null", "shown"), [("a", 0.4, True), ("b", 0.6, False)])
def test_non_inferiority_is_about_the_candidate(candidate, null, shown):
    table = from_rows([judged(case, "left" if case < 110 else "right") for case in range(200)])
    primary = analyze(table, {"primary": {"margin": 0.1, "candidate": candidate}})["primary"]
    assert (primary["estimate"], primary["null"], primary["significant"]) == (0.55, null, shown)
    assert primary["sentence"].startswith(f"The study {'showed' if shown else 'did not show'} that {candidate} is no")
    assert (primary["estimate_low"] <= null <= primary["estimate_high"]) != shown


def test_the_pooled_coefficients_are_the_textbooks():
    votes = {}
    for row in random_rows(1, cases=30, raters=2):
        first_won = (row["choice"] == "left") == (row["left_condition"] < row["right_condition"])
        pair = row["case"], frozenset((row["left_condition"], row["right_condition"]))
        if row["choice"] != "abstain":
            votes.setdefault(pair, []).append((2 if row["choice"] == "tie" else int(first_won), row))
    both = [pair for pair in votes.values() if len(pair) == 2]
    results = analyze(from_rows([row for pair in both for _, row in pair]))
    categories = np.array([[category for category, _ in pair] for pair in both])
    assert results["inter_rater"][0]["kappa_pooled"] == pytest.approx(cohens_kappa(to_table(categories)[0]).kappa)
    assert results["reliability"][0]["fleiss_pooled"] == pytest.approx(fleiss_kappa(aggregate_raters(categories)[0]))


def test_a_share_whose_lower_limit_is_zero_reports_exactly_zero():
    random = np.random.default_rng(0)
    for _ in range(100):
        weights = random.integers(3, 12, 7)
        low, _ = interval(CaseSums(random.binomial(weights, 0.15), weights, is_share=True), 0.5)
        assert low == 0 or low > 1e-6


@pytest.mark.parametrize(("cases", "hopeless"), [(6, True), (7, False)])
def test_a_study_too_small_for_its_tests_says_so(cases, hopeless):
    rows = [judged(case, "left", left=left, right=right) for case in range(cases) for left, right in ("ab", "ac", "bc")]
    primary = analyze(from_rows(rows))["primary"]
    assert ("even a unanimous result" in primary["sentence"]) == hopeless != primary["significant"]
