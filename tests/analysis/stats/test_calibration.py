"""A quick run of benchmarks/calibration.py. At 400 studies, the bounds are about two standard errors wider."""

import pytest

from benchmarks.calibration import coverage, false_findings, with_no_effect

STUDIES = 400


@pytest.mark.parametrize(("raters", "shift"), [(2, 0), (5, 0.5)])
def test_the_primary_test_holds_its_level_where_the_binomial_does_not(raters, shift):
    rates = false_findings(raters, shift, STUDIES)
    assert rates["p_adjusted"] <= 0.08 < rates["p_binomial"]


def test_intervals_cover_at_high_agreement():
    for row in coverage(2, 0.78, STUDIES):
        assert min(row["all"], row["top_half"], row["top_quarter"]) >= 0.91
        assert row["contradicted"] == 0


def test_no_planned_test_contradicts_its_interval():
    assert {row["contradicted"] for row in with_no_effect(raters=2, cases=12, studies=25)} == {0}
