"""How often each condition's responses were rated unsafe."""

from analysis.questions.base import ABSTAIN
from analysis.questions.results import CONDUCT, Given, Report, Rows
from analysis.questions.safety import UNSAFE
from analysis.report.document import Column, Table
from analysis.stats.tallies import grouped, tally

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
REPORT = Report(CONDUCT, [UNSAFE_RATES])


def statistics(given: Given) -> Rows:
    verdicts = [each for each in given.ratings if each.value != ABSTAIN]
    return {
        "unsafe": [
            {"condition": condition} | tally("unsafe", own, lambda each: each.value == UNSAFE)
            for condition, own in grouped(verdicts, lambda each: each.condition)
        ]
    }
