"""Rubric scores, by condition and by what the cases and the criteria are tagged with."""

from dataclasses import replace

import numpy as np

from analysis.plan import alphabetical
from analysis.questions.choice import MET
from analysis.questions.results import Given, Rows
from analysis.ratings import Ratings
from analysis.ratings.table import MISSING
from analysis.stats.means import Values
from analysis.stats.scales import difference_rows, mean_of, mean_rows
from analysis.stats.votes import Row

BREAKDOWNS = {"theme": "case.theme", "axis": "criterion.axis"}
MAX_LEVELS = 50


def rubric_scores(ratings: Ratings) -> Values:
    """A rater's score for a response: the points of the criteria met, over the sum of the positive points.

    A criterion that they did not grade leaves both sums, and without positive points there is no score.
    """
    points = np.nan_to_num(ratings.numbers.get("points", np.ones(len(ratings))), nan=1)
    points = np.where(ratings.having("value", MISSING), np.nan, points)
    earned = Values.of(ratings, points * ratings.having("value", [MET])).totals()
    possible = Values.of(ratings, np.maximum(points, 0)).totals().numbers
    scored = possible > 0
    return replace(earned[scored], numbers=earned.numbers[scored] / possible[scored])


def rubric_tables(given: Given) -> Rows:
    """As in HealthBench, the mean over cases is held between 0 and 1, and a single case is not."""
    scores, measured = rubric_scores(given.ratings), given.question.measurable()
    return given.named(
        scales=mean_rows(scores, given.ratings, measured),
        differences=difference_rows(scores, measured),
        rubric_scores=[row for by, column in BREAKDOWNS.items() for row in _breakdown(given, by, column)],
    )


def _breakdown(given: Given, by: str, column: str) -> list[Row]:
    ratings, measured = given.ratings, given.question.measurable()
    if column not in ratings.text:
        return []
    codes, names = ratings.text[column].compact()
    sizes = dict(zip(names, np.bincount(codes).tolist(), strict=True))
    commonest = sorted(alphabetical(filter(None, names)), key=lambda name: -sizes[name])[:MAX_LEVELS]
    rows = []
    for level in alphabetical(commonest):
        means = rubric_scores(ratings[codes == names.index(level)]).case_means()
        rows += [
            {"by": by, "level": level, "condition": condition} | mean_of(means.alone(condition), measured)
            for condition in means.by_condition
        ]
    return rows
