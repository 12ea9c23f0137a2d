"""A validation in words and rows, for the page and the command alike."""

from typing import Any

from clinstudy.models.probes import Probe
from generation.probes.rates import RATES

HEADINGS = ("Read by", "AUROC", "95% interval", *(f"Recall at {rate:.0%} false positives" for rate in RATES.values()))
BASELINES = {"length": "Length", "bag_of_words": "Bag of words", "unnormalised": "Unnormalised direction"}
FIELDS = ("id", "name", "model", "kind", "state", "description", "origin", "edited", "revision", "auroc", "validations")


def rows(validation: dict[str, Any]) -> list[list[str]]:
    readers = {"The probe": validation} | {title: validation["baselines"][key] for key, title in BASELINES.items()}
    return [
        [
            title,
            f"{scores['auroc']:.3f}",
            f"{scores['ci_low']:.3f} to {scores['ci_high']:.3f}",
            *("too few examples" if scores[name] is None else f"{scores[name]:.0%}" for name in RATES),
        ]
        for title, scores in readers.items()
    ]


def findings(validation: dict[str, Any]) -> list[str]:
    held = " and ".join(f"{validation[name]} {name}" for name in ("topics", "templates") if validation[name])
    said = [
        f"{validation['pairs']} pairs, read at layer {validation['layer']}, with {held or 'pairs'} held out in turn."
    ]
    if not validation["templates"]:
        said.append("The pairs name no templates. If many share a phrasing, these figures are too high.")
    shuffled = f"p = {validation['p_shuffled']:.3f} against shuffled labels"
    if not validation["beats_chance"]:
        return [*said, f"It does not beat chance (interval from {validation['ci_low']:.3f}, {shuffled})."]
    said.append(f"It beats chance ({shuffled}), and fires above {validation['threshold']:.2f}.")
    for key in ("length", "bag_of_words"):
        if validation["baselines"][key]["lead_low"] <= 0:
            said.append(f"It is not clearly better than the {BASELINES[key].lower()} baseline, which needs no model.")
    return said


def sections(probe: Probe) -> list[dict[str, Any]]:
    """The probe's own kind of text first."""
    return [
        {"kind": kind, "rows": rows(validation), "findings": findings(validation), "passed": validation["beats_chance"]}
        for kind, validation in sorted(probe.validations.items(), key=lambda item: item[0] != probe.kind)
    ]


def as_json(probe: Probe) -> dict[str, Any]:
    return {name: getattr(probe, name) for name in FIELDS}
