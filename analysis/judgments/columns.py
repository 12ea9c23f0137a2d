"""Gathering, tidying and checking columns, for the judgments table and the ratings table."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import count, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.judgments.reshaped import Reshaped
from analysis.judgments.table import Coded
from analysis.plan import ALL
from analysis.spreadsheet import restored
from analysis.tables import Notify, Table, id_key, name_key
from analysis.tables.cells import SPREADSHEET_ERRORS, shown

MAX_CONDITIONS, MAX_QUESTIONS, MAX_RATERS = 64, 50, 10_000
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


class Columns:
    """Keeps each distinct text once, so that cleaning and checking cost nothing per row."""

    def __init__(self, is_text: Callable[[str], bool]) -> None:
        self.is_text = is_text
        self.parts: dict[str, list[NDArray]] = defaultdict(list)
        self.seen: dict[str, dict[Any, int]] = defaultdict(lambda: defaultdict(count().__next__))
        self.spellings: dict[str, dict[str, str]] = {}

    def add(self, name: str, values: Sequence[Any]) -> None:
        if self.is_text(name):
            self.parts[name].append(np.fromiter(map(self.seen[name].__getitem__, values), np.int32, len(values)))
        else:
            self.parts[name].append(np.array(values, dtype=float))

    def add_column(self, name: str, column: Coded | NDArray) -> None:
        if isinstance(column, Coded):
            codes, values = column.compact()
            places = [self.seen[name][value] for value in values]
            column = np.array(places, np.min_scalar_type(len(self.seen[name])))[codes]
        self.parts[name].append(column)

    def merge_ids(self, *sharing: Sequence[str]) -> None:
        """Where a file has a name both plainly and with .0, a final full stop or full-width letters, it is one name."""
        for names in sharing:
            present = {value for name in names for value in self.seen.get(name, ())}
            plain = {value: id_key(unicodedata.normalize("NFKC", value).rstrip(".")) for value in present}
            merged = {value: name for value, name in plain.items() if name and name != value and name in present}
            self.spellings |= dict.fromkeys(names, merged)

    def read(self, table: Table | Reshaped) -> NDArray:
        """Adds a file's rows, and gives the line of each."""
        lines, rows = [], table.rows()
        while chunk := list(islice(rows, CHUNK_ROWS)):
            numbers, cells = zip(*chunk, strict=True)
            lines.append(np.array(numbers))
            for name, values in zip(table.columns, zip(*cells, strict=True), strict=True):
                if name in table.found:
                    self.add(name, values if self.is_text(name) else _numbers(table, name, values, numbers))
        return np.concatenate(lines or [np.zeros(0, int)])

    def finished(
        self, size: int, names: Iterable[str], as_text: Callable[[str, Any], str]
    ) -> tuple[dict[str, Coded], dict[str, NDArray]]:
        """The columns of text, where any of `names` that was not added is empty, and the columns of numbers."""
        arrays = {name: np.concatenate(self.parts.pop(name)) for name in list(self.parts)}
        raw = {name: Coded(np.zeros(size, np.int32), [""] if size else []) for name in names}
        for name, values in self.seen.items():
            usual = self.spellings.get(name, {})
            raw[name] = Coded(arrays.pop(name), [as_text(name, usual.get(value, value)) for value in values])
        return raw, arrays


def _numbers(table: Table | Reshaped, column: str, cells: Sequence[str], lines: Sequence[int]) -> list[float | None]:
    parsed: dict[str, float | None] = {}
    for text, line in zip(cells, lines, strict=True):
        if text not in parsed:
            parsed[text] = table.number(text, line, column)
    return list(map(parsed.__getitem__, cells))


def file_text(column: str, text: str) -> str:
    # The column is meant for a reason, but people also fill it with FALSE or "no".
    return "" if column in EXCLUSIONS and name_key(text) in NO else restored(text)


def as_reason(text: str) -> str:
    """Worded so that a file does not give it back as "not excluded"."""
    return f"excluded ({text})" if text and name_key(text) in NO else text


def one_spelling(*columns: Coded) -> list[Coded]:
    """Names that differ only in letter case are one name, in its commonest spelling."""
    uses: dict[str, int] = defaultdict(int)
    for column in columns:
        for value, times in zip(column.values, np.bincount(column.codes).tolist(), strict=True):
            uses[value] += times
    usual = {value.casefold(): value for value in sorted(uses, key=lambda value: (uses[value], value))}
    return [Coded(column.codes, [usual[value.casefold()] for value in column.values]) for column in columns]


def numbered(order: Callable[[Iterable[str]], list[str]], *columns: Coded) -> list[Coded]:
    values = order(dict.fromkeys(value for column in columns for value in column.values))
    return [column.among(values) for column in columns]


def one_of(raw: dict[str, Coded], name: str, meanings: dict[str, str], allowed: str, where: Where) -> Coded:
    codes, values = raw[name]
    for code, value in enumerate(values):
        if name_key(value) not in meanings:
            refuse(codes == code, where, name, f"{value[:60]!r} must be {allowed}.")
    order = list(dict.fromkeys(meanings.values()))
    return numbered(lambda _: order, Coded(codes, [meanings[name_key(value)] for value in values]))[0]


def yes_or_no(raw: dict[str, Coded], name: str, where: Where) -> Coded:
    """No becomes an empty text."""
    return one_of(raw, name, dict.fromkeys(NO, "") | dict.fromkeys(YES, "yes"), "yes or no", where)


def check_raters(rater: Coded, where: Where, source: str) -> None:
    within(len(rater.values), MAX_RATERS, "raters", source)
    for name in {ALL, "consensus"} & set(rater.values):
        cause = f"results use the name {name!r} for raters together. Rename this rater, or delete the rows."
        refuse(rater.codes == rater.values.index(name), where, "rater", cause)


def check_exclusions(column: Coded, name: str, where: Where, notify: Notify) -> None:
    """Any text is a reason, so a word for "no" that NO lacks would exclude its rows unnoticed."""
    for error in SPREADSHEET_ERRORS.intersection(column.values):
        cause = f"the cell holds a spreadsheet's error, {error}. Give a reason, or empty it."
        refuse(column.codes == column.values.index(error), where, name, cause)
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


def within(number: int, limit: int, noun: str, source: str) -> None:
    if number > limit:
        raise InputError(f"{source} has {number:,} {noun}, and the limit is {limit:,}. Check the columns, or split it.")


def refuse(wrong: NDArray[np.bool_], where: Where, column: str, cause: str) -> None:
    if wrong.any():
        raise InputError(f"{where(int(wrong.argmax()), column)}: {cause}")
