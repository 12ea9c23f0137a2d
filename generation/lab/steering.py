"""Hold a direction on while the model writes a diagnosis, and score the text (§6, Appendix L)."""

from typing import Any

import numpy as np
from scipy.stats import binom

from analysis.number_text import p_statement
from analysis.stats.inference import sign_test
from generation.engine import Recorder, Request, Response, Steering
from generation.files import value_hash
from generation.lab import prompts
from generation.lab.catalog import ALPHA, Result
from generation.lab.measures import estimate
from generation.lab.workspace import Lab, Sample


def measure(lab: Lab) -> Result:
    centers, labels, doses = lab.centers(), lab.labels, sorted(lab.settings.doses)
    layer = centers.steering_layer

    choosing = lab.sample(lab.corpus.selection, lab.settings.diagnosis_notes[0])
    arms = [[centers.steering(labels[label], dose) for dose in doses] for label in choosing.classes]
    on_selection = _diagnose(lab, "Choosing a dose", (layer, doses), choosing, arms)["correct"].mean(0)
    dose = doses[int(on_selection.argmax())]  # the smallest of equally good ones

    notes = lab.sample(lab.corpus.evaluation, lab.settings.diagnosis_notes[1])
    noise = lab.generator("steering").standard_normal((len(notes.texts), lab.model.width))
    directions: dict[str, list[Steering | None]] = {
        "none": [None] * len(notes.texts),
        "true": [centers.steering(labels[label], dose) for label in notes.classes],
        "random": [centers.steering_along(direction, dose) for direction in noise],
        "wrong": [centers.steering(labels[label], dose) for label in lab.others(notes.classes, "wrong")],
    }
    scored = _diagnose(lab, "Steering diagnoses", (layer, dose), notes, list(zip(*directions.values(), strict=True)))
    rows = {name: _arm(name, scored, arm, notes.classes) for arm, name in enumerate(directions)}
    true, random, wrong = rows["true"], rows["random"], rows["wrong"]
    headline = {
        "layer": layer,
        "dose": dose,
        "notes": len(notes.texts),
        "baseline": rows["none"]["correct"],
        **{key: true[key] for key in ("change", "p", "p_sign", "discordant", "texts_changed")},
        "p_one_sided": float(binom.sf(true["gained"] - 1, true["discordant"], 0.5)),
        "ordered": true["correct"] > random["correct"] > wrong["correct"],
    }
    finding = (
        f"At a dose of {dose:g} at layer {layer}, correct diagnoses go from {headline['baseline']:.0%} to "
        f"{true['correct']:.0%} ({p_statement(true['p'])}; {true['discordant']} of {len(notes.texts)} discordant). "
        f"Random directions give {random['correct']:.0%}, and wrong ones {wrong['correct']:.0%}."
    )
    if not true["texts_changed"]:
        finding += " No text changed at all, so the dose was too small to tell."
    found = true["p"] < ALPHA and true["correct"] > max(row["correct"] for row in (rows["none"], random, wrong))
    by_dose = [{"dose": dose, "correct": float(share)} for dose, share in zip(doses, on_selection, strict=True)]
    return Result(found, finding, headline, {"directions": list(rows.values()), "doses": by_dose})


def _diagnose(lab: Lab, step: str, key: Any, notes: Sample, arms: list) -> dict[str, np.ndarray]:
    """Greedy diagnoses under each of a note's steerings. Each array is (notes, steerings)."""
    asked, limit = [prompts.diagnosis(lab.model, text) for text in notes.texts], lab.settings.diagnosis_tokens
    requests = [
        Request(None, prompt, max_tokens=limit, temperature=0, steering=steering, recorder=Recorder())
        for prompt, steerings in zip(asked, arms, strict=True)
        for steering in steerings
    ]

    def keep(response: Response) -> list[str]:
        return [prompts.named_label(response.text, lab.labels) or "", value_hash(response.text)[:16]]

    kept = np.array(lab.generate(step, (key, asked, limit), requests, keep)).reshape(len(asked), -1, 2)
    named, texts = kept[..., 0], kept[..., 1]
    return {"named": named, "texts": texts, "correct": named == np.array(lab.labels)[notes.classes, None]}


def _arm(name: str, scored: dict[str, np.ndarray], arm: int, classes: np.ndarray) -> dict[str, Any]:
    """One direction against arm 0, which has none."""
    changes = scored["correct"][:, arm].astype(float) - scored["correct"][:, 0]
    gained, lost = int((changes > 0).sum()), int((changes < 0).sum())
    return {
        "direction": name,
        "correct": float(scored["correct"][:, arm].mean()),
        "unscored": float((scored["named"][:, arm] == "").mean()),
        **estimate("change", changes, classes),
        "gained": gained,
        "lost": lost,
        "discordant": gained + lost,
        "texts_changed": int((scored["texts"][:, arm] != scored["texts"][:, 0]).sum()),
        "p_sign": sign_test(gained, gained + lost),
    }
