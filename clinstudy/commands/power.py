"""The cases and raters that a study needs for an expected effect."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from analysis.errors import InputError
from analysis.number_text import counted
from analysis.plan import TEST_WORDS
from analysis.power import MOST_CASES, Expectation, RatingExpectation, plan_size, ratings
from analysis.report.document import Column, Document, Section, Table
from analysis.report.terminal import print_document
from clinstudy.commands.terminal import progress_bars

TEST_NAMES = TEST_WORDS | {
    "preference": "the case-level test of a preference",
    "strength": "the case-level test of a graded preference",
    "ranking": "the case-level test of each pair in a ranking",
    "scale": "the test of a mean rating",
    "rubric": "the test of a mean rubric score",
    "share": "the test of the share of one answer, such as unsafe",
}
EITHER = ("conditions", "shared", "alpha", "studies")
OF_PAIRS = ("agreement", "ties", "levels")
OF_RATINGS = ("mean", "difference", "threshold", "sd", "points", "criteria")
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
    tests = "; ".join(f"{key} is {words}" for key, words in TEST_NAMES.items())
    add("--test", choices=TEST_NAMES, help=f"the primary test: {tests} (default: p_adjusted, or with --mean, scale)")
    add("--raters", type=int, nargs="+", default=[1, 2, 3, 5], metavar="N", help="raters per case (default: 1 2 3 5)")
    add("--cases", type=int, metavar="N", help="give the power of this many cases, in place of the cases needed")
    add("--power", type=share, default=0.8, help="the power to reach (default: %(default)s)")
    add("--conditions", type=int, help="conditions (default: 3, or 2 for ratings)")
    add("--shared", type=share, default=Expectation.shared, help="correlation between raters (default: %(default)s)")
    add("--alpha", type=share, default=Expectation.alpha, help="two-sided level (default: %(default)s)")
    add("--studies", type=int, default=Expectation.studies, help="simulations per size (default: %(default)s)")
    add("--json", action="store_true", help="print JSON")
    add = parser.add_argument_group("for preferences and rankings").add_argument
    add("--agreement", type=share, help="expected share of decided judgments won, such as 0.6")
    add("--ties", type=share, help=f"share of ties (default: {Expectation.ties})")
    add("--levels", type=int, help=f"levels of a graded preference (default: {Expectation.levels})")
    add = parser.add_argument_group("for scales, rubrics and shares").add_argument
    add("--mean", type=share, help="one condition's expected mean or share")
    add("--difference", type=share, help="how much lower that of the other conditions is")
    add("--threshold", type=share, help="or, for one condition alone, what it is tested against")
    add("--sd", type=share, help="standard deviation of single ratings (default: half the most that is possible)")
    add("--points", type=int, help=f"points of the scale, from 1 (default: {RatingExpectation.points})")
    add("--criteria", type=int, help=f"criteria of a rubric (default: {RatingExpectation.criteria})")


def expectation(args: Namespace) -> Expectation | RatingExpectation:
    test = args.test or (Expectation.test if args.mean is None else "scale")
    own, foreign = (OF_RATINGS, OF_PAIRS) if test in ratings.TESTS else (OF_PAIRS, OF_RATINGS)
    given = {name: value for name, value in vars(args).items() if value is not None}
    if own[0] not in given:
        raise InputError(f"Give --{own[0]} for the test {test}. See clinstudy power --help for the other tests.")
    if stray := [name for name in foreign if name in given]:
        raise InputError(f"--{stray[0]} does not apply to the test {test}.")
    settings = {name: given[name] for name in (*EITHER, *own) if name in given}
    return (RatingExpectation if test in ratings.TESTS else Expectation)(test=test, **settings)


def effect_in_words(expected: Expectation | RatingExpectation) -> str:
    if isinstance(expected, Expectation):
        winner = "The higher-scoring response" if expected.test in TEST_WORDS else "One condition"
        if expected.test == "ranking":
            winner = f"Against each of {expected.conditions - 1} others, one condition"
        levels = f"{expected.levels} levels, " if expected.test == "strength" else ""
        wins = f"{winner} wins {expected.agreement:.1%} of the judgments that are not ties"
        return f"{wins}, with {levels}{expected.ties:.0%} ties and"
    against = "a threshold of" if expected.threshold is not None else f"{counted(expected.conditions - 1, 'other')} at"
    if expected.test == "share":
        return f"One condition has a share of {expected.mean:.1%}, against {against} {expected.against:.1%}, with"
    scale = f"from 1 to {expected.points}" if expected.test == "scale" else f"over {expected.criteria} criteria"
    means = f"One condition has a mean of {expected.mean:g} {scale}, against {against} {expected.against:g}"
    return f"{means}, with a standard deviation of {expected.spread:.2g} and"


def run(args: Namespace) -> None:
    expected = expectation(args)
    with progress_bars() as progress:
        rows = plan_size(expected, args.raters, args.cases, args.power, progress)
    if args.json:
        print(json.dumps({"assumptions": asdict(expected), "target_power": args.power, "sizes": rows}, indent=1))
        return
    short = f"The search stops at {MOST_CASES:,} cases, which do not always reach this power."
    rows = [row | {"note": "" if row.get("reached", True) else short} for row in rows]
    title = f"Power with {args.cases:,} cases" if args.cases else f"Cases needed for {args.power:.0%} power"
    assumptions = (
        f"{effect_in_words(expected)} a correlation of {expected.shared:g} between raters. The study uses "
        f"{TEST_NAMES[expected.test]}, two-sided at the {expected.alpha:g} level. "
        f"Simulations per size: {expected.studies:,}."
    )
    sections = [Section("sizes", "Size", [Table("sizes", title, COLUMNS, rows)])]
    print_document(Document("Power of a blinded study", sections, lead=assumptions, lead_label="Assumptions"))
