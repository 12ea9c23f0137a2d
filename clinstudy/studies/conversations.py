"""A case's conversation, however its file spells it."""

import re

from analysis.errors import InputError
from analysis.tables import name_key, valid_text
from clinstudy.studies.contents import content_text, decoded, fields_of, wrapping

Message = dict[str, str]
ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "model": "assistant",
    "ai": "assistant",
}
# Text that only begins with a bracket, or a pasted JSON lab result, is an ordinary prompt.
_MESSAGES = re.compile(r"""\s*(\{\s*["']messages["']\s*:\s*)?\[\s*\{.{0,200}?["'](role|content)["']\s*:""", re.I | re.S)


def parse_prompt(value: object, where: str = "The prompt") -> list[Message]:
    """Text, a list of messages, or such a list as JSON text, as `[{"role": ..., "content": ...}]`."""
    if isinstance(value, str):
        wrapped = decoded(value, where) if _MESSAGES.match(value) else wrapping(value, where)
        value = [{"role": "user", "content": value}] if wrapped is None else wrapped
    value = _messages_in(value)
    if not isinstance(value, list):
        raise InputError(f"{where}: a prompt is text, or a list of messages that each have a role and a content.")
    messages = [_message(item, f"{where}, message {number}") for number, item in enumerate(value, 1)]
    if not any(message["role"] == "user" and message["content"] for message in messages):
        raise InputError(f"{where}: the prompt has no text from the user.")
    return messages


def spoken(messages: list[Message]) -> list[tuple[str, list[str]]]:
    """Equal for two conversations that differ only in spacing and system messages."""
    return [(message["role"], message["content"].split()) for message in messages if message["role"] != "system"]


def _messages_in(value: object) -> object:
    """One message, or the parts of one, make a conversation too."""
    fields = fields_of(value)
    if "messages" in fields or "role" in fields:
        return fields.get("messages", [value])
    if isinstance(value, list) and value and all("type" in fields_of(part) for part in value):
        return value if any("role" in fields_of(part) for part in value) else [{"role": "user", "content": value}]
    return value


def _message(item: object, where: str) -> Message:
    fields = fields_of(item)
    role = fields.get("role")
    content = fields.get("content")
    if isinstance(content, list):
        content = content_text(content, where)
    if not isinstance(role, str) or not isinstance(content, str):
        raise InputError(f"{where}: a message needs a role and a content, both as text.")
    if name_key(role) not in ROLES:
        raise InputError(f"{where}: {role[:30]!r} is not a role. Use system, user or assistant.")
    return {"role": ROLES[name_key(role)], "content": valid_text(content).replace("\r\n", "\n").strip()}
