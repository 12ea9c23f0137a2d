"""A study's answers about single responses and whole cases as a ratings table, a column at a time."""

from collections.abc import Mapping
from typing import Any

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
    text |= _about_texts(records, singles, text)
    models, scores = _about_responses(records, text["case"], text["condition"])
    axes, points = _about_criteria(records, text["case"], text["criterion"])
    return Ratings(text | _about_cases(records, text["case"]) | models | axes, answers.seconds, points | scores)


def _about_texts(records: Records, singles: Meanings, text: dict[str, Coded]) -> dict[str, Coded]:
    """The columns that a type adds, so that its statistics can be recomputed from the table alone."""
    names = dict.fromkeys(name for question in singles.spec.asked for name in question.columns)
    cells = {name: [""] * len(singles.answers) for name in names}
    sources = {case["key"]: [source["text"] for source in case.get("sources", [])] for case in records.cases}
    wanted = np.array([bool(item.question.columns) for item in singles.items], dtype=bool)
    for row in np.flatnonzero(wanted[singles.answers.item]).tolist():
        item, case = singles.items[singles.answers.item[row]], text["case"].at(row)
        texts = [records.texts[case, text["condition"].at(row)], *sources[case]]
        found = item.question.cells_for(item, text["value"].at(row), texts)
        for name, cell in zip(item.question.columns, found, strict=True):
            cells[name][row] = cell
    return {name: coded(column) for name, column in cells.items()}


def _about_cases(records: Records, case: Coded) -> dict[str, Coded]:
    attributes = [records.sealed_cases[key].get("attributes", {}) for key in case.values]
    names = sorted(set().union(*attributes))
    return {f"case.{name}": coded(each.get(name, "") for each in attributes).take(case.codes) for name in names}


def _about_responses(records: Records, case: Coded, condition: Coded) -> Columns:
    first, places = distinct_rows(case, condition)
    entries: list[Mapping[str, Any]] = [
        records.sealed_cases[case.at(row)]["responses"].get(condition.at(row), {}) for row in first
    ]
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
