from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from analysis.errors import InputError
from analysis.plan import DEFAULT_QUESTION
from analysis.power import Expectation, cases_needed, design_for, power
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
