"""`clinstudy centers`: fit concept centers, and show what a fit found."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

from clinstudy.commands.notices import print_notice
from clinstudy.commands.terminal import progress_bars
from generation.centers import Centers, FitSettings
from generation.centers.corpus import check_columns
from generation.centers.settings import POOLINGS

READERS = {
    "best_feature": "Best feature",
    "sae_direction": "SAE direction",
    "raw_direction": "Raw direction",
    "probe": "Probe",
}


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    fit = actions.add_parser("fit", help="fit centers, or resume an interrupted fit")
    fit.add_argument("notes", type=Path, help="a table with `text` and a `label`, `chapter` or `icd_code`")
    fit.add_argument("--model", required=True, metavar="ID", help="a Hugging Face id or a folder")
    fit.add_argument("--out", required=True, type=Path, metavar="DIR", help="replaces other centers in this folder")
    add_fit_options(fit)
    fit.add_argument("--steering-layer", type=int, metavar="N", help="default: two thirds of the depth")
    show = actions.add_parser("show", help="print the scores of fitted centers")
    show.add_argument("out", type=Path, metavar="DIR")
    for action in (fit, show):
        action.add_argument("--json", action="store_true", help="print JSON")


def add_fit_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--diagnoses", type=Path, metavar="F", help="MIMIC-IV's diagnoses_icd table, joined on hadm_id")
    add("--per-label", type=int, metavar="N", help="the most notes of one label (default: 1000)")
    add("--max-tokens", type=int, metavar="N", help="tokens read of a note (default: 128 on a CPU, 2048 on a GPU)")
    add("--dictionary", metavar="NAME", help="a SAELens folder, RELEASE:ID with an optional {layer}, or `train`")
    add("--pooling", choices=POOLINGS, help="average each token's codes (default), or encode the averaged states")
    add("--width", type=int, metavar="N", help="features of a trained dictionary (default: by corpus size)")
    add("--k", type=int, metavar="N", help="features that fire at a token in a trained dictionary")
    add("--seed", type=int, metavar="N", help="of the split and the training (default: 0)")
    add("--cache-gb", type=float, metavar="GB", help="disk for the token states of half of the notes (default: 4)")
    add("--keep-cache", action="store_true", help="keep the activations, which are as sensitive as the notes")


def given_settings(args: Namespace, settings: Any) -> dict[str, Any]:
    """The options that were given and are named after a field of the dataclass `settings`."""
    values = {field.name: getattr(args, field.name, None) for field in fields(settings)}
    return {
        name: tuple(value) if isinstance(value, list) else value for name, value in values.items() if value is not None
    }


def run(args: Namespace) -> None:
    if args.action == "fit":
        settings = FitSettings(**given_settings(args, FitSettings))
        check_columns(args.notes, print_notice)
        from generation.centers import fit_centers

        with progress_bars() as progress:
            centers = fit_centers(args.notes, args.model, args.out, settings=settings, progress=progress)
    else:
        centers = Centers.load(args.out)
    print(json.dumps(centers.about | {"hashes": centers.hashes}, indent=2) if args.json else summary(centers))


def summary(centers: Centers) -> str:
    about, corpus = centers.about, centers.about["corpus"]
    notes = {label: corpus["selection"][label] + corpus["evaluation"][label] for label in centers.labels}
    rows = [(label, notes[label], about["label_scores"][label]) for label in centers.labels]
    rows.append(("Macro AUC", sum(notes.values()), centers.scores))
    width = max(len(name) for name, _, _ in rows)
    lines = [
        f"Concept centers for {centers.model_id}, in {centers.folder}",
        f"Peak layer {centers.peak_layer}, steering layer {centers.steering_layer}. Held-out AUC at the peak layer:",
        "",
        f"{'':{width}}  Notes" + "".join(f"{READERS[reader]:>15}" for reader in centers.scores),
        *(f"{name:{width}}{n:7}" + "".join(f"{value:15.3f}" for value in aucs.values()) for name, n, aucs in rows),
        "",
    ]
    if corpus["left_out"]:
        few = ", ".join(f"{label} ({count})" for label, count in corpus["left_out"].items())
        lines.append(f"Left out for too few notes: {few}.")
    lines += [f"Rows skipped, {reason}: {count}." for reason, count in corpus["skipped"].items()]
    if corpus["shortened"]:
        limit = about["settings"]["max_tokens"]
        lines.append(f"Notes read only up to token {limit} (--max-tokens): {corpus['shortened']}.")
    if about["non_finite_layers"]:
        lines.append(f"Layers with raw directions because their codes are not finite: {about['non_finite_layers']}.")
    return "\n".join(lines).rstrip()
