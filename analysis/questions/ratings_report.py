"""The report's section on ratings, which scales, numbers, choices and graded preferences share."""

from analysis.questions.results import Heading, Report, Rows
from analysis.questions.safety import Safety
from analysis.report import rating_tables
from analysis.report.rating_plots import rating_figures

TABLES = [
    rating_tables.MEANS,
    rating_tables.DIFFERENCES,
    rating_tables.RUBRIC_SCORES,
    rating_tables.OPTION_DIFFERENCES,
    rating_tables.DISTRIBUTIONS,
    rating_tables.RELIABILITY,
    rating_tables.INTER_RATER,
    rating_tables.QUESTIONS,
]
GRADED = "For a graded preference, the difference is the mean strength, counted against the first where it lost."


def _shown(results: Rows) -> Rows:
    """Safety has a section of its own."""
    safety = Safety().name
    rows = {table.key: [row for row in results.get(table.key, []) if row["question"] != safety] for table in TABLES}
    rows["differences"] = [
        row | {"note": f"{GRADED} {row['note']}".strip()} if row["measure"] == "strength" else row
        for row in rows["differences"]
    ]
    return rows


RATINGS = Report(Heading("ratings", "Ratings"), TABLES, rating_figures, _shown)
