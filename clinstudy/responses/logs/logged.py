"""A response from a log, and what the readers of logs share."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from analysis.errors import InputError
from analysis.origins import Origin
from analysis.tables import Notify
from clinstudy.studies.conversations import Message
from generation.endpoints.replies import Reply

# Only these are sealed. A request's other fields may hold a user's id, a key or an address.
SETTINGS = (
    "temperature", "top_p", "top_k", "seed", "max_tokens", "max_completion_tokens", "frequency_penalty",
    "presence_penalty", "reasoning_effort", "reasoning_tokens", "verbosity",
)  # fmt: skip
MOST_NAMED = 20
MOST_CHARACTERS = 200  # of a setting, or of why a request failed


@dataclass(frozen=True)
class LoggedResponse:
    case: str
    condition: str
    messages: list[Message]  # empty if the log does not hold the prompt
    reply: Reply
    date: str
    knows_settings: bool  # none at all may also mean the provider's defaults
    line: int
    where: str

    @property
    def origin(self) -> Origin:
        origin = self.reply.origin(self.date)
        if not self.knows_settings:
            del origin["settings"]
        return origin


def settings_in(request: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _unquoted(request[name]) for name in SETTINGS if _is_setting(request.get(name))}


def _unquoted(value: Any) -> Any:
    is_number = isinstance(value, str) and re.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?", value)
    return json.loads(value) if is_number else value


def _is_setting(value: object) -> bool:
    if isinstance(value, str):
        return len(value) <= MOST_CHARACTERS
    return isinstance(value, int | float) and abs(value) < 2**53 and math.isfinite(value)


@contextmanager
def expecting(what: str, where: str) -> Iterator[None]:
    """A field that is absent, or of another type, is the file's fault."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
        raise InputError(f"{where}: this is not {what}.") from None


def failure(place: str, cause: str) -> str:
    """On one line, with nothing for a terminal to act on."""
    said = "".join(filter(str.isprintable, " ".join(cause.split())))
    return f"{place} ({said[:MOST_CHARACTERS].rstrip('.')})"


def name_failures(name: str, failures: Sequence[str], notify: Notify, *, others_succeeded: bool) -> None:
    if not failures:
        return
    more = f"; and {len(failures) - MOST_NAMED:,} more" if failures[MOST_NAMED:] else ""
    named = f"{'; '.join(failures[:MOST_NAMED])}{more}."
    if not others_succeeded:
        raise InputError(f"No request in {name} has a response: {named}")
    notify(f"Left out of {name}, as they have no response: {named}")
