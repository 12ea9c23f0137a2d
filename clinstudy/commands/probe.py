"""`clinstudy probe`: build a behaviour probe, and list those there are."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from django.db import transaction

from analysis.errors import InputError
from clinstudy.commands.notices import print_notice
from clinstudy.commands.terminal import progress_bars
from clinstudy.models.probes import Probe
from clinstudy.probes import drafts, registry, report
from clinstudy.probes.built_in import BUILT_IN
from clinstudy.responses import probe_lookup
from generation.probes.pairs import KINDS, RESPONSE
from generation.probes.writing import DEFAULT_COUNT


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    build = actions.add_parser("build", help="fit and validate a probe, and register it if it beats chance")
    build.add_argument("name", metavar="NAME", help=f"these need no description or pairs: {', '.join(BUILT_IN)}")
    build.add_argument("--model", metavar="ID", required=True, help="a Hugging Face id or a folder")
    source = build.add_mutually_exclusive_group()
    source.add_argument("--describe", metavar="TEXT", help="the behaviour, for a model to write pairs from")
    source.add_argument(
        "--pairs", metavar="F", help="a table: positive, negative, and optionally prompt, topic and template"
    )
    build.add_argument("--scores", choices=KINDS, help=f"the kind of text that it will score (default: {RESPONSE})")
    build.add_argument(
        "--writer", choices=(drafts.LOCAL, drafts.ENDPOINT), default=drafts.LOCAL, help="which model writes the pairs"
    )
    build.add_argument("--count", metavar="N", type=int, default=DEFAULT_COUNT, help="pairs to ask that model for")
    build.add_argument("--draft", action="store_true", help="do not register it, so that its pairs can be edited")
    listing = actions.add_parser("list", help="list the probes")
    for action in (build, listing):
        action.add_argument("--json", action="store_true", help="print JSON")


def run(args: Namespace) -> None:
    if args.action == "build":
        probe = _build(args)
        print(json.dumps(report.as_json(probe), indent=1) if args.json else _described(probe))
    elif args.json:
        print(json.dumps([report.as_json(probe) for probe in probe_lookup.all_probes()], indent=1))
    else:
        rows = [
            [p.name, p.state, p.kind, f"{p.auroc:.3f}" if p.validation else "", p.model]
            for p in probe_lookup.all_probes()
        ]
        print(_aligned([["Name", "State", "Scores", "AUROC", "Model"], *rows]) if rows else "There are no probes yet.")


def _new(args: Namespace) -> Probe:
    # A worker starts in another directory, so it needs a folder's whole path.
    folder = Path(args.model).expanduser()
    model = str(folder.resolve()) if folder.is_dir() else args.model
    if args.describe is not None:
        drafts.check_writing(args.writer, args.count)
        return drafts.described(args.name, model, args.describe, args.scores or RESPONSE)
    if args.pairs is not None:
        return drafts.from_table(args.name, model, args.pairs, args.scores or RESPONSE, print_notice)
    probe = drafts.from_built_in(args.name, model)
    if args.scores not in (None, probe.kind):
        raise InputError(f"The built-in {probe.name} scores {probe.kind}s. Leave out --scores.")
    return probe


def _build(args: Namespace) -> Probe:
    probe = _new(args)
    same_name = Probe.objects.filter(name=probe.name, model=probe.model)
    # An earlier try at the command line gives way, unless someone has since edited its pairs.
    earlier_try = same_name.filter(state=Probe.State.DRAFT, owner=None, edited=False)
    if same_name.exists() and not earlier_try.exists():
        raise drafts.name_taken(probe)

    from clinstudy.probes import jobs

    with progress_bars() as progress:
        if not probe.pairs:
            vars(probe).update(jobs.written(probe, args.writer, args.count, progress))
        vars(probe).update(jobs.validated(probe, progress))
    with transaction.atomic():
        earlier_try.delete()
        drafts.add(probe)
    if probe_lookup.scores_kind(probe, probe.kind) and not args.draft:
        registry.register(probe)
    return probe


def _described(probe: Probe) -> str:
    parts = [f"{probe.name}, for {probe.model}. Pairs: {probe.origin}."]
    for section in report.sections(probe):
        table = _aligned([list(report.HEADINGS), *section["rows"]])
        parts.append("\n".join([f"On {section['kind']}s", table, *section["findings"]]))
    live = probe.state == Probe.State.LIVE
    return "\n\n".join(
        [*parts, "It is live." if live else "It is a draft. Edit its pairs in the console, under Probes."]
    )


def _aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
