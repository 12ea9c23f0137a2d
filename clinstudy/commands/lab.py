"""`clinstudy lab`: test whether a model's concept centers are real."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from clinstudy.commands.centers import add_fit_options, given_settings
from clinstudy.commands.notices import print_notice
from clinstudy.commands.terminal import progress_bars
from generation.centers.corpus import check_columns
from generation.lab.catalog import ANSWER_BY, EXPERIMENTS, QUICK, VERDICTS, LabSettings


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="+", choices=["all", *EXPERIMENTS], metavar="NAME", help=f"all, {', '.join(EXPERIMENTS)}")
    add("--model", required=True, metavar="ID", help="a Hugging Face id or a folder")
    add("--notes", required=True, type=Path, metavar="F", help="labelled notes, as for `centers fit`")
    add("--out", required=True, type=Path, metavar="DIR", help="the same command resumes from this folder")
    add("--quick", action="store_true", help="few notes and short texts, for a CPU")
    add("--json", action="store_true", help="print JSON")
    add("--shuffle-labels", action="store_true", help="a negative control, which should find nothing")
    add("--answer-by", choices=ANSWER_BY, help="causal, priming: how the model names a label (default: letter)")
    add("--layers", type=int, metavar="N", help="study N evenly spaced layers (default: all)")
    add("--strengths", type=float, nargs="+", metavar="X", help="causal: lengths of the added vector")
    add("--doses", type=float, nargs="+", metavar="X", help="steering: relative doses to choose from")
    add("--combine", type=Path, nargs="+", metavar="DIR", help="steering: other models' labs, for Fisher's method")
    add("--fit-source", metavar="NAME", help="transfer: the `source` to fit on (default: the first by name)")
    add("--other-notes", type=Path, metavar="F", help="transfer: labelled notes in another register")
    add("--candidates", type=int, metavar="K", help="select: responses to choose from")
    add_fit_options(parser)


def run(args: Namespace) -> None:
    preset = QUICK if args.quick else LabSettings()
    fit = replace(preset.fit, **given_settings(args, preset.fit))
    settings = replace(preset, fit=fit, **given_settings(args, preset))
    check_columns(args.notes, print_notice)
    from generation.lab import run_lab

    with progress_bars() as progress:
        results = run_lab(args.names, args.model, args.notes, args.out, settings=settings, progress=progress)
    if args.json:
        summaries = {name: {"found": r.found, "finding": r.finding, **r.headline} for name, r in results.items()}
        print(json.dumps(summaries, indent=2))
        return
    for name, result in results.items():
        print(f"{name}: {VERDICTS[result.found]}. {result.finding}")
    print(f"\nReport: {args.out / 'report.html'}")
