"""From a file or from rows to a checked table."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.judgments.arena import open_arena
from analysis.judgments.columns import (
    EXCLUSIONS,
    MAX_CONDITIONS,
    MAX_QUESTIONS,
    REWORDED,
    Columns,
    Where,
    as_reason,
    check_exclusions,
    check_raters,
    file_text,
    numbered,
    one_of,
    one_spelling,
    refuse,
    within,
    yes_or_no,
)
from analysis.judgments.reshaped import Reshaped
from analysis.judgments.table import (
    CHOICES,
    LEFT,
    OPTIONAL_TEXT,
    REQUIRED,
    RIGHT,
    TIE,
    Coded,
    Judgments,
    Sides,
    natural_order,
)
from analysis.plan import DEFAULT_QUESTION, alphabetical
from analysis.scores import DOMINANCE, IMPORTED, LENGTH, LOGPROB
from analysis.tables import (
    AS_IT_IS,
    LARGE,
    Notify,
    Reading,
    Source,
    Table,
    cell_text,
    ignore,
    name_key,
    open_table,
    valid_text,
)
from analysis.tables.cells import LARGEST_NUMBER
from analysis.tables.header import MissingColumns

TEXT = (*REQUIRED, *OPTIONAL_TEXT, "score_name")
NUMBERS = ("left_score", "right_score", "seconds", "strength")
PREFIXES = ("left_score.", "right_score.", "left_format.", "right_format.")
MAX_NUMBER_COLUMNS = 200


def read_judgments(source: Source, notify: Notify = ignore, reading: Reading = AS_IT_IS) -> Judgments:
    """Reads a table, from a path or a binary file. `notify` hears of unused columns and excluded rows."""
    with ExitStack() as stack:
        table = _opened(source, notify, reading, stack)
        columns = Columns(TEXT.__contains__)
        within(len(table.columns) - len(TEXT), MAX_NUMBER_COLUMNS, "columns of scores and formats", table.name)
        line = columns.read(table)

    def where(row: int, column: str) -> str:
        return table.where(int(line[row]), column)

    columns.merge_ids(["case"], ["rater"], ["question"], ["left_condition", "right_condition"])
    judgments = _build(columns, len(line), where, table.name, file_text)
    for name in EXCLUSIONS:
        check_exclusions(judgments.text[name], name, where, notify)
    return judgments


def _opened(source: Source, notify: Notify, reading: Reading, stack: ExitStack) -> Table | Reshaped:
    opening = open_table(
        source,
        REQUIRED,
        (*TEXT[len(REQUIRED) :], *NUMBERS),
        prefixes=PREFIXES,
        numbers=(*NUMBERS, *PREFIXES),
        lenient=("comment", "source", "simulated", *EXCLUSIONS),
        limits=LARGE,
        notify=notify,
        reading=reading,
    )
    try:
        return stack.enter_context(opening)
    except MissingColumns as usual:
        try:
            return stack.enter_context(open_arena(source, notify, reading))
        except MissingColumns as arena:
            raise (arena if arena.missing == 1 else usual) from None


def from_rows(rows: Iterable[Mapping[str, Any]], primary_predictor: str | None = None) -> Judgments:
    """Rows are dicts with the file's column names. Numbers are numbers, and None or an absent key is an empty cell."""
    rows = list(rows)
    columns = Columns(TEXT.__contains__)
    for name in set().union(*rows):
        if name in TEXT or name in NUMBERS or name.startswith(PREFIXES):
            columns.add(name, [row.get(name) for row in rows])
        else:
            raise InputError(f"A judgments table has no column {name!r}.")
    if primary_predictor:
        columns.add("score_name", [primary_predictor] * len(rows))
    return _build(columns, len(rows), _row_place, "The table", _value_text)


def from_columns(columns: Iterable[tuple[str, Coded | NDArray]], size: int, primary_predictor: str | None) -> Judgments:
    """Like `from_rows`, for a large table. Questions take the order of their column's values."""
    found = Columns(TEXT.__contains__)
    if size:
        for name, column in columns:
            found.add_column(name, column)
        found.add_column("score_name", Coded(np.zeros(size, np.int32), [primary_predictor or ""]))
    return _build(found, size, _row_place, "The table", _value_text)


def _row_place(row: int, column: str) -> str:
    return f"Row {row + 1}" + (f", column {column!r}" if column else "")


def _value_text(column: str, value: Any) -> str:
    """The text that a written file gives back."""
    text = re.sub(r"\r\n?", "\n", valid_text("" if value is False else cell_text(value))).strip()
    return as_reason(text) if column in EXCLUSIONS and name_key(text) in REWORDED else text


def _build(found: Columns, size: int, where: Where, source: str, as_text: Callable[[str, Any], str]) -> Judgments:
    raw, arrays = found.finished(size, TEXT, as_text)
    text = _tidy(raw, where)
    _check(text, where, source)
    primary = _primary_name(raw["score_name"], where)
    for name, numbers in arrays.items():
        refuse(np.abs(numbers) > LARGEST_NUMBER, where, name, "the number is too large.")
    if "left_score" in arrays or "right_score" in arrays:
        primary = primary or IMPORTED
        for side in {"left_score", "right_score"} & set(arrays):
            if f"{side}.{primary}" in arrays:
                raise InputError(f"{source} has both {side} and {side}.{primary}. Rename or remove one.")
            arrays[f"{side}.{primary}"] = arrays.pop(side)
    seconds = arrays.pop("seconds", np.full(size, np.nan))
    refuse(seconds < 0, where, "seconds", "a time cannot be negative.")
    strength = _strength(arrays.pop("strength", np.full(size, np.nan)), text, where)
    scores, formats = _sides(arrays, "score", source), _sides(arrays, "format", source)
    return Judgments(text, seconds, scores, formats, primary, strength)


def _strength(strength: NDArray[np.float64], text: dict[str, Coded], where: Where) -> NDArray[np.float64] | None:
    """A question is graded if any of its choices has a strength above 0. Each of them then needs one."""
    choice, question = text["choice"].codes, text["question"].codes
    decided = (choice == LEFT) | (choice == RIGHT)
    refuse(strength < 0, where, "strength", "a strength cannot be negative. The column 'choice' gives the side.")
    refuse((choice == TIE) & (strength > 0), where, "strength", "a tie has the strength 0, or none.")
    graded = np.isin(question, np.unique(question[decided & (strength > 0)]))
    lacking = graded & decided & ~(strength > 0) & ~text["excluded"].filled()
    refuse(lacking, where, "strength", "this question's other choices have a strength above 0. Give this one too.")
    graded |= ~np.isin(question, np.unique(question[decided])) & ~np.isnan(strength)  # every answer is a tie
    return np.where(graded, strength, np.nan) if graded.any() else None


def _tidy(raw: dict[str, Coded], where: Where) -> dict[str, Coded]:
    for name in (*REQUIRED, *(["question"] if any(raw["question"].values) else [])):
        refuse(~raw[name].filled(), where, name, "the cell is empty. Fill it in, or delete the row.")
    raw["question"] = Coded(raw["question"].codes, [value or DEFAULT_QUESTION for value in raw["question"].values])
    raw["rater"], raw["question"], raw["source"] = (one_spelling(raw[n])[0] for n in ("rater", "question", "source"))
    text = {
        name: numbered(sorted, raw[name])[0] for name in ("case", "excluded", "excluded_after", "comment", "source")
    }
    (text["rater"],) = numbered(natural_order, raw["rater"])
    (text["question"],) = numbered(list, raw["question"])
    for kind in ("condition", "label", "model"):
        both = one_spelling(raw[f"left_{kind}"], raw[f"right_{kind}"])
        text[f"left_{kind}"], text[f"right_{kind}"] = numbered(alphabetical, *both)
    text["choice"] = one_of(raw, "choice", {choice: choice for choice in CHOICES}, "left, right, tie or abstain", where)
    text["simulated"] = yes_or_no(raw, "simulated", where)
    return text


def _primary_name(column: Coded, where: Where) -> str | None:
    names = list(dict.fromkeys(filter(None, column.values)))
    if len(names) > 1:
        refuse(column.codes == column.values.index(names[1]), where, "score_name", f"earlier rows say {names[0]!r}.")
    return names[0] if names else None


def _sides(arrays: dict[str, NDArray], kind: str, source: str) -> dict[str, Sides]:
    found: dict[str, dict[str, NDArray]] = defaultdict(dict)
    for column in sorted(arrays):
        stem, _, name = column.partition(".")
        if stem.endswith(kind):
            name = name.lower() if name.lower() in (DOMINANCE, LENGTH, LOGPROB) else name
            found[name][stem.partition("_")[0]] = arrays[column]
    for name, sides in found.items():
        for missing in {"left", "right"} - set(sides):
            column = f"{missing}_{kind}" + ("" if name == IMPORTED else f".{name}")
            raise InputError(f"{source} has no column {column!r} to go with its other side. Add it, or remove both.")
    return {name: Sides(**found[name]) for name in alphabetical(found)}


def _check(text: dict[str, Coded], where: Where, source: str) -> None:
    rater, left, right = text["rater"], text["left_condition"], text["right_condition"]
    within(len(left.values), MAX_CONDITIONS, "conditions", source)
    within(len(text["question"].values), MAX_QUESTIONS, "questions", source)
    check_raters(rater, where, source)
    refuse(left.codes == right.codes, where, "right_condition", "both sides have the same condition.")
    key = np.minimum(left.codes, right.codes).astype(np.int64) * MAX_CONDITIONS + np.maximum(left.codes, right.codes)
    for name in ("case", "question", "rater"):
        key = key * len(text[name].values) + text[name].codes
    rows = np.flatnonzero(~text["excluded"].filled())
    rows = rows[np.argsort(key[rows], kind="stable")]
    if len(again := np.flatnonzero(np.diff(key[rows]) == 0)):
        first, second = rows[again[0]], rows[again[0] + 1]
        raise InputError(
            f"{where(second, '')}: {rater.at(first)!r} has already judged this pair of the case "
            f"{text['case'].at(first)!r} ({where(first, '')}). Delete one row, or give it a reason under 'excluded'."
        )
