"""How well four readers tell each label from the rest, by depth (§4.1, Appendix E)."""

from typing import Any

import numpy as np
import torch

from analysis.number_text import p_statement
from generation.centers import auc
from generation.centers.activations import Activations
from generation.centers.fit import Fit
from generation.dictionaries import Dictionary
from generation.lab.catalog import ALPHA, NotApplicable, Result, Rows
from generation.lab.measures import auc_test, ratio
from generation.lab.workspace import Lab


def measure(lab: Lab) -> Result:
    fit, peak = lab.fit, lab.fit.peak_layer
    if not (at_peak := fit.decoded(peak)):
        raise NotApplicable("No dictionary gives finite codes for this model.")

    def read_layer(layer: int) -> dict[str, list[float]]:
        decoded = fit.decoded(layer, lab.layers) if layer in lab.layers else None
        tokens = [later for later in lab.layers if later >= layer and fit.pooling == "codes"]
        fit.evaluation.read([layer] if layer in tokens else [], also=tokens)
        return {reader: aucs.tolist() for reader, aucs in fit.held_out(layer, decoded).items()}

    by_layer = lab.each("Reading labels at each layer", lab.layers, fit.depth, read_layer)
    depth = [
        {"layer": layer, "depth": (layer + 1) / fit.depth, "reader": reader, "auc": float(np.mean(aucs))}
        for layer, readers in enumerate(by_layer)
        for reader, aucs in readers.items()
    ]
    cosines, dictionary = _second_dictionary(fit, fit.sae_directions(at_peak))
    labels: Rows = [
        {"label": label, "feature": int(at_peak.features[place, 0]), "in_sample": float(at_peak.in_sample[place])}
        | {reader: aucs[place] for reader, aucs in by_layer[peak].items()}
        | {"dictionary_cosine": float(cosines[place])}
        for place, label in enumerate(lab.labels)
    ]
    scores = {reader: float(np.mean(aucs)) for reader, aucs in by_layer[peak].items()}
    p = auc_test(fit.evaluation_scores(peak, at_peak)["best_feature"], fit.evaluation_classes)
    headline = {
        "peak_layer": peak,
        **scores,
        "p": p,
        "optimism": float(at_peak.in_sample.mean()) - scores["best_feature"],
        "dictionary_cosine": float(cosines.mean()),
        **dictionary,
    }
    finding = (
        f"At layer {peak}, a label's best feature has a held-out AUC of {scores['best_feature']:.2f}, as a mean over "
        f"{len(labels)} labels ({p_statement(p)}), and a logistic probe has {scores['probe']:.2f}."
    )
    return Result(p < ALPHA, finding, headline, {"depth": depth, "labels": labels})


def _second_dictionary(fit: Fit, directions: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
    """Each direction's cosine with that of a freshly trained dictionary, and how good that dictionary is."""
    peak = fit.peak_layer
    fresh = fit.trained(peak, attempt=1)
    if not (decoded := fit.decode(peak, fresh, "codes")):
        raise NotApplicable(f"Training a dictionary at layer {peak} gave codes that are not finite.")
    cosines = (auc.unit(directions) * auc.unit(fit.sae_directions(decoded))).sum(1)
    return cosines, _quality(fresh, fit.evaluation, peak)


def _quality(dictionary: Dictionary, notes: Activations, layer: int) -> dict[str, Any]:
    """On held-out tokens: the variance that the reconstruction explains, and the features that never fire."""
    fired = torch.zeros(dictionary.width, dtype=torch.bool)
    total, squares, error, tokens = torch.zeros((), dtype=torch.float64), 0.0, 0.0, 0
    for _, note in notes.states(layer):
        for states in note.double().split(512):
            codes = dictionary.encode(states)
            fired |= codes.any(0).cpu()
            error += float((dictionary.sae.decode(codes).cpu() - states).square().sum())
            total, squares, tokens = total + states.sum(0), squares + float(states.square().sum()), tokens + len(states)
    unexplained = ratio(error, squares - float(total.square().sum()) / tokens)
    return {
        "features": dictionary.width,
        "explained_variance": None if unexplained is None else 1 - unexplained,
        "dead_share": float((~fired).float().mean()),
    }
