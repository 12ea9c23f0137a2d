"""A table made of records, each of which names its own fields, as in JSON and Parquet."""

from collections.abc import Callable, Iterator
from typing import Any

from analysis.errors import InputError
from analysis.tables.cells import Structured, cell_text
from analysis.tables.header import Grid, Match, Wanted

MAX_KEYS = 1_000
Records = Iterator[tuple[int, dict[str, Any]]]


def records_grid(records: Callable[[], Records], name: str, unit: str, wanted: Wanted) -> Grid:
    """A key may first appear in any record, so a first pass reads on until every wanted column has been seen."""
    keys: dict[str, Match | None] = {}
    named = {*wanted.required, *wanted.optional}
    for _, record in records():
        record = wanted.reading.with_nested(record)
        if record.keys() <= keys.keys():
            continue
        keys |= {key: wanted.match(key) for key in record}
        if len(keys) > MAX_KEYS:
            raise InputError(f"{name} has more than the limit of {MAX_KEYS:,} different keys.")
        if not wanted.prefixes and named <= {match.column for match in keys.values() if match}:
            break
    if not wanted.is_header(list(keys)):
        raise wanted.no_header(name, [list(keys)])
    names = list(dict.fromkeys(match.name for match in keys.values() if match))
    header = {column: names[index] for column, index in wanted.positions(names, name).items()}
    other_keys = dict.fromkeys(key for key, match in keys.items() if not match or match.name not in header.values())
    rows = _rows(records(), name, unit, wanted, list(header), other_keys)
    return Grid(list(header.values()), rows, name, unit=unit, other_keys=other_keys)


def _rows(
    records: Records, name: str, unit: str, wanted: Wanted, header: list[str], other_keys: dict[str, None]
) -> Iterator[tuple[int, list[str]]]:
    layouts: dict[tuple[str, ...], list[str | None]] = {}
    for number, record in records:
        record = wanted.reading.with_nested(record)
        keys = tuple(record)
        if keys not in layouts:
            if len(layouts) > MAX_KEYS:
                layouts.clear()
            found = wanted.positions(keys, f"{name}, {unit} {number}")
            layouts[keys] = [keys[found[column]] if column in found else None for column in header]
            if len(other_keys) < MAX_KEYS:
                other_keys |= dict.fromkeys(key for key in keys if key not in layouts[keys])
        if record and not any(layouts[keys]):
            raise wanted.no_header(f"{name}, {unit} {number}", [keys])
        cells = [cell_text(record[key]) if key else "" for key in layouts[keys]]
        if Structured in map(type, cells):
            _refuse_structure(dict(zip(header, cells, strict=True)), wanted, f"{name}, {unit} {number}")
        yield number, cells


def _refuse_structure(cells: dict[str, str], wanted: Wanted, where: str) -> None:
    for column, cell in cells.items():
        if isinstance(cell, Structured) and column not in wanted.verbatim and column not in wanted.lenient:
            raise InputError(f"{where}, column {column!r}: this is a list or an object. Give one text or number.")
