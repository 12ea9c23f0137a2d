"""What can be told from the texts alone, in the same folds. Both give held-out scores of shape (pairs, 2)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from generation.probes.folds import Folds
from generation.probes.pairs import Pair


def by_length(pairs: Sequence[Pair], folds: Folds) -> NDArray:
    """Characters. Each fold learns whether longer means positive."""
    lengths = np.array([(len(pair.positive), len(pair.negative)) for pair in pairs], float)
    scores = np.empty_like(lengths)
    for train, test in folds.splits():
        scores[test] = (lengths[test] - lengths[train].mean()) * np.sign((lengths[train] @ [1, -1]).sum())
    return scores


def by_words(pairs: Sequence[Pair], folds: Folds) -> NDArray:
    """Logistic regression on the TF-IDF of words and punctuation marks."""
    texts = np.array([(pair.positive, pair.negative) for pair in pairs], object)
    scores = np.empty(texts.shape)
    for train, test in folds.splits():
        classifier = make_pipeline(
            TfidfVectorizer(token_pattern=r"\w+|[^\w\s]"), LogisticRegression(C=10, max_iter=500)
        )
        classifier.fit(texts[train].ravel(), np.tile([1, 0], train.sum()))
        scores[test] = classifier.decision_function(texts[test].ravel()).reshape(-1, 2)
    return scores
