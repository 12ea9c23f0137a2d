from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from analysis.errors import InputError
from analysis.plan import DEFAULT_QUESTION
from analysis.power import Expectation, RatingExpectation, cases_needed, design_for, power
from analysis.power.ratings import ratings_design
from analysis.stats.simulated_ratings import simulate_ratings
from analysis.stats.simulation import simulate
from analysis.stats.votes import Votes


@pytest.mark.parametrize("test", ["p_adjusted", "preference"])
def test_the_simulated_design_has_the_expected_agreement_and_ties(test):
    table = simulate(replace(design_for(Expectation(0.7, test)), cases=20_000), np.random.default_rng(0))
    votes = Votes.of(table, DEFAULT_QUESTION, np.ones(len(table), dtype=bool))
    outcome = votes.vote * (-1 if test == "preference" else np.sign(votes.gap("score")))
    assert np.mean(outcome[outcome != 0] > 0) == approx(0.7, abs=0.01)
    if test != "preference":
        assert np.mean(outcome == 0) == approx(0.15, abs=0.01)


def test_one_rater_without_ties_has_the_power_of_the_sign_test():
    exact = sum(stats.binom.pmf(k, 50, 0.7) for k in range(51) if stats.binomtest(k, 50).pvalue <= 0.05)
    row = power(Expectation(0.7, "preference", ties=0, studies=1000), cases=50, raters=1)
    assert row["ci_low"] < exact < row["ci_high"]


def test_more_raters_need_fewer_cases_but_not_in_proportion():
    one, five = (cases_needed(Expectation(0.65, studies=100), raters)["cases"] for raters in (1, 5))
    assert one / 5 < five < one


def test_an_agreement_that_noisy_raters_cannot_reach_is_refused():
    with pytest.raises(InputError, match="cannot agree with any predictor in more than"):
        design_for(Expectation(0.95, shared=0.3))


@pytest.mark.parametrize(("test", "mean", "difference", "sd"), [("scale", 4.2, 0.4, 0.9), ("rubric", 0.6, 0.1, 0.2)])
def test_simulated_ratings_have_the_expected_means_and_spread(test, mean, difference, sd):
    design = replace(ratings_design(RatingExpectation(test, mean, difference, sd=sd)), cases=20_000)
    (_, first), (_, second) = simulate_ratings(design, np.random.default_rng(0)).values.by_condition()
    found = first.numbers.mean(), first.numbers.std(), second.numbers.mean()
    assert found == approx((mean, sd, mean - difference), abs=0.02 * sd)


def test_one_rater_of_a_fine_scale_has_about_the_power_of_the_paired_t_test():
    expected = RatingExpectation("scale", 51, 4, sd=10, points=101, studies=400)
    shift = 4 / (10 * np.sqrt(2 * (1 - 0.6 / 2))) * np.sqrt(50)  # half of what raters share is the case's
    row = power(expected, cases=50, raters=1)
    assert row["ci_low"] < stats.nct.sf(stats.t.ppf(0.975, 49), 49, shift) < row["ci_high"]


def test_grades_add_power():
    plain, graded, ranked = (
        power(Expectation(0.68, test, studies=200), cases=50, raters=1)["power"]
        for test in ("preference", "strength", "ranking")
    )
    assert graded > plain and 0.2 < ranked < graded


def test_a_rare_event_needs_enough_cases_to_fall_below_its_threshold():
    expected = RatingExpectation("share", 0.005, threshold=0.05, studies=50)
    assert power(expected, cases=40, raters=1)["power"] == 0 < 0.8 < power(expected, cases=300, raters=1)["power"]
