"""JSON Lines: one object a line."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from analysis.errors import InputError
from analysis.tables.cells import Structured, cell_text, valid_text
from analysis.tables.files import LIMITS, Limits, Source, lines, source_name, too_many_rows, unpacked
from analysis.tables.header import Grid, Match, Wanted

MAX_NESTING = 32
MAX_KEYS = 1_000
_MAY_BE_INVALID = re.compile(r"\\u(0000|[dD][89a-fA-F])")


def parse_json(text: str, where: str) -> Any:
    """JSON whose strings are all valid text, nested at most MAX_NESTING deep."""
    try:
        value = json.loads(text, strict=False)
        if text.count("[") + text.count("{") > MAX_NESTING or _MAY_BE_INVALID.search(text):
            return _checked(value, MAX_NESTING)
        return value
    except RecursionError:
        raise InputError(f"{where}: the JSON is nested deeper than the limit of {MAX_NESTING} levels.") from None
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
        raise InputError(f"{where}: this is not valid JSON ({cause}).") from None
    except ValueError:
        raise InputError(f"{where}: the JSON holds a number that is too long.") from None


def _checked(value: Any, levels_left: int) -> Any:
    if isinstance(value, str):
        return valid_text(value)
    if not isinstance(value, list | dict):
        return value
    if not levels_left:
        raise RecursionError
    if isinstance(value, list):
        return [_checked(item, levels_left - 1) for item in value]
    return {valid_text(key): _checked(item, levels_left - 1) for key, item in value.items()}


def read_jsonl(source: Source, limits: Limits = LIMITS) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's number and object, for records that are not flat."""
    with unpacked(source) as stream:
        yield from _objects(stream, source_name(source), limits)


def _objects(stream: IO[bytes], name: str, limits: Limits) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines(stream, name, limits), 1):
        if number > limits.rows:
            raise too_many_rows(name, limits)
        # Files joined end to end have a byte order mark inside.
        if line := line.lstrip("\ufeff").strip():
            if line == "{" or not line.startswith("{"):
                raise InputError(f"{name}, line {number}: each line must be one whole JSON object (JSON Lines).")
            yield number, parse_json(line, f"{name}, line {number}")


def jsonl_grid(stream: IO[bytes], name: str, wanted: Wanted, limits: Limits) -> Grid:
    """A key may first appear on any line, so a first pass reads on until every wanted column has been seen."""
    keys: dict[str, Match | None] = {}
    named = {*wanted.required, *wanted.optional}
    for _, record in _objects(stream, name, limits):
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
    rows = _rows(stream, name, wanted, limits, list(header), other_keys)
    return Grid(list(header.values()), rows, name, unit="line", other_keys=other_keys)


def _rows(
    stream: IO[bytes], name: str, wanted: Wanted, limits: Limits, header: list[str], other_keys: dict[str, None]
) -> Iterator[tuple[int, list[str]]]:
    layouts: dict[tuple[str, ...], list[str | None]] = {}
    for number, record in _objects(stream, name, limits):
        record = wanted.reading.with_nested(record)
        keys = tuple(record)
        if keys not in layouts:
            if len(layouts) > MAX_KEYS:
                layouts.clear()
            found = wanted.positions(keys, f"{name}, line {number}")
            layouts[keys] = [keys[found[column]] if column in found else None for column in header]
            if len(other_keys) < MAX_KEYS:
                other_keys |= dict.fromkeys(key for key in keys if key not in layouts[keys])
        if record and not any(layouts[keys]):
            raise wanted.no_header(f"{name}, line {number}", [keys])
        cells = [cell_text(record[key]) if key else "" for key in layouts[keys]]
        if Structured in map(type, cells):
            _refuse_structure(dict(zip(header, cells, strict=True)), wanted, f"{name}, line {number}")
        yield number, cells


def _refuse_structure(cells: dict[str, str], wanted: Wanted, where: str) -> None:
    for column, cell in cells.items():
        if isinstance(cell, Structured) and column not in wanted.verbatim and column not in wanted.lenient:
            raise InputError(f"{where}, column {column!r}: this is a list or an object. Give one text or number.")
