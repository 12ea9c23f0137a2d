"""Reading settings from the environment. A value is never repeated in a message, since it may hold a password."""

import json
import os
from collections.abc import Callable
from typing import Any, TypeVar

from analysis.errors import InputError

Value = TypeVar("Value")


def parsed(name: str, parse: Callable[[str], Value], expected: str) -> Value:
    try:
        return parse(os.environ[name])
    except (ValueError, TypeError):
        raise InputError(f"The environment variable {name} must be {expected}.") from None


def whole(name: str, default: int) -> int:
    return parsed(name, int, "a whole number") if os.environ.get(name) else default


def json_object(name: str) -> dict[str, Any]:
    return parsed(name, lambda text: {**json.loads(text)}, "a JSON object")
