"""What a chat completion holds: the answer, the reasoning behind it, and how it came about."""

import re
from dataclasses import dataclass, field
from typing import Any, cast

from analysis.canonical import sha256
from analysis.origins import Origin
from analysis.tables import cell_text, valid_text

FILTERED, REFUSED, CUT_OFF = "content_filter", "refusal", "length"  # finish reasons
_TAG = "think|thinking|thought|reasoning"
# Some templates put the opening tag in the prompt, so that only the closing one comes back.
_REASONING = re.compile(rf"\s*(?:<(?:{_TAG})>(.*?)(?:</(?:{_TAG})>|\Z)|(.*?)</think>)", re.DOTALL)


@dataclass(frozen=True)
class Reply:
    text: str
    reasoning: str = ""
    finish_reason: str = ""
    model: str = ""  # the version, as the server names it
    system_fingerprint: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # as they were sent

    def origin(self, date: str) -> Origin:
        facts = {
            "author": "model",
            "model": self.model,
            "system_fingerprint": self.system_fingerprint,
            "date": date,
            "settings": self.settings,
            "finish_reason": self.finish_reason,
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "reasoning_sha256": self.reasoning and sha256(self.reasoning),
        }
        return cast(Origin, {name: value for name, value in facts.items() if value not in (None, "")})


def read_completion(completion: Any) -> Reply:
    """Raises LookupError, TypeError or AttributeError if it is not one."""
    choice, usage = completion["choices"][0], completion.get("usage") or {}
    message = choice.get("message") or {}
    if "message" not in choice and choice.get("finish_reason") != FILTERED:
        raise KeyError("message")
    thought, text = split_reasoning(_text_of(message.get("content"), "text"))
    apart = message.get("reasoning_content") or message.get("reasoning") or _thinking_parts(message.get("content"))
    refusal = message.get("refusal")
    return Reply(
        text=valid_text(text or refusal or "").strip(),
        reasoning=valid_text("\n\n".join(filter(None, (_text_of(apart, "text"), thought)))).strip(),
        finish_reason=REFUSED if refusal else _label(choice.get("finish_reason")),
        model=_label(completion.get("model")),
        system_fingerprint=_label(completion.get("system_fingerprint")),
        input_tokens=_count(usage.get("prompt_tokens")),
        output_tokens=_count(usage.get("completion_tokens")),
    )


def split_reasoning(content: str) -> tuple[str, str]:
    """The reasoning that a model wrote before its answer, and the answer."""
    found = _REASONING.match(content)
    return (found[1] or found[2] or "", content[found.end() :]) if found else ("", content)


def _text_of(content: Any, kind: str) -> str:
    if isinstance(content, list):
        return "".join(_text_of(part[kind], "text") for part in content if part.get("type") == kind)
    return "" if content is None else "".join([content])  # Joining refuses anything but text.


def _thinking_parts(content: Any) -> str:
    return _text_of(content, "thinking") if isinstance(content, list) else ""


def _label(value: object) -> str:
    return valid_text(value)[:200] if isinstance(value, str) else ""


def _count(value: object) -> int | None:
    digits = cell_text(value)
    return int(digits) if re.fullmatch(r"[0-9]{1,9}", digits) else None
