"""Every statistic for a judgments table, with no database."""

import sys
import tomllib
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pydantic import ValidationError

from analysis.errors import InputError
from analysis.judgments import Judgments, read_judgments
from analysis.plan import Plan, resolve_plan
from analysis.results import analyze, results_json


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a judgments table: CSV, xlsx or JSONL")
    parser.add_argument("--json", action="store_true", help="print every result as JSON")
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write the report, tables and figures here")
    parser.add_argument("--plan", type=Path, metavar="F", help="a TOML file with a [plan] table, such as a study spec")
    parser.add_argument("--all", action="store_true", help="print the detailed tables too")
    parser.add_argument("--pseudonyms", action="store_true", help="call the raters Rater 1, Rater 2 and so on")


def run(args: Namespace) -> None:
    table = read_judgments(args.file)
    if not len(table):
        raise InputError(f"{args.file.name} has a header but no judgments.")
    if args.pseudonyms:
        table = table.with_pseudonyms()
    results = analyze(table, args.plan and read_plan(args.plan, table))
    if args.json:
        sys.stdout.buffer.write(results_json(results).encode())
    else:
        from analysis.report.study import study_document
        from analysis.report.terminal import print_document

        print_document(study_document(results), folded=args.all)
    if args.out:
        from analysis.exports import JUDGMENTS, write_exports

        copy = args.out / JUDGMENTS
        is_the_input = copy.exists() and copy.samefile(args.file)
        written = write_exports(args.out, None if is_the_input else table, results)
        print(f"Wrote {len(written)} files. Open {args.out / 'report.html'}", file=sys.stderr)


def read_plan(path: Path, table: Judgments) -> Plan:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        plan = Plan.model_validate(document.get("plan", document))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path.name}, {'.'.join(map(str, ('plan', *first['loc'])))}: {first['msg']}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid TOML: {error}") from None
    return resolve_plan(plan, table.questions, table.conditions, list(table.gaps), table.primary_predictor)
