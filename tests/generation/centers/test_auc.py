import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from generation.centers import auc


@given(st.integers(0, 10**6), st.integers(2, 4))
def test_aucs_equal_scikit_learns_with_ties_and_dead_features(seed, count):
    generator = np.random.default_rng(seed)
    classes = generator.permutation(np.arange(21) % count)
    codes = generator.integers(0, 3, (21, count)) * generator.integers(0, 2, count).astype(np.float32)
    expected = np.array([[roc_auc_score(classes == c, column) for column in codes.T] for c in range(count)])

    assert auc.feature_aucs(codes, classes, count) == pytest.approx(expected)
    assert auc.class_aucs(codes, classes) == pytest.approx(expected.diagonal())


def test_a_label_without_notes_leaves_the_macro_auc():
    aucs = auc.class_aucs(np.array([[1.0, 0, 0], [0, 1, 0]]), np.array([0, 1]))
    assert auc.macro(aucs) == 1


def test_cross_validation_does_not_reward_choosing_among_noise():
    codes, classes = np.random.default_rng(0).random((120, 2000)), np.arange(120) % 6

    assert auc.macro(auc.class_aucs(auc.read_feature(codes, classes, codes, 6), classes)) > 0.7
    assert auc.cross_validated(auc.read_feature, codes, classes, 6) == pytest.approx(0.5, abs=0.08)
