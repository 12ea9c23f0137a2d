"""Sample several diagnoses, keep the most dominant, and abstain when it does not stand out (proposed in §7)."""

from typing import Any, NamedTuple

import numpy as np

from analysis.number_text import p_statement
from analysis.scores import DOMINANCE, LOGPROB, trace_scores
from analysis.selection import select_best
from generation.engine import Request, Response
from generation.lab import prompts
from generation.lab.catalog import ALPHA, Result, Rows
from generation.lab.measures import estimate
from generation.lab.workspace import Lab, Sample

ABSTAINED_SHARES = (0.0, 0.25, 0.5, 0.75)


class Candidates(NamedTuple):
    correct: np.ndarray  # (notes, k)
    scores: dict[str, list[list[float | None]]]  # by predictor, (notes, k)


def measure(lab: Lab) -> Result:
    count = lab.settings.candidates
    choosing = lab.sample(lab.corpus.selection, lab.settings.diagnosis_notes[0])
    gaps = [select_best(scores).gap or 0 for scores in _sample(lab, "Choosing gaps", choosing).scores[DOMINANCE]]
    notes = lab.sample(lab.corpus.evaluation, lab.settings.diagnosis_notes[1])
    correct, scores = _sample(lab, "Sampling diagnoses", notes)

    by_k: Rows = [
        {"rule": rule, "k": k} | _kept(correct[:, :k], [row[:k] for row in scores[rule]], notes.classes, 0)
        for rule in (DOMINANCE, LOGPROB)
        for k in range(2, count + 1)
    ]
    thresholds = [float(np.quantile(gaps, share)) if share else 0.0 for share in ABSTAINED_SHARES]
    abstention = [{"min_gap": gap} | _kept(correct, scores[DOMINANCE], notes.classes, gap) for gap in thresholds]
    main = abstention[0]
    headline = {"k": count, "notes": len(correct), **main, "any_correct": float(correct.any(1).mean())}
    finding = (
        f"The most dominant of {count} diagnoses is correct for {main['correct'] or 0:.0%} of notes, and one picked at "
        f"random for {main['random_pick'] or 0:.0%} ({p_statement(main['p'])})."
    )
    return Result(main["p"] < ALPHA and main["gain"] > 0, finding, headline, {"by_k": by_k, "abstention": abstention})


def _sample(lab: Lab, step: str, notes: Sample) -> Candidates:
    count, limit, recorder = lab.settings.candidates, lab.settings.diagnosis_tokens, lab.projector(lab.centers())
    asked = [prompts.diagnosis(lab.model, text) for text in notes.texts]
    requests = [
        Request(None, prompt, f"{lab.settings.fit.seed}-{note}-{draw}", max_tokens=limit, recorder=recorder)
        for note, prompt in enumerate(asked)
        for draw in range(count)
    ]

    def keep(response: Response) -> dict[str, Any]:
        label = lab.labels[notes.classes[response.key // count]]
        return trace_scores(response.trace, label, {}) | {
            "correct": prompts.named_label(response.text, lab.labels) == label
        }

    kept = lab.generate(step, (asked, count, limit, lab.layers), requests, keep)
    by_note = [kept[start : start + count] for start in range(0, len(kept), count)]
    return Candidates(
        np.array([[one["correct"] for one in note] for note in by_note], dtype=float),
        {rule: [[one.get(rule) for one in note] for note in by_note] for rule in (DOMINANCE, LOGPROB)},
    )


def _kept(correct: np.ndarray, scores: list[list[float | None]], classes: np.ndarray, min_gap: float) -> dict[str, Any]:
    """The rule against a random pick, on the notes where it does not abstain."""
    choices = [select_best(row, min_gap) for row in scores]
    answered = [note for note, choice in enumerate(choices) if not choice.abstained]
    if not answered:
        return {"answered": 0.0} | dict.fromkeys(("correct", "random_pick", "gain", "ci_low", "ci_high")) | {"p": 1.0}
    picked, average = np.array([correct[note, choices[note].best] for note in answered]), correct[answered].mean(1)
    return {
        "answered": len(answered) / len(choices),
        "correct": float(picked.mean()),
        "random_pick": float(average.mean()),
        **estimate("gain", picked - average, classes[answered]),
    }
