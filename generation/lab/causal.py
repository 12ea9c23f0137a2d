"""Add a label's direction at the last position, and watch the probability of that label (§4.3, Appendices G, K)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from analysis.number_text import p_statement
from analysis.stats.inference import benjamini_hochberg
from generation.centers import auc
from generation.centers.artifact import Centers
from generation.lab import prompts
from generation.lab.catalog import ALPHA, NotApplicable, Result, Rows
from generation.lab.classification import TASKS
from generation.lab.measures import estimate, label_test, ratio
from generation.lab.sweep import sweep
from generation.lab.workspace import Lab, Sample

CONTROL_SEEDS = 5


class Cell(NamedTuple):
    axis: str  # sae or raw
    layer: int
    strength: float


class Answers(NamedTuple):
    baseline: np.ndarray  # (notes,): the probability of the correct answer
    correct: np.ndarray  # (notes,): whether that answer was the likeliest
    changes: np.ndarray  # (notes, variants): in that probability


def measure(lab: Lab) -> Result:
    centers, settings = lab.centers(), lab.settings
    strengths = sorted({sign * abs(float(strength)) for strength in settings.strengths for sign in (-1, 1)})
    usable = {"sae": [layer for layer in lab.layers if layer in centers.about["sae_layers"]], "raw": lab.layers}
    cells = [Cell(axis, layer, strength) for axis in usable for layer in usable[axis] for strength in strengths]
    candidates = [cell for cell in cells if cell.axis == "sae" and cell.strength > 0]
    if not candidates:
        raise NotApplicable("No dictionary gives finite codes for this model.")
    units = {"sae": auc.unit(centers.directions), "raw": auc.unit(centers.raw_directions)}

    def vectors(of: list[Cell], label: int) -> np.ndarray:
        return np.stack([cell.strength * units[cell.axis][cell.layer, label] for cell in of])

    choosing = lab.sample(lab.corpus.selection, settings.sweep_notes[0])
    on_selection = _answers(
        lab,
        "Sweeping the selection half",
        choosing,
        candidates,
        lambda note: vectors(candidates, choosing.classes[note]),
    ).changes.mean(0)
    chosen = candidates[int(on_selection.argmax())]

    notes = lab.sample(lab.corpus.evaluation, settings.sweep_notes[1])
    classes, controls = notes.classes, _control_directions(lab, centers, chosen.layer)
    names = [name for name, directions in controls.items() for _ in directions]
    stacked = chosen.strength * np.concatenate(list(controls.values()))  # (variants, labels, width)
    answers = _answers(
        lab,
        "Sweeping the evaluation half",
        notes,
        cells + [chosen] * len(names),
        lambda note: np.concatenate([vectors(cells, classes[note]), stacked[:, classes[note]]]),
    )
    grid, controlled = np.split(answers.changes, [len(cells)], axis=1)
    effect = grid[:, cells.index(chosen)]
    by_control = {name: controlled[:, np.array(names) == name].mean(1) for name in controls}

    rows = _sweep_rows(centers, cells, grid, classes, dict(zip(candidates, on_selection.tolist(), strict=True)))
    specific = estimate("label_specific", effect - by_control["random"], classes)
    headline = {
        "layer": chosen.layer,
        "strength": chosen.strength,
        "notes": len(classes),
        "answer_by": settings.answer_by,
        "baseline": float(answers.baseline.mean()),
        "accuracy": float(answers.correct.mean()),
        "chance": 1 / len(lab.labels),
        **estimate("change", effect, classes),
        "q": rows[cells.index(chosen)]["q"],
        "label_specific": specific["label_specific"],
        "p_label_specific": specific["p"],
        "raw_axis_change": float(grid[:, cells.index(chosen._replace(axis="raw"))].mean()),
        "unembedding_cosine": float((controls["unembedding"][0] * units["sae"][chosen.layer]).sum(1).mean()),
    }
    compared = [
        {"direction": name, **estimate("change", changes, classes)}
        | {"p_against_center": None if name == "center" else label_test(effect - changes, classes)}
        for name, changes in ({"center": effect} | by_control).items()
    ]
    found = headline["q"] < ALPHA and specific["p"] < ALPHA and min(headline["change"], specific["label_specific"]) > 0
    finding = (
        f"At layer {chosen.layer} and strength {chosen.strength:+g}, the correct {settings.answer_by}'s probability "
        f"changes by {headline['change']:+.4f} from {headline['baseline']:.3f} "
        f"({p_statement(headline['q'])} after correction), "
        f"and by {specific['label_specific']:+.4f} beyond random directions ({p_statement(specific['p'])}). "
        f"Unsteered accuracy is {headline['accuracy']:.0%}, where chance is {headline['chance']:.0%}."
    )
    return Result(bool(found), finding, headline, {"controls": compared, "sweep": rows})


def _answers(lab: Lab, step: str, notes: Sample, cells: list[Cell], vectors: Callable[[int], np.ndarray]) -> Answers:
    model, answer_by = lab.model, lab.settings.answer_by
    task, layers = TASKS[answer_by](model, lab.labels, model.is_chat), [cell.layer for cell in cells]

    def answer(note: int) -> list[float]:
        label = notes.classes[note]
        prompt = task.prompt(notes.texts[note], prompts.CODER)
        _, baseline, variants = sweep(model, prompt, task.answers, layers, torch.from_numpy(vectors(note)))
        changes = variants[:, label] - baseline[label]
        return [float(baseline[label]), float(baseline.argmax() == label), *changes.tolist()]

    values = np.array(lab.each(step, (notes.texts, cells, lab.layers, answer_by), len(notes.texts), answer))
    return Answers(values[:, 0], values[:, 1], values[:, 2:])


def _control_directions(lab: Lab, centers: Centers, layer: int) -> dict[str, np.ndarray]:
    """By control, the unit vectors that stand in for each label's center: (repeats, labels, width)."""
    fit, model, count, generator = lab.fit, lab.model, len(lab.labels), lab.generator("controls")
    decoded = fit.decoded(layer)
    assert decoded  # the layer was chosen among those with SAE directions
    shuffles = [generator.permutation(fit.selection_classes) for _ in range(CONTROL_SEEDS)]
    shifts = generator.permutation(np.arange(1, count))[:CONTROL_SEEDS]
    head = model.module.get_output_embeddings().weight
    answers = TASKS[lab.settings.answer_by](model, lab.labels, model.is_chat).answers
    rows = head[answers].float() - head.mean(0, dtype=torch.float32)
    controls = {
        "permuted_labels": [auc.mean_differences(decoded.notes, classes, count) for classes in shuffles],
        "wrong_label": [np.roll(centers.directions[layer], shift, axis=0) for shift in shifts],
        "random": list(generator.standard_normal((CONTROL_SEEDS, count, model.width), np.float32)),
        "unembedding": [rows.cpu().numpy()],
    }
    return {name: auc.unit(np.stack(directions)) for name, directions in controls.items()}


def _sweep_rows(
    centers: Centers, cells: list[Cell], grid: np.ndarray, classes: np.ndarray, on_selection: dict[Cell, float]
) -> Rows:
    estimates = [estimate("change", changes, classes) for changes in grid.T]
    corrected = benjamini_hochberg([row["p"] for row in estimates])
    return [
        cell._asdict()
        | {"dose": ratio(cell.strength, centers.contrast_norm(cell.layer)), "selection_change": on_selection.get(cell)}
        | row
        | {"q": float(q)}
        for cell, row, q in zip(cells, estimates, corrected, strict=True)
    ]
