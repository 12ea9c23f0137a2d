"""What a user says about how their file is to be read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from analysis.errors import InputError
from analysis.tables.cells import shown


@dataclass(frozen=True)
class Reading:
    # The file's heading for each of our columns. `a.b.0` is a nested field, and "" leaves our column out.
    columns: Mapping[str, str] = field(default_factory=dict)
    sheet: str = ""
    encoding: str = ""

    @classmethod
    def from_options(cls, pairs: Iterable[str], sheet: str = "", encoding: str = "") -> Self:
        """From pairs written OURS=THEIRS, as the commands and the API take them."""
        columns: dict[str, str] = {}
        for pair in pairs:
            ours, equals, theirs = map(str.strip, pair.partition("="))
            if not ours or not equals:
                raise InputError(f"{shown(pair)} is not of the form OURS=THEIRS, such as prompt=Question.")
            if columns.setdefault(ours, theirs) != theirs:
                raise InputError(f"The column {shown(ours)} is given twice. Keep one.")
        return cls(columns, sheet, encoding)

    def with_nested(self, record: dict[str, Any]) -> dict[str, Any]:
        """The record, and under its path each nested field that was asked for."""
        for path in self.columns.values():
            if "." in path and path not in record and (value := nested(record, path)) is not None:
                record = record | {path: value}
        return record


AS_IT_IS = Reading()


def nested(value: Any, path: str) -> Any:
    """What stands at a path such as `choices.0.text`, or None. A key may itself hold dots, as `gpt-4.1` does."""
    if isinstance(value, list):
        value = {str(index): item for index, item in enumerate(value)}
    if not isinstance(value, dict):
        return None
    if path in value:
        return value[path]
    inner = (nested(item, path[len(key) + 1 :]) for key, item in value.items() if path.startswith(f"{key}."))
    return next((found for found in inner if found is not None), None)
