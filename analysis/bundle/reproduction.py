"""Comparing a bundle's results with today's, allowing for the corrections since then and for nothing else."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple

from analysis.bundle.compare import differences
from analysis.method import Correction, History

Kind = Literal["changed", "added", "removed"]
Row = dict[str, Any]

# These hold the top-level tables again, so a table's name stands for its copies in them too.
REPEATING = ("other_questions", "other_predictors", "by_model", "sensitivity")
# What was sealed. A correction may add to it, but can neither change it nor take it away.
SEALED_TEST = ("outcome", "question", "predictor", "comparison", "stratum", "test", "alpha")
SEALED = ("plan", "plan.*", "primary", "secondary", *(f"primary.{name}" for name in SEALED_TEST))


@dataclass(frozen=True)
class Place:
    """Where a value stands in the results."""

    keys: tuple[str, ...] = ()
    shown: str = ""  # the keys with each row's labels, for people
    fields: Mapping[str, Any] = field(default_factory=dict)  # those of the rows that it stands in

    def at_key(self, key: str, row: Row) -> "Place":
        return Place((*self.keys, key), f"{self.shown}.{key}" if self.shown else key, {**self.fields, **row})

    def at_row(self, label: str, row: Row) -> "Place":
        return replace(self, shown=f"{self.shown}[{label}]", fields={**self.fields, **row})

    @property
    def name(self) -> str:
        return ".".join(self.keys)

    def names(self) -> Iterator[str]:
        for depth, key in enumerate(self.keys):
            yield ".".join(self.keys[depth:])
            if key not in REPEATING:
                break


class Change(NamedTuple):
    kind: Kind
    place: Place
    stored: Any
    recomputed: Any

    def __str__(self) -> str:
        if self.kind == "added":
            return f"{self.place.shown} is missing"
        if self.kind == "removed":
            return f"{self.place.shown} does not follow from the records"
        return f"{self.place.shown} is {brief(self.stored)}, but the records give {brief(self.recomputed)}"


class Corrected(NamedTuple):
    """A result that a correction accounts for, with both of its values. None also stands for no value."""

    version: int
    reason: str
    kind: Kind
    result: str
    stored: Any
    recomputed: Any


class Reproduction(NamedTuple):
    failures: list[Change]
    corrected: list[Corrected]


def brief(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 120 else f"{text[:117]}..."


def compare_results(stored: Row, recomputed: Row, history: History, corrections: Sequence[Correction]) -> Reproduction:
    """`corrections` are those that came after the stored results, and that concern this study."""
    found = Reproduction([], [])
    for change in _changes(stored, recomputed, Place(), history):
        if correction := next((each for each in corrections if _accounts_for(each, change)), None):
            values = (change.kind, change.place.shown, change.stored, change.recomputed)
            found.corrected.append(Corrected(correction.version, correction.reason, *values))
        else:
            found.failures.append(change)
    return found


def _accounts_for(correction: Correction, change: Change) -> bool:
    place = change.place
    if _is_sealed(change):
        return False
    patterns = {"changed": correction.changed, "added": correction.added, "removed": correction.removed}[change.kind]
    named = any(fnmatchcase(name, pattern) for name in place.names() for pattern in patterns)
    return named and all(place.fields.get(key) in values for key, values in correction.where.items())


def _is_sealed(change: Change) -> bool:
    is_new_field = change.kind == "added" and not change.place.shown.endswith("]")
    return not is_new_field and any(fnmatchcase(change.place.name, pattern) for pattern in SEALED)


def _changes(stored: Any, recomputed: Any, place: Place, history: History) -> Iterator[Change]:
    if isinstance(stored, dict) and isinstance(recomputed, dict):
        yield from _changed_fields(stored, recomputed, place, history)
    elif _is_table(stored) and _is_table(recomputed):
        yield from _changed_rows(stored, recomputed, place, history)
    elif any(differences(stored, recomputed, place.name)):
        yield Change("changed", place, stored, recomputed)


def _changed_fields(stored: Row, recomputed: Row, place: Place, history: History) -> Iterator[Change]:
    for key in recomputed | stored:
        inner = place.at_key(key, recomputed)
        if history.is_wording(inner.name):
            continue
        if key not in stored:
            yield Change("added", inner, None, recomputed[key])
        elif key in recomputed:
            yield from _changes(stored[key], recomputed[key], inner, history)
        # An empty section holds no result, so its absence from the recomputed results is not a change.
        elif stored[key] not in (None, [], {}):
            yield Change("removed", inner, stored[key], None)


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(row, dict) for row in value)


def _changed_rows(stored: list[Row], recomputed: list[Row], place: Place, history: History) -> Iterator[Change]:
    """Rows are matched by their labels, so one that comes or goes leaves all the others to be checked."""
    labels = _labels(stored, recomputed, place, history)
    then = _by_labels(stored, labels)
    now = _by_labels(recomputed, labels)
    for identity, row in (then | now).items():
        values, occurrence = identity
        words = [value for value in values if value]
        if occurrence or not words:
            words.append(str(occurrence))
        inner = place.at_row(", ".join(words), row)
        if identity not in then:
            yield Change("added", inner, None, row)
        elif identity not in now:
            yield Change("removed", inner, row, None)
        else:
            yield from _changed_fields(then[identity], row, inner, history)


def _labels(stored: list[Row], recomputed: list[Row], place: Place, history: History) -> list[str]:
    """A label counts if both sides have it: one that rows have gained since is a new field like any other."""
    sides = [rows for rows in (stored, recomputed) if rows]
    labels = [label for label in history.labels if all(any(label in row for row in rows) for rows in sides)]
    if labels or len(stored) == len(recomputed):
        return labels
    # A row was added or removed, so rows cannot be paired by position. Pair them by their prose fields instead.
    return [key for key in sides[-1][0] if history.is_wording(f"{place.name}.{key}")]


def _by_labels(rows: list[Row], labels: Sequence[str]) -> dict[tuple[tuple[str | None, ...], int], Row]:
    """Each row by its labels' values, and by how many rows before it have the same."""
    seen: Counter[tuple[str | None, ...]] = Counter()
    found = {}
    for row in rows:
        values = tuple(None if row.get(label) is None else str(row[label]) for label in labels)
        found[values, seen[values]] = row
        seen[values] += 1
    return found
