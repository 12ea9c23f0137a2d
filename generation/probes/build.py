"""From a model and pairs to a validated probe."""

from collections.abc import Sequence

import numpy as np

from generation.models import LoadedModel
from generation.probes.artifact import FittedProbe
from generation.probes.folds import make_folds
from generation.probes.pairs import RESPONSE, Pair, check_count
from generation.probes.reading import pooled_states
from generation.probes.validation import fit_and_validate
from generation.progress import Progress, silent

MOST_LAYERS = 32  # Neighbouring layers of a deeper model hardly differ.


def candidate_layers(model: LoadedModel) -> list[int]:
    depth = len(model.blocks)
    return np.linspace(0, depth - 1, min(depth, MOST_LAYERS)).round().astype(int).tolist()


def kinds_fitted(kind: str) -> list[str]:
    """A study scores responses, so a probe for prompts is also fitted to its texts read as responses."""
    return list(dict.fromkeys((kind, RESPONSE)))


def build_probe(
    model: LoadedModel, pairs: Sequence[Pair], kind: str = RESPONSE, progress: Progress = silent
) -> FittedProbe:
    check_count(len(pairs))
    folds, layers = make_folds(pairs), candidate_layers(model)
    directions, validations = {}, {}
    for read_as in kinds_fitted(kind):
        states = pooled_states(model, pairs, read_as, layers, progress)
        directions[read_as], validations[read_as] = fit_and_validate(states, pairs, folds, layers, progress)
    return FittedProbe(model.fingerprint, directions, validations)
