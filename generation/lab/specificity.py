"""How many of a label's top ten features fire on five kinds of text (§4.2, Appendix F)."""

import numpy as np

from analysis.report.numbers import p_statement
from generation.centers.activations import Activations
from generation.lab import prompts
from generation.lab.catalog import ALPHA, NotApplicable, Result, Rows
from generation.lab.measures import label_test
from generation.lab.workspace import Lab

KINDS = ("own_notes", "bare_diagnosis", "title", "adjacent_notes", "non_clinical")


def measure(lab: Lab) -> Result:
    bench, peak, classes = lab.bench, lab.bench.peak_layer, lab.bench.evaluation_classes
    if not (decoded := bench.decoded(peak)):
        raise NotApplicable("No dictionary gives finite codes for this model.")
    dictionary, features = bench.dictionary(peak), decoded.features

    def firing(texts: Activations) -> np.ndarray:
        """(texts, labels): how many of each label's features are active in each text's code."""
        return (texts.codes(peak, dictionary, bench.pooling)[:, features] > 0).sum(-1)

    diagnoses = {label: prompts.BARE_DIAGNOSES.get(label, ()) for label in lab.labels}
    short = [*prompts.NON_CLINICAL, *map(prompts.title, lab.labels), *(d for ds in diagnoses.values() for d in ds)]
    # The first token is never read, and in so short a text it carries much of the meaning.
    on_short = dict(zip(short, firing(bench.activations([f"\n{text}" for text in short], "short texts")), strict=True))
    on_notes = firing(bench.evaluation)

    rows: Rows = []
    for place, label in enumerate(lab.labels):
        adjacent = place + 1 if place + 1 < len(lab.labels) else place - 1
        counts = (
            on_notes[classes == place, place],
            [on_short[text][place] for text in diagnoses[label]],
            [on_short[prompts.title(label)][place]],
            on_notes[classes == adjacent, place],
            [on_short[text][place] for text in prompts.NON_CLINICAL],
        )
        rows += [
            {"label": label, "kind": kind, "texts": len(fired), "features_fired": float(np.mean(fired))}
            for kind, fired in zip(KINDS, counts, strict=True)
            if len(fired)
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
    kinds = [{"kind": kind, "features_fired": mean} for kind, mean in means.items()]
    return Result(found, finding, {"layer": peak, **means, "p": p}, {"kinds": kinds, "labels": rows})
