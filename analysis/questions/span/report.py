"""The tables and figures of marked errors and omissions."""

from analysis.questions.results import Heading, Report, Rows
from analysis.report.document import Column, Figure, Table
from analysis.report.rating_plots import Point, point_figures

ABOUT = [Column("question", "Question"), Column("mark", "Mark")]
CONDITION, MARKED = Column("condition", "Condition"), Column("passages", "Marked", "whole")
PER_RESPONSE = Column("mean", "Per response", "decimal", "ci")
TABLES = [
    Table(
        "spans",
        "Errors and omissions per response",
        [
            *ABOUT,
            CONDITION,
            Column("n", "Checks", "whole"),
            MARKED,
            PER_RESPONSE,
            Column("share", "With a major one", "percent", "share"),
            Column("unchecked", "Unfinished", "whole"),
            Column("cases", "Cases", "whole", csv_only=True),
            Column("abstained", "Abstained", "whole", csv_only=True),
            Column("not_applicable", "Not applicable", "whole", csv_only=True),
        ],
        [],
        "A check is one rater's reading of one response. A mean is taken over raters, and then over cases. Marks on a"
        " response that its rater did not declare checked are unfinished, and left out.",
    ),
    Table(
        "span_differences",
        "Differences in errors and omissions per response",
        [
            *ABOUT,
            Column("comparison", "Comparison"),
            Column("cases", "Cases", "whole"),
            Column("estimate", "First minus second", "decimal", "ci"),
            Column("p_case", "p", "p"),
        ],
        [],
        "These p-values are not corrected for the number of comparisons.",
    ),
    Table(
        "span_kinds",
        "Errors and omissions by category and severity",
        [
            *ABOUT,
            Column("by", "By"),
            Column("level", "Kind"),
            CONDITION,
            MARKED,
            Column("major", "Of them major", "whole"),
            PER_RESPONSE,
        ],
        [],
        "A passage with two categories counts under both. What nobody chose is not listed.",
    ),
    Table(
        "span_agreement",
        "Agreement on what to mark",
        [
            *ABOUT,
            Column("responses", "Responses", "whole"),
            Column("sentences", "Sentences", "whole"),
            Column("kappa", "Kappa by sentence", "decimal", "kappa"),
            Column("f1", "Overlap F1", "decimal", "f1"),
        ],
        [],
        "Over the responses that two or more raters checked. Kappa is Fleiss', on whether a sentence has a mark. F1 is"
        " the share of one rater's marks that overlap a mark of another's.",
    ),
]


def figures(results: Rows) -> list[Figure]:
    totals, kinds = results.get("spans", []), results.get("span_kinds", [])
    found: list[Figure] = []
    for number, question in enumerate(dict.fromkeys(row["question"] for row in totals), 1):
        rows = [row for row in (*totals, *kinds) if row["question"] == question and row.get("by") != "severity"]
        points = [
            Point(_heading(row["mark"], row.get("level")), row["condition"], row["mean"], row["ci_low"], row["ci_high"])
            for row in sorted(rows, key=lambda row: row["mark"])
        ]
        title = f"Errors and omissions by category, on “{question}”"
        found += point_figures(f"spans{number}", title, points, "Marked passages per response", is_share=False)
    return found


def _heading(mark: str, category: str | None) -> str:
    return f"{mark.capitalize()}: {category}" if category else f"All {mark}s"


REPORT = Report(Heading("spans", "Errors and omissions"), TABLES, figures)
