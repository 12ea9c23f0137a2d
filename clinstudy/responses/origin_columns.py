"""The columns in which a file says where its responses came from."""

import re
from datetime import UTC, datetime

from analysis.origins import Origin
from analysis.tables import Row, name_key, parse_json

AUTHOR, MODEL, DATE, SETTINGS = "origin.author", "origin.model", "origin.date", "origin.settings"
FINISH, TOKENS_IN, TOKENS_OUT = "origin.finish_reason", "origin.input_tokens", "origin.output_tokens"
LABELS = {
    MODEL: "Model version",
    DATE: "Date",
    SETTINGS: "Settings",
    FINISH: "Finish reason",
    TOKENS_IN: "Tokens in",
    TOKENS_OUT: "Tokens out",
    AUTHOR: "Author (person or model)",
}
MAX_LENGTH = 1_000


def origin_in(row: Row) -> Origin:
    origin: Origin = {}
    if row.table.found.isdisjoint(LABELS):
        return origin
    for column in LABELS:
        if len(row[column]) > MAX_LENGTH:
            raise row.error(column, f"this may have at most {MAX_LENGTH:,} characters.")
    if author := name_key(row[AUTHOR]):
        if author not in ("person", "human", "model"):
            raise row.error(AUTHOR, "write person or model, or leave the cell empty.")
        origin["author"] = "model" if author == "model" else "person"
    if row[MODEL]:
        origin["model"] = row[MODEL]
    if row[DATE]:
        origin["date"] = _date(row)
    if row[SETTINGS].strip():
        origin["settings"] = _settings(row)
    if row[FINISH]:
        origin["finish_reason"] = row[FINISH].lower()
    if (tokens := _tokens(row, TOKENS_IN)) is not None:
        origin["input_tokens"] = tokens
    if (tokens := _tokens(row, TOKENS_OUT)) is not None:
        origin["output_tokens"] = tokens
    return origin


def _date(row: Row) -> str:
    if re.fullmatch(r"\d{10}", row[DATE]):  # seconds since 1970, as providers give it
        return datetime.fromtimestamp(int(row[DATE]), UTC).date().isoformat()
    try:
        return datetime.fromisoformat(row[DATE]).date().isoformat()
    except ValueError:
        raise row.error(DATE, "write the date like 2026-03-31, so that day and month cannot be mistaken.") from None


def _settings(row: Row) -> dict[str, float | int | str]:
    text = row[SETTINGS].strip()
    if text.startswith("{"):
        given = parse_json(text, row.where(SETTINGS))
        return {name: value if type(value) is int else str(value) for name, value in given.items() if value is not None}
    pairs = [pair.partition("=") for pair in re.split(r"[;,\n]", text) if pair.strip()]
    if not all(name.strip() and value.strip() for name, _, value in pairs):
        raise row.error(SETTINGS, "write the settings like temperature=0.7; max_tokens=500, or as a JSON object.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _tokens(row: Row, column: str) -> int | None:
    count = row.number(column) if row[column] else None
    if count is not None and not (count.is_integer() and 0 <= count < 1e9):
        raise row.error(column, "a count of tokens is a whole number.")
    return None if count is None else int(count)
