"""Where a response came from, if no local model wrote it: a hosted model, another program, or a person."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, TypedDict

from analysis.number_text import counted


class Origin(TypedDict, total=False):
    """It is sealed with the response. What is not known is left out."""

    author: Literal["person", "model"]
    endpoint: str  # by its name, and only if clinstudy itself sent the request
    model: str  # the version that answered
    system_fingerprint: str
    date: str
    settings: dict[str, float | int | str]
    finish_reason: str
    input_tokens: int
    output_tokens: int
    reasoning_sha256: str


def origins_in_words(origins: Sequence[Origin]) -> str:
    """One condition's responses, for a methods section."""
    if not any(origins):
        return ""
    if all(origin.get("author") == "person" for origin in origins):
        return "Written by a person."
    models = Counter(origin.get("model") or origin.get("author") or "not recorded" for origin in origins)
    settings = Counter(_settings_in_words(origin) for origin in origins if "settings" in origin)
    dates = sorted(origin["date"][:10] for origin in origins if "date" in origin)
    facts = {
        "Model version": _tallied(models),
        "Endpoint": ", ".join(sorted({origin["endpoint"] for origin in origins if "endpoint" in origin})),
        "Date": " to ".join(dict.fromkeys(dates[:1] + dates[-1:])),
        "Settings": _tallied(settings),
        "Finish reason": _tallied(Counter(each["finish_reason"] for each in origins if "finish_reason" in each)),
        "Tokens in": _total(origin["input_tokens"] for origin in origins if "input_tokens" in origin),
        "Tokens out": _total(origin["output_tokens"] for origin in origins if "output_tokens" in origin),
    }
    return " ".join(f"{label}: {words}." for label, words in facts.items() if words)


def _settings_in_words(origin: Origin) -> str:
    return (
        ", ".join(f"{name} {value}" for name, value in sorted(origin["settings"].items())) or "the provider's defaults"
    )


def _tallied(counts: Counter[str]) -> str:
    if len(counts) == 1:
        return next(iter(counts))
    return "; ".join(f"{name} ({counted(count, 'response')})" for name, count in sorted(counts.items()))


def _total(counts: Iterable[int]) -> str:
    listed = list(counts)
    return f"{sum(listed):,}" if listed else ""
