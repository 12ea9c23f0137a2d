"""A study's preferences as a judgments table, a column at a time."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from analysis.bundle.answers import Answers, Standing
from analysis.bundle.meanings import Choices, Meanings
from analysis.bundle.records import Records
from analysis.formatting import PATTERNS, format_counts
from analysis.judgments.build import from_columns
from analysis.judgments.table import Coded, Judgments, coded
from analysis.questions import Comment

Columns = Iterator[tuple[str, Coded | NDArray]]


def judgments_table(records: Records, meanings: Meanings, labels: Mapping[int, str]) -> Judgments:
    """`labels` name the raters, by number."""
    spec, choices = records.manifest["spec"], meanings.choices()
    primary = spec["plan"]["primary"]
    # The table alone must lead to the sealed question, and a table's first question is its primary one.
    order = [primary["question"], *(question["key"] for question in spec["questions"])]
    codes, asked = choices.question
    question = Coded(np.array([order.index(key) for key in asked], np.int32)[codes], order)
    rows, size = np.argsort(question.codes, kind="stable"), len(choices.answers)

    def columns() -> Columns:
        showing = choices.answers.showing[rows]
        comments = {"comment": meanings.by_showing(Comment())}
        for name, column in (about_showings(records, meanings.answers, labels) | comments).items():
            yield name, column.take(showing)
        own = {
            "question": question,
            "left_label": choices.left_letter,
            "right_label": choices.right_letter,
            "left_condition": choices.left,
            "right_condition": choices.right,
            "choice": choices.choice,
            "source": choices.answers.source,
        }
        for name, column in own.items():
            yield name, column.take(rows)
        yield "seconds", choices.answers.seconds[rows]
        yield "strength", choices.strength[rows]
        yield from _about_responses(records, choices, rows)

    return from_columns(columns(), size, primary["predictor"])


def about_showings(records: Records, answers: Answers, labels: Mapping[int, str]) -> dict[str, Coded]:
    shown, standing = answers.showings, Standing(records.exclusions)
    simulated = {rater["number"] for rater in records.closing["raters"] if rater["simulated"]}
    return {
        "case": shown.case,
        "rater": coded(labels[rater] for rater in shown.rater.tolist()),
        "simulated": coded("yes" if rater in simulated else "" for rater in shown.rater.tolist()),
        "excluded": standing.reasons(shown),
        "excluded_after": standing.reasons(shown, after_unsealing=True),
    }


def _about_responses(records: Records, choices: Choices, rows: NDArray) -> Columns:
    """Worked out once for each response, and then looked up for both sides of each row."""
    case, conditions = choices.answers.case, choices.left.values
    responses = [(key, condition) for key in case.values for condition in conditions]
    entries = [records.sealed_cases[key]["responses"][condition] for key, condition in responses]
    formats = [format_counts(records.texts[response]) for response in responses]
    models = coded(entry["model"] for entry in entries)
    numbers = {f"score.{name}": [entry["scores"][name] for entry in entries] for name in records.manifest["predictors"]}
    numbers |= {f"format.{name}": [counts[name] for counts in formats] for name in PATTERNS}
    for side, condition in (("left", choices.left), ("right", choices.right)):
        response = (case.codes * len(conditions) + condition.codes)[rows]
        yield f"{side}_model", models.take(response)
        for name, values in numbers.items():
            yield f"{side}_{name}", np.array(values, dtype=float)[response]
