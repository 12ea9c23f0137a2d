"""The audit trail's hash chain."""

from typing import Any

from analysis.canonical import digest

START = "0" * 64


def event_hash(previous: str, number: int, time: str, actor: str, action: str, details: dict[str, Any]) -> str:
    return digest(
        {"previous": previous, "number": number, "time": time, "actor": actor, "action": action, "details": details}
    )
