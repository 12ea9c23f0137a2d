"""How the rating went: time and consistency."""

import numpy as np

from analysis.plan import ALL
from analysis.ratings.table import MISSING
from analysis.record import Record
from analysis.stats.tallies import grouped, tally
from analysis.stats.votes import Row, Votes

QUICK_SECONDS = 3


def time_per_judgment(votes: Votes) -> list[Row]:
    timed = votes[~np.isnan(votes.table.seconds[votes.row])]
    rows = []
    for rater, own in [(ALL, timed), *timed.by_rater()] if len(timed) else []:
        seconds = np.sort(votes.table.seconds[own.row])
        quartiles = dict(zip(("q1", "median", "q3"), np.quantile(seconds, [0.25, 0.5, 0.75]), strict=True))
        totals = {"minutes": seconds.sum() / 60, "quick": np.sum(seconds < QUICK_SECONDS)}
        rows.append({"rater": rater, "n": len(own)} | quartiles | totals)
    return rows


def rating_consistency(record: Record) -> list[Row]:
    """How often a hidden repeat got the same rating: by question, and then by rater over all questions."""
    given = record.included(record.repeated_ratings)
    repeats = [each for each in given if each.first not in MISSING and each.second not in MISSING]
    parts = [(question, ALL, own) for question, own in grouped(repeats, lambda each: each.question)]
    parts += [("", rater, own) for rater, own in grouped(repeats, lambda each: each.rater)]
    return [
        {"question": question, "rater": rater} | tally("same", own, lambda each: each.first == each.second)
        for question, rater, own in parts
    ]


def consistency(record: Record) -> list[Row]:
    """How often a hidden repeat got the same answer."""
    repeats = [each for each in record.included(record.repeats) if "abstain" not in (each.first, each.second)]
    rows = []
    for rater, own in grouped(repeats, lambda each: each.rater, pooled=True):
        opposite = sum(each.first != each.second and "tie" not in (each.first, each.second) for each in own)
        rows.append(
            {"rater": rater} | tally("same", own, lambda each: each.first == each.second) | {"opposite": opposite}
        )
    return rows
