import numpy as np
import pytest

from generation.centers import auc
from generation.lab.measures import auc_test, estimate, label_test, shuffle_test


def test_the_label_test_holds_its_level_when_each_label_has_an_effect_of_its_own():
    generator, classes = np.random.default_rng(0), np.arange(500) % 10
    draws = (generator.normal(size=10)[classes] + generator.normal(size=500) for _ in range(400))
    assert 0.02 < np.mean([label_test(differences, classes) < 0.05 for differences in draws]) < 0.08


def test_the_auc_test_equals_shuffling_the_macro_auc():
    generator = np.random.default_rng(1)
    scores, classes = generator.integers(0, 4, (30, 3)), np.repeat([0, 1, 2], [4, 10, 16])
    assert auc_test(scores, classes) == shuffle_test(lambda c: auc.macro(auc.class_aucs(scores, c)), classes)


def test_the_interval_is_close_to_the_normal_one():
    values = np.random.default_rng(2).normal(1, 2, 400)
    row, half = estimate("mean", values, np.arange(400) % 17), 1.96 * values.std() / 20
    assert (row["ci_low"], row["ci_high"]) == pytest.approx((values.mean() - half, values.mean() + half), abs=0.015)
