"""How many of a label's top ten features fire on five kinds of text (§4.2, Appendix F)."""

import numpy as np

from analysis.number_text import p_statement
from generation.centers.activations import Activations
from generation.lab import prompts
from generation.lab.catalog import ALPHA, NotApplicable, Result, Rows
from generation.lab.measures import label_test
from generation.lab.workspace import Lab

KINDS = ("own_notes", "bare_diagnosis", "title", "adjacent_notes", "non_clinical")


def measure(lab: Lab) -> Result:
    fit, peak, classes = lab.fit, lab.fit.peak_layer, lab.fit.evaluation_classes
    if not (decoded := fit.decoded(peak)):
        raise NotApplicable("No dictionary gives finite codes for this model.")
    dictionary, features = fit.dictionary(peak), decoded.features

    def top_codes(texts: Activations) -> np.ndarray:
        return texts.codes(peak, dictionary, fit.pooling)[:, features]  # (texts, labels, top features)

    diagnoses = {label: prompts.BARE_DIAGNOSES.get(label, ()) for label in lab.labels}
    short = [*prompts.NON_CLINICAL, *map(prompts.title, lab.labels), *(d for ds in diagnoses.values() for d in ds)]
    # The first token is never read, and in so short a text it carries much of the meaning.
    read = fit.activations([f"\n{text}" for text in short], "short texts")
    on_short, on_notes = dict(zip(short, top_codes(read), strict=True)), top_codes(fit.evaluation)

    rows: Rows = []
    for place, label in enumerate(lab.labels):
        adjacent = place + 1 if place + 1 < len(lab.labels) else place - 1
        codes = (
            on_notes[classes == place, place],
            np.array([on_short[text][place] for text in diagnoses[label]]),
            on_short[prompts.title(label)][None, place],
            on_notes[classes == adjacent, place],
            np.array([on_short[text][place] for text in prompts.NON_CLINICAL]),
        )
        # A longer text has more chances to fire a feature. The mean activation does not grow with length.
        rows += [
            {"label": label, "kind": kind, "texts": len(code)}
            | {"features_fired": float((code > 0).sum(1).mean()), "activation": float(code.mean())}
            for kind, code in zip(KINDS, codes, strict=True)
            if len(code)
        ]
    by_kind = {kind: [row["features_fired"] for row in rows if row["kind"] == kind] for kind in KINDS}
    means = {kind: float(np.mean(fired)) for kind, fired in by_kind.items() if fired}
    leads = [np.subtract(by_kind["own_notes"], by_kind[kind]) for kind in ("adjacent_notes", "non_clinical")]
    p = max(label_test(lead, np.arange(len(lead))) for lead in leads)  # both have to hold
    finding = (
        f"Of a label's top {features.shape[1]} features, {means['own_notes']:.1f} fire on its held-out notes, "
        f"{means['adjacent_notes']:.1f} on the adjacent label's and "
        f"{means['non_clinical']:.1f} on non-clinical text ({p_statement(p)})."
    )
    found = p < ALPHA and means["own_notes"] > max(means["adjacent_notes"], means["non_clinical"])
    strength = {kind: float(np.mean([row["activation"] for row in rows if row["kind"] == kind])) for kind in means}
    kinds = [{"kind": kind, "features_fired": means[kind], "activation": strength[kind]} for kind in means]
    return Result(found, finding, {"layer": peak, **means, "p": p}, {"kinds": kinds, "labels": rows})
