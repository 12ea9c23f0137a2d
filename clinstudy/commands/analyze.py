"""Every statistic for a judgments table, with no database."""

import json
import sys
import tomllib
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from analysis.errors import InputError
from analysis.judgments import Judgments, read_judgments, write_judgments
from analysis.plan import Plan
from analysis.results import analyze, resolve_for_table, results_json
from clinstudy.commands.notices import print_notice


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a judgments table: CSV, xlsx or JSONL")
    parser.add_argument("--json", action="store_true", help="print every result as JSON")
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write the report, tables and figures here")
    parser.add_argument("--plan", type=Path, metavar="F", help="the plan of a study spec (TOML) or of a results.json")
    parser.add_argument("--all", action="store_true", help="print the detailed tables too")
    parser.add_argument("--pseudonyms", action="store_true", help="call the raters Rater 1, Rater 2 and so on")


def run(args: Namespace) -> None:
    table = read_judgments(args.file, print_notice)
    if not len(table):
        raise InputError(f"{args.file.name} has a header but no judgments.")
    if args.pseudonyms:
        table = table.with_pseudonyms()
    results: dict[str, Any] = dict(analyze(table, args.plan and read_plan(args.plan, table)))
    if args.out:
        export(args.out, args.file, table, results)
    if args.json:
        print(results_json(results), end="")
    else:
        from analysis.report.terminal import print_document
        from analysis.study_report import study_document

        print_document(study_document(results), folded=args.all)


def export(folder: Path, source: Path, table: Judgments, results: dict[str, Any]) -> None:
    from analysis.bundle.folder import staged
    from analysis.exports import JUDGMENTS, write_exports

    # A judgments.csv that is already there may be someone's only copy, so it is never replaced.
    copy = folder / JUDGMENTS
    if copy.exists() and not copy.samefile(source) and copy.read_bytes() != write_judgments(table):
        raise InputError(f"{copy} holds other judgments. Choose another folder, or remove that file.")
    with staged(folder, results) as stage:
        written = write_exports(stage, None if copy.exists() else table, results)
    print(f"Wrote {len(written)} files. Open {folder / 'report.html'}", file=sys.stderr)


def read_plan(path: Path, table: Judgments) -> Plan:
    try:
        text = path.read_text(encoding="utf-8-sig")
        document = json.loads(text) if text.lstrip().startswith("{") else tomllib.loads(text)
        plan = Plan.model_validate(document.get("plan", document))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path.name}, {'.'.join(map(str, ('plan', *first['loc'])))}: {first['msg']}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid TOML or JSON: {error}") from None
    return resolve_for_table(plan, table, table.questions, table.conditions)
