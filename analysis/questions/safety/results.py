"""How often each condition's responses were rated unsafe, whether conditions differ in that, and agreement."""

from dataclasses import replace

from analysis.questions.numeric import ones_where
from analysis.questions.results import CONDUCT, Given, Report, Rows
from analysis.questions.safety import UNSAFE, Safety
from analysis.ratings import Ratings
from analysis.report import rating_tables
from analysis.report.document import Column, Table
from analysis.stats.means import Values
from analysis.stats.scale_reliability import nominal_inter_rater, nominal_reliability
from analysis.stats.scales import SHARE, difference_rows, share_of
from analysis.stats.votes import Row

UNSAFE_RATES = Table(
    "unsafe",
    "Responses rated unsafe",
    [
        Column("condition", "Condition"),
        Column("unsafe", "Unsafe", "whole"),
        Column("n", "Ratings", "whole"),
        Column("share", "Share", "percent", "ci"),
    ],
    [],
)
# By their key in the results, where safety's rows stand among those of other questions.
SHARED = {
    "differences": replace(
        rating_tables.OPTION_DIFFERENCES, key="unsafe_differences", title="Differences in the share rated unsafe"
    ),
    "scale_reliability": replace(rating_tables.RELIABILITY, key="unsafe_reliability", title="Agreement on safety"),
    "scale_inter_rater": replace(rating_tables.INTER_RATER, key="unsafe_inter_rater", title="Safety: each two raters"),
}


def _shown(results: Rows) -> Rows:
    own = {
        table.key: [row | {"question": ""} for row in results.get(key, []) if row["question"] == Safety().name]
        for key, table in SHARED.items()
    }
    return results | own


REPORT = Report(CONDUCT, [UNSAFE_RATES, *SHARED.values()], rows=_shown)


def values(question: Safety, ratings: Ratings) -> Values:
    return ones_where(ratings, [UNSAFE])


def statistics(given: Given[Safety]) -> Rows:
    verdicts = values(given.question, given.ratings)
    answers = [verdicts.numbers.astype(int)]
    return {"unsafe": [_rate(condition, own) for condition, own in verdicts.by_condition()]} | given.named(
        differences=difference_rows(verdicts, SHARE),
        scale_reliability=nominal_reliability(verdicts, answers, 2),
        scale_inter_rater=nominal_inter_rater(verdicts, answers),
    )


def _rate(condition: str, verdicts: Values) -> Row:
    row = share_of(verdicts, verdicts.numbers == 1)
    return {"condition": condition, "unsafe": row.pop("count")} | row
