"""Fit on one register of text, and read another without refitting (Appendix H)."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from analysis.errors import InputError
from analysis.number_text import p_statement
from generation.centers import auc
from generation.centers.activations import Activations
from generation.centers.corpus import Note
from generation.centers.fit import Fit
from generation.lab.catalog import ALPHA, NotApplicable, Result, Rows
from generation.lab.measures import auc_test, ratio
from generation.lab.workspace import Lab


class Registers(NamedTuple):
    names: tuple[str, str]
    fit: Fit  # on the first register alone, so the second shapes no dictionary and no choice
    notes: list[Note]  # of the second
    states: list[Activations]  # of those notes, one after another


def measure(lab: Lab) -> Result:
    (fitted_on, tested_on), fit, notes, states = _two_files(lab) if lab.settings.other_notes else _two_sources(lab)
    layer, classes = fit.peak_layer, fit.corpus.classes(notes)
    shared = np.unique(classes)
    if len(shared) < 2:
        raise NotApplicable(f"Transfer needs two labels with notes in both {fitted_on} and {tested_on}.")
    outside, inside = np.concatenate([part.means(layer) for part in states]), fit.evaluation.means(layer)
    axes = {"sae": fit.sae_directions(decoded)} if (decoded := fit.decoded(layer)) else {}
    axes["raw"] = fit.raw_directions(layer)

    rows: Rows = []
    labels: Rows = []
    for axis, directions in axes.items():
        ceilings = auc.class_aucs(inside @ directions.T, fit.evaluation_classes)
        aucs = auc.class_aucs(outside @ directions.T, classes)
        ceiling, reached = auc.macro(ceilings[shared]), auc.macro(aucs[shared])
        rows.append(
            {"axis": axis, "auc": reached, "ceiling": ceiling, "retention": ratio(reached - 0.5, ceiling - 0.5)}
            | {"p": auc_test(outside @ directions.T, classes)}
        )
        labels += [
            {"axis": axis, "label": fit.corpus.labels[n], "notes": int((classes == n).sum())}
            | {"auc": float(aucs[n]), "ceiling": float(ceilings[n])}
            for n in shared
        ]
    main = rows[0]
    headline = {"fitted_on": fitted_on, "tested_on": tested_on, "layer": layer, "labels": len(shared)}
    finding = (
        f"Directions fitted on {fitted_on} reach an AUC of {main['auc']:.2f} on {tested_on}, as a mean over "
        f"{len(shared)} labels ({p_statement(main['p'])}), "
        f"and {main['ceiling']:.2f} on held-out notes of their own register."
    )
    return Result(main["p"] < ALPHA, finding, headline | {"notes": len(notes)} | main, {"axes": rows, "labels": labels})


def _two_files(lab: Lab) -> Registers:
    other, corpus = lab.read_corpus(str(lab.settings.other_notes)), lab.corpus
    seen = {note.text for note in corpus.selection + corpus.evaluation}
    notes = [note for note in other.selection + other.evaluation if note.label in lab.labels and note.text not in seen]
    states = lab.fit.activations([note.text for note in notes], "the other register")
    return Registers(("the notes", "the other notes"), lab.fit, notes, [states])


def _two_sources(lab: Lab) -> Registers:
    halves = (lab.corpus.selection, lab.corpus.evaluation)
    sources = sorted({note.source.casefold() for half in halves for note in half} - {""})
    if len(sources) < 2:
        raise NotApplicable("Transfer needs a second register: a `source` column with two values, or --other-notes.")
    first = (lab.settings.fit_source or sources[0]).casefold()
    if first not in sources:
        raise InputError(f"No note has the source {first!r}. Choose one of: {', '.join(sources[:20])}.")
    others = [source for source in sources if source != first]
    selection, evaluation = (Counter(n.label for n in half if n.source.casefold() == first) for half in halves)
    labels = tuple(label for label in lab.labels if selection[label] >= 2 and evaluation[label])
    if len(labels) < 2:
        raise NotApplicable(f"Transfer needs two labels with several notes from {first}.")

    def places(half: Sequence[Note], wanted: Sequence[str]) -> list[int]:
        return [n for n, note in enumerate(half) if note.label in labels and note.source.casefold() in wanted]

    fit = lab.fit.restricted(labels, places(halves[0], [first]), places(halves[1], [first]))
    outside = [places(half, others) for half in halves]
    notes = [half[n] for half, chosen in zip(halves, outside, strict=True) for n in chosen]
    states = [lab.fit.selection.subset(outside[0]), lab.fit.evaluation.subset(outside[1])]
    return Registers((first, others[0] if len(others) == 1 else "the other sources"), fit, notes, states)
