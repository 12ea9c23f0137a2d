"""The cases and raters that a study needs for an expected agreement."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from analysis.plan import TEST_WORDS
from analysis.power import MOST_CASES, TESTS, Expectation, plan_size
from analysis.report.document import Column, Document, Section, Table
from analysis.report.terminal import print_document
from clinstudy.commands.terminal import progress_bars

TEST_NAMES = TEST_WORDS | {"preference": "the case-level test of a preference"}
COLUMNS = [
    Column("raters", "Raters", "whole"),
    Column("cases", "Cases", "whole"),
    Column("judgments_per_rater", "Judgments per rater", "whole"),
    Column("power", "Power", "percent", "ci"),
]


def share(text: str) -> float:
    """0.65 or 65%."""
    return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--agreement", type=share, required=True, help="expected share of decided judgments won, such as 0.6")
    add("--raters", type=int, nargs="+", default=[1, 2, 3, 5], metavar="N", help="raters per case (default: 1 2 3 5)")
    add("--cases", type=int, metavar="N", help="give the power of this many cases, in place of the cases needed")
    add("--power", type=share, default=0.8, help="the power to reach (default: %(default)s)")
    tests = "; ".join(f"{key} is {words}" for key, words in TEST_NAMES.items())
    add("--test", choices=TESTS, default=Expectation.test, help=f"the primary test: {tests} (default: %(default)s)")
    add("--conditions", type=int, default=Expectation.conditions, help="conditions (default: %(default)s)")
    add("--ties", type=share, default=Expectation.ties, help="share of ties (default: %(default)s)")
    add("--shared", type=share, default=Expectation.shared, help="correlation between raters (default: %(default)s)")
    add("--alpha", type=share, default=Expectation.alpha, help="two-sided level (default: %(default)s)")
    add("--studies", type=int, default=Expectation.studies, help="simulations per size (default: %(default)s)")
    add("--json", action="store_true", help="print JSON")


def run(args: Namespace) -> None:
    expected = Expectation(args.agreement, args.test, args.conditions, args.ties, args.shared, args.alpha, args.studies)
    with progress_bars() as progress:
        rows = plan_size(expected, args.raters, args.cases, args.power, progress)
    if args.json:
        print(json.dumps({"assumptions": asdict(expected), "target_power": args.power, "sizes": rows}, indent=1))
        return
    short = f"The search stops at {MOST_CASES:,} cases, which do not always reach this power."
    rows = [row | {"note": "" if row.get("reached", True) else short} for row in rows]
    title = f"Power with {args.cases:,} cases" if args.cases else f"Cases needed for {args.power:.0%} power"
    winner = "One condition" if expected.test == "preference" else "The higher-scoring response"
    assumptions = (
        f"{winner} wins {expected.agreement:.1%} of the judgments that are not ties, with {expected.ties:.0%} ties and "
        f"a correlation of {expected.shared:g} between raters. The study uses {TEST_NAMES[expected.test]}, two-sided "
        f"at the {expected.alpha:g} level. Simulations per size: {expected.studies:,}."
    )
    sections = [Section("sizes", "Size", [Table("sizes", title, COLUMNS, rows)])]
    print_document(Document("Power of a blinded study", sections, lead=assumptions, lead_label="Assumptions"))
