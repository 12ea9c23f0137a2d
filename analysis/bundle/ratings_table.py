"""A study's answers about single responses and whole cases as a ratings table, a column at a time."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from analysis.bundle.judgments_table import about_showings
from analysis.bundle.meanings import Meanings
from analysis.bundle.records import Records
from analysis.judgments.table import Coded, coded
from analysis.questions.from_table import table_type
from analysis.ratings.table import Ratings, distinct_rows

Columns = tuple[dict[str, Coded], dict[str, NDArray[np.float64]]]


def ratings_table(records: Records, meanings: Meanings, labels: Mapping[int, str]) -> Ratings:
    """`labels` name the raters, by number."""
    singles = meanings.singles()
    # A table's questions take the order of its rows.
    order = [question.name for question in meanings.spec.asked]
    places = np.array([order.index(item.question.name) for item in singles.items], np.int16)
    singles = singles[np.argsort(places[singles.answers.item], kind="stable")]
    answers, asked = singles.answers, singles.items
    text = {name: column.take(answers.showing) for name, column in about_showings(records, answers, labels).items()}
    text |= {
        "condition": singles.conditions(),
        "question": singles.by_item([item.question.name for item in asked]),
        "value": singles.values(),
        "criterion": singles.by_item([str(item.criterion or "") for item in asked]),
        "part": singles.by_item([item.part for item in asked]),
        "question.type": singles.by_item([table_type(item.question) for item in asked]),
    }
    models, scores = _about_responses(records, text["case"], text["condition"])
    axes, points = _about_criteria(records, text["case"], text["criterion"])
    return Ratings(text | _about_cases(records, text["case"]) | models | axes, answers.seconds, points | scores)


def _about_cases(records: Records, case: Coded) -> dict[str, Coded]:
    attributes = [records.sealed_cases[key].get("attributes", {}) for key in case.values]
    names = sorted(set().union(*attributes))
    return {f"case.{name}": coded(each.get(name, "") for each in attributes).take(case.codes) for name in names}


def _about_responses(records: Records, case: Coded, condition: Coded) -> Columns:
    first, places = distinct_rows(case, condition)
    entries = [records.sealed_cases[case.at(row)]["responses"].get(condition.at(row), {}) for row in first]
    scores = {
        f"score.{name}": np.array([entry.get("scores", {}).get(name) for entry in entries], dtype=float)[places]
        for name in records.manifest["predictors"]
    }
    return {"model": coded(entry.get("model", "") for entry in entries).take(places)}, scores


def _about_criteria(records: Records, case: Coded, criterion: Coded) -> Columns:
    if not criterion.filled().any():
        return {}, {}
    lines = {(row["key"], str(n)): line for row in records.cases for n, line in enumerate(row["rubric"], 1)}
    first, places = distinct_rows(case, criterion)
    found = [lines.get((case.at(row), criterion.at(row)), {}) for row in first]
    points = np.array([line.get("points") for line in found], dtype=float)
    return {"criterion.axis": coded(line.get("axis", "") for line in found).take(places)}, {"points": points[places]}
