"""How often each option was chosen, the differences between conditions, and agreement. A rubric gets its score."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from analysis.questions.choice import NONE_OF_THESE, Choice
from analysis.questions.choice.rubrics import rubric_scores, rubric_tables
from analysis.questions.ratings_report import RATINGS
from analysis.questions.results import Given, Rows
from analysis.ratings import Ratings
from analysis.ratings.table import MISSING
from analysis.stats.means import Values
from analysis.stats.scale_reliability import nominal_inter_rater, nominal_reliability
from analysis.stats.scales import SHARE, difference_rows, missing_answers, share_of
from analysis.stats.votes import Row

REPORT = RATINGS


def values(question: Choice, ratings: Ratings) -> Values | None:
    return rubric_scores(ratings) if question.is_rubric else None


def statistics(given: Given[Choice]) -> Rows:
    question = given.question
    answered = given.ratings[~given.ratings.having("value", MISSING)]
    rows = Values.of(answered, np.zeros(len(answered)))
    codes, texts = answered.text["value"].compact()
    options = [*question.names, NONE_OF_THESE.value] if question.multiple else question.names
    chosen = {name: np.array([name in question.chosen(text) for text in texts], bool)[codes] for name in options}
    if question.multiple:
        answers, categories = [chosen[name].astype(np.intp) for name in question.names], 2
    else:
        answers, categories = [np.array([options.index(text) for text in texts], np.intp)[codes]], len(options)
    agreement = given.named(
        scale_reliability=nominal_reliability(rows, answers, categories),
        scale_inter_rater=nominal_inter_rater(rows, answers),
    )
    if question.is_rubric:
        return rubric_tables(given) | agreement
    # Of two options, the second's difference is the first's with its sign turned.
    compared = options[:1] if len(options) == 2 else options
    return agreement | given.named(
        distributions=_shares(rows, chosen, given.ratings),
        option_differences=[
            {"answer": name} | row
            for name in compared
            for row in difference_rows(replace(rows, numbers=chosen[name].astype(float)), SHARE)
        ],
    )


def _shares(rows: Values, chosen: dict[str, NDArray[np.bool_]], ratings: Ratings) -> list[Row]:
    found = []
    for condition, missing in missing_answers(ratings).items():
        own = np.flatnonzero(rows.condition.codes == rows.condition.values.index(condition))
        own = own[np.argsort(rows.case.codes[own], kind="stable")]
        found += [
            {"condition": condition, "answer": name, "label": ""} | share_of(rows[own], picked[own]) | missing
            for name, picked in chosen.items()
        ]
    return found
