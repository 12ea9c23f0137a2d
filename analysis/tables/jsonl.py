"""JSON Lines, with one object a line, and JSON arrays of objects."""

import json
import re
from functools import partial
from itertools import count
from typing import Any

from analysis.errors import InputError
from analysis.tables.cells import valid_text
from analysis.tables.files import LIMITS, MAX_CELL, Limits, Source, source_name, too_many_rows, unpacked
from analysis.tables.header import Grid, Wanted
from analysis.tables.records import Records, records_grid
from analysis.tables.text import Text

MAX_NESTING = 32
_SPACE = re.compile(r"[\s\ufeff]*")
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


def read_jsonl(source: Source, limits: Limits = LIMITS) -> Records:
    """Each line's number and object, for records that are not flat."""
    with unpacked(source) as stream:
        yield from _lines(Text(stream, source_name(source), limits))


def holds_json(text: Text) -> bool:
    is_named = text.name.lower().removesuffix(".gz").endswith((".jsonl", ".json"))
    return is_named or bool(re.match(r'(\[\s*)?\{\s*["}]', text.start()))


def json_grid(text: Text, wanted: Wanted) -> Grid:
    if text.start().startswith("["):
        return records_grid(partial(_items, text), text.name, "item", wanted)
    return records_grid(partial(_lines, text), text.name, "line", wanted)


def _lines(text: Text) -> Records:
    for number, line in enumerate(text.lines(), 1):
        if number > text.limits.rows:
            raise too_many_rows(text.name, text.limits)
        # Files joined end to end have a byte order mark inside.
        if line := line.lstrip("\ufeff").strip():
            where = f"{text.name}, line {number}"
            if line == "{" or not line.startswith("{"):
                raise InputError(
                    f"{where}: each line must be one whole JSON object (JSON Lines), or the file one array of objects."
                )
            yield number, parse_json(line, where)


def _items(text: Text) -> Records:
    """One at a time, so that an array takes no more memory than its longest item, and limits refuse it early."""
    window = _Window(text)
    window.take("[")
    is_closed = window.take("]")
    for number in count(1):
        if is_closed:
            break
        if number > text.limits.rows:
            raise too_many_rows(text.name, text.limits)
        where = f"{text.name}, item {number}"
        yield number, window.take_object(where)
        has_comma = window.take(",")
        is_closed = window.take("]")
        if not has_comma and not is_closed:
            raise InputError(f"{where}: this is not valid JSON (neither a comma nor the closing ] follows the item).")
    if window.next_character():
        raise InputError(f"{text.name} goes on after its JSON array ends. Make it one array.")


class _Window:
    """The unread part of a text, of which at least MAX_CELL characters are at hand until the text ends."""

    def __init__(self, text: Text) -> None:
        self._chunks = text.chunks(MAX_CELL)
        self._held, self._position = "", 0
        self._decoder = json.JSONDecoder(strict=False)

    def next_character(self) -> str:
        """Passes over white space."""
        while True:
            if space := _SPACE.match(self._held, self._position):
                self._position = space.end()
            if len(self._held) - self._position >= MAX_CELL or not (chunk := next(self._chunks, "")):
                return self._held[self._position : self._position + 1]
            self._held, self._position = self._held[self._position :] + chunk, 0

    def take(self, character: str) -> bool:
        if found := self.next_character() == character:
            self._position += 1
        return found

    def take_object(self, where: str) -> dict[str, Any]:
        if self.next_character() != "{":
            raise InputError(f"{where}: each item of the array must be a JSON object, and the array must be closed.")
        start = self._position
        try:
            _, end = self._decoder.raw_decode(self._held, start)
        except (ValueError, RecursionError):
            end = len(self._held)  # parse_json names the cause
        record = parse_json(self._held[start:end], where)
        self._position = end
        return record
