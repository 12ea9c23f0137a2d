"""One-against-the-rest AUCs, and the three ways of reading a label: a feature, a direction and a probe.

`classes` is an integer for each note, from 0 to `count` - 1. A class without notes on both sides has the AUC NaN,
which `macro` leaves out.
"""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from generation.roc import area_from_rank_sums, area_under_curve

FOLDS = 5
Reader = Callable[[np.ndarray, np.ndarray, np.ndarray, int], np.ndarray]  # (train, classes, test, count) -> scores


def membership(classes: np.ndarray, count: int) -> np.ndarray:
    return classes[:, None] == np.arange(count)  # (notes, count)


def class_aucs(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The AUC of column c for class c. Ties count one half."""
    return area_under_curve(scores, membership(classes, scores.shape[1]))


def macro(aucs: np.ndarray) -> float:
    return float(np.nanmean(aucs))


def feature_aucs(codes: np.ndarray, classes: np.ndarray, count: int) -> np.ndarray:
    """The AUC of every feature for every class, (count, features)."""
    member = membership(classes, count).T.astype(np.float64)
    sums = np.full((count, codes.shape[1]), member.sum(1, keepdims=True) * (len(classes) + 1) / 2)
    live = np.flatnonzero(codes.any(0))  # a feature that never fires is one long tie, and needs no sorting
    for block in np.array_split(live, len(live) // 4096 + 1):
        sums[:, block] = member @ rankdata(codes[:, block], axis=0)
    return area_from_rank_sums(sums, member.sum(1, keepdims=True), len(classes))


def top_features(codes: np.ndarray, classes: np.ndarray, count: int, number: int) -> np.ndarray:
    """Each class's features with the highest AUC, best first, (count, number)."""
    return np.argsort(-feature_aucs(codes, classes, count), axis=1, kind="stable")[:, :number]


def mean_differences(values: np.ndarray, classes: np.ndarray, count: int) -> np.ndarray:
    """The mean inside each class minus the mean outside it, (count, columns)."""
    member = membership(classes, count)
    weights = member / np.maximum(member.sum(0), 1) - ~member / np.maximum((~member).sum(0), 1)
    return weights.T.astype(values.dtype) @ values


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


def read_feature(train: np.ndarray, classes: np.ndarray, test: np.ndarray, count: int) -> np.ndarray:
    return test[:, top_features(train, classes, count, 1)[:, 0]]


def read_direction(train: np.ndarray, classes: np.ndarray, test: np.ndarray, count: int) -> np.ndarray:
    return test @ unit(mean_differences(train, classes, count)).T


def read_probe(train: np.ndarray, classes: np.ndarray, test: np.ndarray, count: int) -> np.ndarray:
    """A multinomial logistic probe's probabilities."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the ranking settles long before the weights do
        warnings.filterwarnings("ignore", "The number of unique classes")
        probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=200)).fit(train, classes)
    scores = np.zeros((len(test), count))
    scores[:, probe.classes_] = probe.predict_proba(test)
    return scores


def cross_validated(read: Reader, values: np.ndarray, classes: np.ndarray, count: int) -> float:
    """Macro AUC over folds that share out each class evenly.

    Each fold is ranked on its own: scores from different fits have different offsets, and pooling them biases
    the AUC downwards.
    """
    folds = np.empty(len(classes), int)
    folds[np.argsort(classes, kind="stable")] = np.arange(len(classes)) % min(FOLDS, max(2, len(classes) // 4))
    aucs = []
    for fold in np.unique(folds):
        held = folds == fold
        aucs.append(class_aucs(read(values[~held], classes[~held], values[held], count), classes[held]))
    return macro(np.ma.masked_invalid(aucs).mean(0).filled(np.nan))
