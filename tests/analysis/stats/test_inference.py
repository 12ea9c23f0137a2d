from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from statsmodels.api import OLS
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from analysis.stats.flips import exact_flip_test, flip_test, tail_by_convolution, tail_by_transform
from analysis.stats.inference import benjamini_hochberg, clustered_interval, holm, sign_test, wilson_interval
from analysis.stats.resampling import MAX_UNITS, percentile_interval, resample_sums, resampling_units


@given(st.integers(0, 400), st.integers(1, 400))
def test_sign_test_and_wilson_interval_equal_scipy_and_statsmodels(wins, losses):
    n = wins + losses
    assert sign_test(wins, n) == approx(stats.binomtest(wins, n).pvalue, rel=1e-9)
    assert wilson_interval(wins, n) == approx(proportion_confint(wins, n, method="wilson"), abs=1e-12)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_corrections_equal_statsmodels(p):
    assert benjamini_hochberg(p) == approx(multipletests(p, method="fdr_bh")[1])
    assert holm(p) == approx([min(1, max(x * sum(y >= x for y in p) for x in p if x <= own)) for own in p])


def test_holm_equals_statsmodels():
    p = np.random.default_rng(0).random(20) ** 3
    assert holm(p) == approx(multipletests(p, method="holm")[1])


def test_clustered_interval_uses_the_cluster_robust_variance():
    successes, totals = np.array([6, 0, 5, 1, 4, 6]), np.array([6, 5, 6, 4, 4, 6])
    outcomes = np.concatenate([np.arange(n) < k for k, n in zip(successes, totals, strict=True)]).astype(float)
    fit = OLS(outcomes, np.ones(31)).fit(cov_type="cluster", cov_kwds={"groups": np.repeat(range(6), totals)})
    size = outcomes.var() / fit.bse[0] ** 2
    alpha = 2 * stats.norm.sf(stats.t.ppf(0.975, 5))
    assert clustered_interval(successes, totals) == approx(proportion_confint(22 / 31 * size, size, alpha, "wilson"))


def test_clustered_interval_without_variance_counts_cases():
    t = stats.t.ppf(0.975, 4)
    assert clustered_interval(np.full(5, 6), np.full(5, 6)) == approx((5 / (5 + t * t), 1))
    assert clustered_interval(np.array([3]), np.array([6])) is None


@given(st.lists(st.integers(-7, 7), min_size=1, max_size=9))
def test_flip_tests_equal_enumeration(totals):
    sums = np.array(list(product((1, -1), repeat=len(totals)))) @ totals
    expected = np.mean(np.abs(sums) >= abs(sum(totals)))
    assert exact_flip_test(np.array(totals)) == approx(expected, rel=1e-12)
    assert flip_test(np.array(totals) / 10) == approx(expected, rel=1e-12)


@pytest.mark.parametrize("limit", [0, 3, 2500, 3900, 4300, 4449])
def test_the_transform_is_exact_far_into_the_tail(limit):
    sizes, counts = np.array([1, 2, 6, 30]), np.array([300, 100, 400, 200])
    assert tail_by_transform(sizes, counts, limit) == approx(tail_by_convolution(sizes, counts, limit), rel=1e-8, abs=0)


@pytest.mark.parametrize("cases", [40, 3000])
def test_monte_carlo_flips_are_close_to_exact_and_ignore_order(cases):
    totals = np.random.default_rng(3).integers(-6, 7, cases)
    assert flip_test(totals.astype(float)) == approx(exact_flip_test(totals), abs=0.01)
    assert flip_test(totals[::-1].astype(float)) == flip_test(totals.astype(float))


def test_bootstrap_interval_is_close_to_scipys():
    values = np.random.default_rng(0).exponential(size=80)
    theirs = stats.bootstrap(
        [values], np.mean, method="percentile", n_resamples=30_000, random_state=0
    ).confidence_interval
    means = resample_sums(values, lambda sums: sums / len(values), 30_000)
    assert percentile_interval(means) == approx(tuple(theirs), abs=0.01)


def test_a_large_study_is_resampled_in_even_groups_of_whole_cases():
    units = resampling_units(np.repeat(np.arange(3 * MAX_UNITS), 2))
    assert (units[::2] == units[1::2]).all()
    assert np.bincount(units).tolist() == [6] * MAX_UNITS
