"""A note's own center against the others, at each token of a long generation (§4.4, Appendix I)."""

from typing import Any

import numpy as np

from analysis.number_text import p_statement
from analysis.scores import dominance_by_token
from generation.engine import Request, Response
from generation.lab import prompts
from generation.lab.catalog import ALPHA, NotApplicable, Result, Rows
from generation.lab.measures import effect_size, own, own_label_test
from generation.lab.workspace import Lab

FEWEST_PASSES = 4  # for a stretch of tokens to be tested


def measure(lab: Lab) -> Result:
    centers, model, limit = lab.centers(), lab.model, lab.settings.persistence_tokens
    notes, recorder = lab.sample(lab.corpus.evaluation, lab.settings.persistence_notes), lab.projector(centers)
    starts = [0, *(2**power for power in range(2, limit.bit_length()) if 2**power < limit)]
    stretches = list(zip(starts, [*starts[1:], limit], strict=True))

    def by_stretch(response: Response) -> list[list[float]]:
        """Every label's mean dominance, in each stretch that the response reached."""
        dominance = np.stack([dominance_by_token(response.trace, label) for label in lab.labels], axis=1)
        return [dominance[start:stop].mean(0).tolist() for start, stop in stretches if start < len(dominance)]

    modes = {"assessment": [prompts.assessment(model, text) for text in notes.texts]} if model.is_chat else {}
    modes["continuation"] = [model.encode_text(text) for text in notes.texts]
    rows: Rows = []
    for mode, asked in modes.items():
        requests = [
            Request(None, prompt, f"{lab.settings.fit.seed}-{note}", max_tokens=limit, recorder=recorder)
            for note, prompt in enumerate(asked)
        ]
        passes = lab.generate(f"Writing: {mode}", (asked, limit, lab.layers), requests, by_stretch)
        for place, (start, stop) in enumerate(stretches):
            reached = [note for note, means in enumerate(passes) if place < len(means)]
            if len(reached) >= min(FEWEST_PASSES, len(passes)):
                dominance = np.array([passes[note][place] for note in reached])
                span = {"mode": mode, "first_token": start + 1, "last_token": stop}
                rows.append(span | _summary(dominance, notes.classes[reached]))
    if not rows:
        raise NotApplicable(f"{model.id} ended nearly every response at once, so there is nothing to follow.")
    main = [row for row in rows if row["mode"] == rows[0]["mode"]]
    # The verdict rests on the last stretch that half of the responses reach, because later ones have few.
    last = [main[0], *(row for row in main if 2 * row["passes"] >= main[0]["passes"])][-1]
    positive = sum(row["excess"] > 0 for row in main)
    finding = (
        f"The note's own center leads in {positive} of {len(main)} stretches of the {last['mode']}. From token "
        f"{last['first_token']} to {last['last_token']}, its effect size is {last['effect_size'] or 0:.2f} "
        f"({p_statement(last['p'])})."
    )
    found = last["p"] < ALPHA and all(row["excess"] > 0 for row in main[: main.index(last) + 1])
    return Result(found, finding, {"layer": centers.peak_layer, **last}, {"stretches": rows})


def _summary(dominance: np.ndarray, classes: np.ndarray) -> dict[str, Any]:
    # Some directions score high in any text, which biases the mean once responses end and labels become uneven.
    excess = own(dominance - dominance.mean(0), classes)
    return {
        "passes": len(classes),
        "dominance": float(own(dominance, classes).mean()),
        "excess": float(excess.mean()),
        "effect_size": effect_size(own(dominance, classes)),
        "p": own_label_test(dominance, classes),
    }
