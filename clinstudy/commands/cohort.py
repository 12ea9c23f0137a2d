"""`clinstudy cohort`: the cases that a chapter keeps and drops."""

import argparse
import json
from collections import Counter
from contextlib import nullcontext

from analysis.chapters import KEYS, get_chapter
from clinstudy.commands.notices import print_notice
from clinstudy.commands.terminal import progress_bars
from clinstudy.studies.cohort import KINDS, Cohort, build_cohort
from clinstudy.studies.downloads import OFFICIAL
from clinstudy.studies.healthbench import PAPER_STRATA, STRATA, Candidate, read_cases


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="F",
        help="a HealthBench file, a table with the columns case and prompt, "
        f"or an official file to download: {', '.join(OFFICIAL)}",
    )
    parser.add_argument("--chapter", required=True, metavar="NAME", help=f"one of {', '.join(KEYS)}; or all")
    parser.add_argument("--paper", action="store_true", help="take only consensus, hard and professional cases")
    about = "screen your own cases as HealthBench's are screened; naming a chapter, or --paper, asks for this too"
    parser.add_argument("--screen-own", action="store_true", help=about)
    parser.add_argument("--limit", type=int, metavar="N", help="keep at most N cases")
    parser.add_argument("--verbose", action="store_true", help="list every dropped case, those on other topics too")
    parser.add_argument("--json", action="store_true", help="print every case and reason as JSON")


def run(args: argparse.Namespace) -> None:
    chapter = None if args.chapter.strip().lower() == "all" else get_chapter(args.chapter).key
    with progress_bars() if OFFICIAL.keys() & args.files else nullcontext() as progress:
        candidates = read_cases(args.files, progress, print_notice)
    strata = PAPER_STRATA if args.paper else STRATA
    screen_own = args.screen_own or args.paper or chapter is not None
    cohort = build_cohort(candidates, chapter, strata=strata, limit=args.limit, screen_own=screen_own)
    if args.json:
        print(json.dumps({"chapter": chapter, **_as_json(cohort)}, indent=2))
    else:
        _print(cohort, args.verbose)


def _as_json(cohort: Cohort) -> dict[str, list[dict[str, str]]]:
    return {
        "kept": [{"case": case.key, "stratum": case.stratum} for case in cohort.kept],
        "dropped": [
            {"case": drop.candidate.key, "stratum": drop.candidate.stratum, "kind": drop.kind, "reason": drop.reason}
            for drop in cohort.dropped
        ],
    }


def _print(cohort: Cohort, verbose: bool) -> None:
    print("Kept")
    for case in cohort.kept:
        print(f"  {_line(case.key)}  {case.stratum:<12}  {_opening(case)}")
    counts = Counter(drop.kind for drop in cohort.dropped)
    for kind in filter(counts.get, KINDS):
        print(f"\nDropped: {KINDS[kind].lower()} ({counts[kind]:,})")
        drops = [drop for drop in cohort.dropped if drop.kind == kind]
        shown = drops if verbose or kind not in ("topic", "language") else drops[:5]
        for drop in shown:
            print(f"  {_line(drop.candidate.key)}  {_line(drop.reason)}")
        if len(drops) > len(shown):
            print(f"  and {len(drops) - len(shown):,} more, which --verbose lists")
    print(f"\nKept {len(cohort.kept):,} of {len(cohort.kept) + len(cohort.dropped):,} cases.")


def _opening(case: Candidate) -> str:
    text = _line(next(message["content"] for message in case.messages if message["role"] == "user"))
    return text if len(text) <= 60 else text[:57] + "..."


def _line(text: str) -> str:
    """One line, with no escape sequence for the terminal to act on."""
    return "".join(filter(str.isprintable, " ".join(text.split())))
