"""Users' names, shortened to fit a figure and still told apart."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from os.path import commonprefix

WIDTH = 26


def short_names(names: Iterable[str], width: int = WIDTH) -> dict[str, str]:
    """No two names get the same label."""
    whole = {name: " ".join("".join(c if c.isprintable() else " " for c in name).split()) for name in names}
    labels = {name: _ends(text, _room(text, width)) for name, text in whole.items()}
    for alike in _clashes(labels):
        first_difference = len(commonprefix([whole[name] for name in alike]))
        labels |= {name: _around(whole[name], first_difference, _room(whole[name], width)) for name in alike}
    while clashes := _clashes(labels):
        labels |= {name: f"{labels[name]} ({number})" for number, name in enumerate(clashes[0], 1)}
    return labels


def printed_length(text: str) -> int:
    """Chinese, Japanese and Korean characters count double."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def _room(text: str, width: int) -> int:
    return width * len(text) // printed_length(text) if text else width


def _ends(text: str, room: int) -> str:
    tail = (room - 1) * 9 // 20
    return text if len(text) <= room else f"{text[: room - tail - 1]}…{text[len(text) - tail :]}"


def _around(text: str, position: int, room: int) -> str:
    if len(text) <= room:
        return text
    head = room // 4
    start = max(head, position - head)
    end = start + room - head - 2
    return f"{text[:head]}…{text[start:end]}{'…' if end < len(text) else ''}"


def _clashes(labels: dict[str, str]) -> list[list[str]]:
    names_of = defaultdict(list)
    for name, label in labels.items():
        names_of[label].append(name)
    return [names for names in names_of.values() if len(names) > 1]
