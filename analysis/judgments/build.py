"""From a file or from rows to a checked table."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.judgments.table import CHOICES, LEFT, OPTIONAL_TEXT, REQUIRED, RIGHT, TIE, Coded, Judgments, Sides
from analysis.plan import ALL, DEFAULT_QUESTION, alphabetical
from analysis.scores import DOMINANCE, IMPORTED, LENGTH, LOGPROB
from analysis.spreadsheet import restored
from analysis.tables import LARGE, Notify, Source, Table, cell_text, id_key, ignore, name_key, open_table, valid_text
from analysis.tables.cells import LARGEST_NUMBER, SPREADSHEET_ERRORS, shown

TEXT = (*REQUIRED, *OPTIONAL_TEXT, "score_name")
NUMBERS = ("left_score", "right_score", "seconds", "strength")
PREFIXES = ("left_score.", "right_score.", "left_format.", "right_format.")
MAX_CONDITIONS, MAX_QUESTIONS, MAX_RATERS, MAX_NUMBER_COLUMNS = 64, 50, 10_000, 200
CHUNK_ROWS = 2048
EXCLUSIONS = ("excluded", "excluded_after")
# A study's reason that is one of these is reworded in its results, which `verify` recomputes. So this set is fixed.
REWORDED = {"", "no", "n", "false", "f", "0", "0.0", "na", "n/a", "#n/a", "nan", "none", "null", "included", "–", "—"}
# A spreadsheet writes FALSE and TRUE into a CSV file in its user's language.
NO = REWORDED | {
    "0,0", "0.00", "0,00", "<na>", "nil", ".", "−", "include", "notexcluded", "keep", "kept", "retain", "retained",
    "ok", "valid", "nein", "falsch", "#nv", "non", "faux", "falso", "não", "nao", "nee", "onwaar", "nej", "nei",
    "falsk", "falskt", "usann", "ei", "epätosi", "nie", "fałsz", "ne", "nepravda", "nem", "hamis", "hayır", "нет",
    "ложь", "否", "いいえ",
}  # fmt: skip
YES = {
    "yes", "y", "true", "t", "1", "1.0", "x", "simulated",
    "ja", "wahr", "oui", "vrai", "sí", "sì", "si", "sim", "verdadero", "verdadeiro", "vero", "waar",
}  # fmt: skip
Where = Callable[[int, str], str]


def read_judgments(source: Source, notify: Notify = ignore) -> Judgments:
    """Reads CSV, xlsx or JSONL, from a path or a binary file. `notify` hears of unused columns and excluded rows."""
    with open_table(
        source,
        REQUIRED,
        (*TEXT[len(REQUIRED) :], *NUMBERS),
        prefixes=PREFIXES,
        numbers=(*NUMBERS, *PREFIXES),
        lenient=("comment", "source", "simulated", *EXCLUSIONS),
        limits=LARGE,
        notify=notify,
    ) as table:
        columns = _Columns()
        lines = []
        rows = table.rows()
        _within(len(table.columns) - len(TEXT), MAX_NUMBER_COLUMNS, "columns of scores and formats", table.name)
        while chunk := list(islice(rows, CHUNK_ROWS)):
            numbers, cells = zip(*chunk, strict=True)
            lines.append(np.array(numbers))
            for name, values in zip(table.columns, zip(*cells, strict=True), strict=True):
                if name in table.found:
                    columns.add(name, values if name in TEXT else _numbers(table, name, values, numbers))
    line = np.concatenate(lines or [np.zeros(0, int)])

    def where(row: int, column: str) -> str:
        return table.where(int(line[row]), column)

    columns.merge_ids()
    judgments = columns.build(len(line), where, table.name, _file_text)
    for name in EXCLUSIONS:
        _check_exclusions(judgments.text[name], name, where, notify)
    return judgments


def _check_exclusions(column: Coded, name: str, where: Where, notify: Notify) -> None:
    """Any text is a reason, so a word for "no" that NO lacks would exclude its rows unnoticed."""
    for error in SPREADSHEET_ERRORS.intersection(column.values):
        cause = f"the cell holds a spreadsheet's error, {error}. Give a reason, or empty it."
        _refuse(column.codes == column.values.index(error), where, name, cause)
    counts = Counter(dict(zip(column.values, np.bincount(column.codes).tolist(), strict=True)))
    del counts[""]
    reasons = ", ".join(f"{shown(reason)} ({rows:,})" for reason, rows in counts.most_common(5))
    reasons += ", ..." if len(counts) > 5 else ""
    if len(column.codes) > 1 and counts.total() == len(column.codes):
        raise InputError(
            f"{where(0, name)}: every row has a reason to be excluded: {reasons}."
            " Empty this cell in the rows that count."
        )
    if counts:
        notify(f"Rows with a reason under {name!r}: {reasons}. They are taken as excluded.")


def from_rows(rows: Iterable[Mapping[str, Any]], primary_predictor: str | None = None) -> Judgments:
    """Rows are dicts with the file's column names. Numbers are numbers, and None or an absent key is an empty cell."""
    rows = list(rows)
    columns = _Columns()
    for name in set().union(*rows):
        if name in TEXT or name in NUMBERS or name.startswith(PREFIXES):
            columns.add(name, [row.get(name) for row in rows])
        else:
            raise InputError(f"A judgments table has no column {name!r}.")
    if primary_predictor:
        columns.add("score_name", [primary_predictor] * len(rows))
    return columns.build(len(rows), _row_place, "The table", _value_text)


def from_columns(columns: Iterable[tuple[str, Coded | NDArray]], size: int, primary_predictor: str | None) -> Judgments:
    """Like `from_rows`, for a large table. Questions take the order of their column's values."""
    found = _Columns()
    if size:
        for name, column in columns:
            found.add_column(name, column)
        found.add_column("score_name", Coded(np.zeros(size, np.int32), [primary_predictor or ""]))
    return found.build(size, _row_place, "The table", _value_text)


def _row_place(row: int, column: str) -> str:
    return f"Row {row + 1}" + (f", column {column!r}" if column else "")


def _numbers(table: Table, column: str, cells: Sequence[str], lines: Sequence[int]) -> list[float | None]:
    parsed: dict[str, float | None] = {}
    for text, line in zip(cells, lines, strict=True):
        if text not in parsed:
            parsed[text] = table.number(text, line, column)
    return list(map(parsed.__getitem__, cells))


def _file_text(column: str, text: str) -> str:
    # The column is meant for a reason, but people also fill it with FALSE or "no".
    return "" if column in EXCLUSIONS and name_key(text) in NO else restored(text)


def _value_text(column: str, value: Any) -> str:
    """The text that a written file gives back."""
    text = re.sub(r"\r\n?", "\n", valid_text("" if value is False else cell_text(value))).strip()
    return as_reason(text) if column in EXCLUSIONS and name_key(text) in REWORDED else text


def as_reason(text: str) -> str:
    """Worded so that a file does not give it back as "not excluded"."""
    return f"excluded ({text})" if text and name_key(text) in NO else text


class _Columns:
    """Keeps each distinct text once, so that cleaning and checking cost nothing per row."""

    def __init__(self) -> None:
        self.parts: dict[str, list[NDArray]] = defaultdict(list)
        self.seen: dict[str, dict[Any, int]] = defaultdict(lambda: defaultdict(count().__next__))
        self.spellings: dict[str, dict[str, str]] = {}

    def add(self, name: str, values: Sequence[Any]) -> None:
        if name in TEXT:
            self.parts[name].append(np.fromiter(map(self.seen[name].__getitem__, values), np.int32, len(values)))
        else:
            self.parts[name].append(np.array(values, dtype=float))

    def add_column(self, name: str, column: Coded | NDArray) -> None:
        if isinstance(column, Coded):
            codes, values = column.compact()
            places = [self.seen[name][value] for value in values]
            column = np.array(places, np.min_scalar_type(len(self.seen[name])))[codes]
        self.parts[name].append(column)

    def merge_ids(self) -> None:
        """Where a file has a name both plainly and with .0, a final full stop or full-width letters, it is one name."""
        for names in (["case"], ["rater"], ["question"], ["left_condition", "right_condition"]):
            present = {value for name in names for value in self.seen.get(name, ())}
            plain = {value: id_key(unicodedata.normalize("NFKC", value).rstrip(".")) for value in present}
            merged = {value: name for value, name in plain.items() if name and name != value and name in present}
            self.spellings |= dict.fromkeys(names, merged)

    def build(self, size: int, where: Where, source: str, as_text: Callable[[str, Any], str]) -> Judgments:
        arrays = {name: np.concatenate(self.parts.pop(name)) for name in list(self.parts)}
        raw = {name: Coded(np.zeros(size, np.int32), [""] if size else []) for name in TEXT}
        for name, values in self.seen.items():
            usual = self.spellings.get(name, {})
            raw[name] = Coded(arrays.pop(name), [as_text(name, usual.get(value, value)) for value in values])
        text = _tidy(raw, where)
        _check(text, where, source)
        primary = _primary_name(raw["score_name"], where)
        for name, numbers in arrays.items():
            _refuse(np.abs(numbers) > LARGEST_NUMBER, where, name, "the number is too large.")
        if "left_score" in arrays or "right_score" in arrays:
            primary = primary or IMPORTED
            for side in {"left_score", "right_score"} & set(arrays):
                if f"{side}.{primary}" in arrays:
                    raise InputError(f"{source} has both {side} and {side}.{primary}. Rename or remove one.")
                arrays[f"{side}.{primary}"] = arrays.pop(side)
        seconds = arrays.pop("seconds", np.full(size, np.nan))
        _refuse(seconds < 0, where, "seconds", "a time cannot be negative.")
        strength = _strength(arrays.pop("strength", np.full(size, np.nan)), text, where)
        scores, formats = _sides(arrays, "score", source), _sides(arrays, "format", source)
        return Judgments(text, seconds, scores, formats, primary, strength)


def _strength(strength: NDArray[np.float64], text: dict[str, Coded], where: Where) -> NDArray[np.float64] | None:
    """A question is graded if any of its choices has a strength above 0. Each of them then needs one."""
    choice, question = text["choice"].codes, text["question"].codes
    decided = (choice == LEFT) | (choice == RIGHT)
    _refuse(strength < 0, where, "strength", "a strength cannot be negative. The column 'choice' gives the side.")
    _refuse((choice == TIE) & (strength > 0), where, "strength", "a tie has the strength 0, or none.")
    graded = np.isin(question, np.unique(question[decided & (strength > 0)]))
    lacking = graded & decided & ~(strength > 0) & ~text["excluded"].filled()
    _refuse(lacking, where, "strength", "this question's other choices have a strength above 0. Give this one too.")
    graded |= ~np.isin(question, np.unique(question[decided])) & ~np.isnan(strength)  # every answer is a tie
    return np.where(graded, strength, np.nan) if graded.any() else None


def _tidy(raw: dict[str, Coded], where: Where) -> dict[str, Coded]:
    for name in (*REQUIRED, *(["question"] if any(raw["question"].values) else [])):
        _refuse(~raw[name].filled(), where, name, "the cell is empty. Fill it in, or delete the row.")
    raw["question"] = Coded(raw["question"].codes, [value or DEFAULT_QUESTION for value in raw["question"].values])
    raw["rater"], raw["question"], raw["source"] = (_one_spelling(raw[n])[0] for n in ("rater", "question", "source"))
    text = {
        name: _numbered(sorted, raw[name])[0] for name in ("case", "excluded", "excluded_after", "comment", "source")
    }
    (text["rater"],) = _numbered(_natural_order, raw["rater"])
    (text["question"],) = _numbered(list, raw["question"])
    for kind in ("condition", "label", "model"):
        both = _one_spelling(raw[f"left_{kind}"], raw[f"right_{kind}"])
        text[f"left_{kind}"], text[f"right_{kind}"] = _numbered(alphabetical, *both)
    text["choice"] = _one_of(
        raw, "choice", {choice: choice for choice in CHOICES}, "left, right, tie or abstain", where
    )
    text["simulated"] = _one_of(raw, "simulated", dict.fromkeys(NO, "") | dict.fromkeys(YES, "yes"), "yes or no", where)
    return text


def _natural_order(names: Iterable[str]) -> list[str]:
    """Rater 2 before Rater 10."""
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), name))


def _one_spelling(*columns: Coded) -> list[Coded]:
    """Names that differ only in letter case are one name, in its commonest spelling."""
    uses: dict[str, int] = defaultdict(int)
    for column in columns:
        for value, times in zip(column.values, np.bincount(column.codes).tolist(), strict=True):
            uses[value] += times
    usual = {value.casefold(): value for value in sorted(uses, key=lambda value: (uses[value], value))}
    return [Coded(column.codes, [usual[value.casefold()] for value in column.values]) for column in columns]


def _numbered(order: Callable[[Iterable[str]], list[str]], *columns: Coded) -> list[Coded]:
    values = order(dict.fromkeys(value for column in columns for value in column.values))
    position = dict(zip(values, count()))
    return [Coded(np.array([position[v] for v in column.values], np.int32)[column.codes], values) for column in columns]


def _one_of(raw: dict[str, Coded], name: str, meanings: dict[str, str], allowed: str, where: Where) -> Coded:
    codes, values = raw[name]
    for code, value in enumerate(values):
        if name_key(value) not in meanings:
            _refuse(codes == code, where, name, f"{value[:60]!r} must be {allowed}.")
    order = list(dict.fromkeys(meanings.values()))
    return _numbered(lambda _: order, Coded(codes, [meanings[name_key(value)] for value in values]))[0]


def _primary_name(column: Coded, where: Where) -> str | None:
    names = list(dict.fromkeys(filter(None, column.values)))
    if len(names) > 1:
        _refuse(column.codes == column.values.index(names[1]), where, "score_name", f"earlier rows say {names[0]!r}.")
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
    _within(len(left.values), MAX_CONDITIONS, "conditions", source)
    _within(len(text["question"].values), MAX_QUESTIONS, "questions", source)
    _within(len(rater.values), MAX_RATERS, "raters", source)
    _refuse(left.codes == right.codes, where, "right_condition", "both sides have the same condition.")
    for name in {ALL, "consensus"} & set(rater.values):
        cause = f"results use the name {name!r} for raters together. Rename this rater, or delete the rows."
        _refuse(rater.codes == rater.values.index(name), where, "rater", cause)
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


def _within(number: int, limit: int, noun: str, source: str) -> None:
    if number > limit:
        raise InputError(f"{source} has {number:,} {noun}, and the limit is {limit:,}. Check the columns, or split it.")


def _refuse(wrong: NDArray[np.bool_], where: Where, column: str, cause: str) -> None:
    if wrong.any():
        raise InputError(f"{where(int(wrong.argmax()), column)}: {cause}")
