"""All results about ratings: each type's tables, those of graded preferences, and a row for each question."""

from collections.abc import Sequence

import numpy as np

from analysis.judgments import Judgments
from analysis.questions.base import Question
from analysis.questions.from_table import table_type
from analysis.questions.results import Rows, rated, statistics_by_type
from analysis.ratings.table import ABSTAINED, NOT_APPLICABLE, Ratings
from analysis.stats.graded import graded_tables
from analysis.stats.votes import Row

# Every study's results have these keys, if only as empty lists.
KEYS = (
    "scales", "differences", "distributions", "option_differences", "rubric_scores",
    "scale_reliability", "scale_inter_rater", "unsafe", "tags", "guesses",
)  # fmt: skip


def rating_results(table: Judgments, ratings: Ratings, asked: Sequence[Question], conditions: Sequence[str]) -> Rows:
    included = ratings.included()
    found: Rows = {"rated_questions": [_counts(each, included.to(each.name)) for each in rated(asked)]}
    found |= {key: [] for key in KEYS}
    found |= statistics_by_type(asked, included, conditions)
    for key, rows in graded_tables(table, ~table.text["excluded"].filled()).items():
        found[key] += rows
    return found


def _counts(question: Question, ratings: Ratings) -> Row:
    ratings = ratings[~ratings.text["part"].filled()]  # a response's marked passages make one answer
    return {
        "question": question.name,
        "type": table_type(question),
        "text": "" if question.text == question.key else question.text,
        "n": len(ratings),
        "cases": np.count_nonzero(np.bincount(ratings.text["case"].codes)),
        "not_applicable": ratings.having("value", [NOT_APPLICABLE]).sum(),
        "abstained": ratings.having("value", [ABSTAINED]).sum(),
    }
