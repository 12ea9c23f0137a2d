"""A case's conversation, however its file spells it."""

import ast
import re

from analysis.errors import InputError
from analysis.tables import name_key, parse_json, valid_text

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
_LONGEST_LITERAL = 200_000


def parse_prompt(value: object, where: str = "The prompt") -> list[Message]:
    """Text, a list of messages, or such a list as JSON text, as `[{"role": ..., "content": ...}]`."""
    if isinstance(value, str):
        value = _decoded(value, where) if _MESSAGES.match(value) else [{"role": "user", "content": value}]
    if isinstance(value, dict):
        value = value.get("messages")
    if not isinstance(value, list):
        raise InputError(f"{where}: a prompt is text, or a list of messages that each have a role and a content.")
    messages = [_message(item, f"{where}, message {number}") for number, item in enumerate(value, 1)]
    if not any(message["role"] == "user" and message["content"] for message in messages):
        raise InputError(f"{where}: the prompt has no text from the user.")
    return messages


def _decoded(text: str, where: str) -> object:
    # pandas writes a list into a cell in Python's spelling, with single quotes.
    if not re.match(r"[\s\[{]+'", text) or len(text) > _LONGEST_LITERAL:
        return parse_json(text, where)
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        raise InputError(
            f"{where}: this looks like a list of messages, but cannot be read. Write it as JSON."
        ) from None


def _message(item: object, where: str) -> Message:
    fields = {name_key(str(key)): value for key, value in item.items()} if isinstance(item, dict) else {}
    role, content = fields.get("role"), fields.get("content")
    if isinstance(content, list):
        if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in content):
            raise InputError(f"{where}: only text can be shown to raters, and this has another kind of content.")
        content = "\n\n".join(part["text"] for part in content)
    if not isinstance(role, str) or not isinstance(content, str):
        raise InputError(f"{where}: a message needs a role and a content, both as text.")
    if name_key(role) not in ROLES:
        raise InputError(f"{where}: {role[:30]!r} is not a role. Use system, user or assistant.")
    return {"role": ROLES[name_key(role)], "content": valid_text(content).replace("\r\n", "\n").strip()}
