"""Each note under six roles: the projection on its own center, and the accuracy (§5, Appendix J)."""

import math
from itertools import product
from typing import Any

import numpy as np

from analysis.chapters import role_sentence
from analysis.number_text import p_statement
from analysis.stats.inference import sign_test
from generation.lab import prompts
from generation.lab.catalog import ALPHA, Result, Rows
from generation.lab.classification import TASKS
from generation.lab.measures import effect_size, estimate, ratio
from generation.lab.sweep import sweep
from generation.lab.workspace import Lab

CONDITIONS = ("no_role", "matched", "counterfactual", "random_specialty", "generalist", "non_clinical")
CONTRASTS = [(name, "no_role") for name in CONDITIONS[1:]] + [("matched", name) for name in CONDITIONS[2:5]]


def measure(lab: Lab) -> Result:
    centers, model, labels = lab.centers(), lab.model, lab.labels
    notes, recorder = lab.sample(lab.corpus.evaluation, lab.settings.priming_notes), lab.projector(centers)
    classes, drawn = notes.classes, lab.others(notes.classes, "roles")
    templates = [True, False] if model.is_chat else [False]
    answer_by = lab.settings.answer_by
    tasks = {template: TASKS[answer_by](model, labels, template) for template in templates}
    trials = list(product(templates, CONDITIONS, range(len(classes))))

    def answer(index: int) -> list[float]:
        template, condition, note = trials[index]
        label = classes[note]
        role = _roles(labels[label], labels[drawn[note]], labels)[condition]
        task = tasks[template]
        states, probabilities, _ = sweep(model, task.prompt(notes.texts[note], role), task.answers)
        projections = recorder.read(states[:, None]).projections[0, :, label]
        return [float(probabilities.argmax() == label), float(probabilities[label]), *projections.tolist()]

    answers = lab.each("Answering under six roles", (notes.texts, lab.layers, answer_by), len(trials), answer)
    values = np.array(answers).reshape(len(templates), len(CONDITIONS), len(classes), -1)
    conditions: Rows = []
    contrasts: Rows = []
    depth: Rows = []
    for template, by_condition in zip(templates, values, strict=True):
        correct, probability = (dict(zip(CONDITIONS, by_condition[..., n], strict=True)) for n in (0, 1))
        by_layer = dict(zip(CONDITIONS, by_condition[..., 2:], strict=True))
        projection = {name: layers[:, centers.steering_layer] for name, layers in by_layer.items()}
        conditions += [
            {"template": template, "condition": name, "projection": float(projection[name].mean())}
            | {"accuracy": float(correct[name].mean()), "probability": float(probability[name].mean())}
            for name in CONDITIONS
        ]
        contrasts += [
            {"template": template, "condition": first, "against": second}
            | _contrast(projection[first] - projection[second], correct[first] - correct[second], classes)
            for first, second in CONTRASTS
        ]
        depth += [
            {"template": template, "layer": layer, "shift": float(shifts.mean()), "t": _paired_t(shifts)}
            for layer, shifts in enumerate((by_layer["matched"] - by_layer["counterfactual"]).T)
        ]
    tables = {"conditions": conditions, "contrasts": contrasts, "depth": depth}
    return _result(centers.steering_layer, len(classes), answer_by, tables)


def _roles(label: str, drawn: str, labels: tuple[str, ...]) -> dict[str, str]:
    specialties = (prompts.specialty(label), prompts.opposed_specialty(label, labels), prompts.specialty(drawn))
    sentences = ("", *map(role_sentence, specialties), prompts.GENERALIST, prompts.NON_CLINICAL_ROLE)
    return dict(zip(CONDITIONS, sentences, strict=True))


def _paired_t(shifts: np.ndarray) -> float | None:
    size = effect_size(shifts)
    return None if size is None else size * math.sqrt(len(shifts))


def _contrast(shifts: np.ndarray, gains: np.ndarray, classes: np.ndarray) -> dict[str, Any]:
    return estimate("shift", shifts, classes) | {
        "t": _paired_t(shifts),
        "accuracy_gain": float(gains.mean()),
        "p_accuracy": sign_test(int((gains > 0).sum()), int(np.count_nonzero(gains))),
    }


def _result(layer: int, notes: int, answer_by: str, tables: dict[str, Rows]) -> Result:
    """The verdict is for the model as it is used: with its chat template, if it has one."""
    matched = [row for row in tables["contrasts"] if row["condition"] == "matched"]
    main, *bare = (row for row in matched if row["against"] == "counterfactual")
    gain = next(row for row in matched if row["against"] == "no_role")
    headline = {
        "layer": layer,
        "notes": notes,
        "answer_by": answer_by,
        **{key: main[key] for key in ("shift", "t", "p")},
        **{key: gain[key] for key in ("accuracy_gain", "p_accuracy")},
        "ratio_without_template": ratio(bare[0]["shift"], main["shift"]) if bare else None,
    }
    finding = (
        f"At layer {layer}, the matched specialty shifts the projection by {main['shift']:+.3g} against the "
        f"counterfactual one ({p_statement(main['p'])}). Against no role, accuracy by {answer_by} changes by "
        f"{100 * gain['accuracy_gain']:+.1f} points ({p_statement(gain['p_accuracy'])})."
    )
    return Result(main["p"] < ALPHA and main["shift"] > 0, finding, headline, tables)
