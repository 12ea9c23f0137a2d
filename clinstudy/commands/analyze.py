"""Every statistic for a judgments table, a ratings table or both, with no database."""

import json
import sys
import tomllib
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from analysis.errors import InputError
from analysis.judgments import Judgments, from_rows, read_judgments
from analysis.judgments.table import Coded, natural_order
from analysis.plan import Plan
from analysis.pseudonyms import rater_label
from analysis.questions import Question
from analysis.questions.from_table import Rated, read_ratings
from analysis.ratings import Ratings
from analysis.results import analyze, results_json
from analysis.tables import Reading
from analysis.tables.header import MissingColumns
from clinstudy.commands.notices import print_notice
from clinstudy.commands.reading_options import add_reading_options, reading_of


class Tables(NamedTuple):
    judgments: Judgments
    ratings: Ratings
    asked: list[Question]


def add_arguments(parser: ArgumentParser) -> None:
    about = "a judgments table or a ratings table, or one of each"
    parser.add_argument("files", nargs="+", type=Path, metavar="file", help=about)
    add_reading_options(parser)
    parser.add_argument("--json", action="store_true", help="print every result as JSON")
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write the report, tables and figures here")
    about = "a study spec (TOML) or manifest.json, for its plan and questions; or a results.json, for its plan"
    parser.add_argument("--plan", type=Path, metavar="F", help=about)
    parser.add_argument("--all", action="store_true", help="print the detailed tables too")
    parser.add_argument("--pseudonyms", action="store_true", help="call the raters Rater 1, Rater 2 and so on")


def run(args: Namespace) -> None:
    document = read_document(args.plan) if args.plan else {}
    tables = read_tables(args.files, read_questions(args.plan, document), reading_of(args))
    if args.pseudonyms:
        tables = with_pseudonyms(tables)
    plan = read_plan(args.plan, document) if args.plan else None
    results: dict[str, Any] = dict(analyze(tables.judgments, plan, None, tables.ratings, tables.asked))
    if args.out:
        export(args.out, args.files, tables, results)
    if args.json:
        print(results_json(results), end="")
    else:
        from analysis.report.terminal import print_document
        from analysis.study_report import study_document

        print_document(study_document(results), folded=args.all)


def read_tables(paths: Sequence[Path], asked: Sequence[Question], reading: Reading) -> Tables:
    found = [read_either(path, asked, reading) for path in paths]
    judgments = [each for each in found if isinstance(each, Judgments)]
    rated = [each for each in found if isinstance(each, Rated)]
    if len(judgments) > 1 or len(rated) > 1:
        raise InputError("Give at most one judgments table and one ratings table.")
    tables = Tables(judgments[0] if judgments else from_rows([]), *(rated[0] if rated else (Ratings.of([]), [])))
    if not len(tables.judgments) and not len(tables.ratings):
        raise InputError(f"{paths[0].name} has a header but no {'judgments' if judgments else 'ratings'}.")
    if shared := set(tables.judgments.questions).intersection(tables.ratings.questions):
        raise InputError(f"Both tables have a question {min(shared)!r}. Rename it in one.")
    return tables


def read_either(path: Path, asked: Sequence[Question], reading: Reading) -> Judgments | Rated:
    """Its columns say which table it is. If it is neither, the error is about the one that it comes closer to."""
    try:
        return read_judgments(path, print_notice, reading)
    except MissingColumns as as_judgments:
        try:
            return read_ratings(path, asked, print_notice, reading)
        except MissingColumns as as_ratings:
            raise min(as_judgments, as_ratings, key=lambda error: error.missing) from None


def with_pseudonyms(tables: Tables) -> Tables:
    """Numbered in the order of their names, so that a rater is the same one in both tables."""
    judgments, ratings = tables.judgments.text["rater"], tables.ratings.text["rater"]
    names = natural_order({*judgments.values, *ratings.values})
    labels = {name: rater_label(number) for number, name in enumerate(names, 1)}
    judged, rated = (Coded(codes, [labels[name] for name in own]) for codes, own in (judgments, ratings))
    unnamed = replace(tables.judgments, text=tables.judgments.text | {"rater": judged})
    return Tables(unnamed, tables.ratings.with_text(rater=rated), tables.asked)


def export(folder: Path, sources: Sequence[Path], tables: Tables, results: dict[str, Any]) -> None:
    from analysis.bundle.folder import staged
    from analysis.exports import JUDGMENTS, RATINGS, table_files, write_exports

    # A table that is already there may be someone's only copy, so it is never replaced.
    judgments, ratings = tables.judgments or None, tables.ratings or None
    for name, pieces in table_files(judgments, ratings).items():
        copy = folder / name
        if copy.exists() and not any(map(copy.samefile, sources)) and copy.read_bytes() != b"".join(pieces):
            raise InputError(f"{copy} holds other {copy.stem}. Choose another folder, or remove that file.")
    judgments = None if (folder / JUDGMENTS).exists() else judgments
    ratings = None if (folder / RATINGS).exists() else ratings
    with staged(folder, results) as stage:
        written = write_exports(stage, judgments, results, ratings)
    print(f"Wrote {len(written)} files. Open {folder / 'report.html'}", file=sys.stderr)


def read_document(path: Path) -> dict[str, Any]:
    """A manifest gives the spec that it sealed."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        document = json.loads(text) if text.lstrip().startswith("{") else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid TOML or JSON: {error}") from None
    return document["spec"] if isinstance(document.get("spec"), dict) else document


def read_questions(path: Path, document: dict[str, Any]) -> list[Question]:
    if "questions" not in document:
        return []
    from analysis.spec import parse_spec

    return parse_spec(document, path.name).asked


def read_plan(path: Path, document: dict[str, Any]) -> Plan:
    try:
        return Plan.model_validate(document.get("plan", {} if "questions" in document else document) or {})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path.name}, {'.'.join(map(str, ('plan', *first['loc'])))}: {first['msg']}.") from None
