"""Cutting a long text into pieces that each fit a row. Excel hides whatever passes a row's 409 points."""

import re
from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

MAX_LINES = 20
CONTINUES = "[continues below]"
# Widths in digits, which is Excel's unit. They err on the wide side: a spare line costs less than a hidden one.
_WIDE = re.compile(r"[A-Zmw@%&]")
_DOUBLE = re.compile(r"[^\x00-\u052f]")
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ufffe\uffff]")
# Spreadsheet programs read _x0041_ as the letter A, and XlsxWriter takes <r> for its own markup.
# A joiner of no width keeps both as written.
_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)|<(?=r>)")


class Piece(NamedTuple):
    text: str
    lines: int


def writable(text: str) -> str:
    return _ESCAPE.sub("\\g<0>\u2060", _UNWRITABLE.sub(" ", text.replace("\t", "    ")))


def right_to_left(text: str) -> bool:
    """By most of its letters, since the first may be a drug's name or the speaker's label."""
    return not text.isascii() and len(_RIGHT_TO_LEFT.findall(text)) > len(re.findall("[A-Za-z]", text))


def width_of(text: str) -> float:
    return (
        0.92 * len(text) + 0.7 * len(_WIDE.findall(text)) + (0 if text.isascii() else 1.3 * len(_DOUBLE.findall(text)))
    )


def lines_of(paragraph: str, width: float) -> int:
    """Wrapping leaves about half a word free on each line, and a long word may leave most of one."""
    needed = width_of(paragraph)
    if needed <= width:
        return 1
    return ceil(needed / (width - 5)) + sum(len(word) > 20 for word in paragraph.split())


def pieces(text: str, width: float, most_lines: int = MAX_LINES) -> list[Piece]:
    done: list[Piece] = []
    current: list[str] = []
    used = 0
    for paragraph in writable(text).split("\n"):
        for part, lines in _parts(paragraph, width, most_lines):
            if used + lines > most_lines:
                done.append(Piece("\n".join(current), used))
                current, used = [], 0
            current.append(part)
            used += lines
    return [*done, Piece("\n".join(current), used)]


def continued(text: list[Piece]) -> list[Piece]:
    """Marks each piece but the last, so that a gap at its foot is not taken for the text's end."""
    return [*(Piece(f"{piece.text.rstrip()}\n{CONTINUES}", piece.lines + 1) for piece in text[:-1]), text[-1]]


def _parts(paragraph: str, width: float, most_lines: int) -> Iterator[Piece]:
    """Halves a paragraph that is too long for one row, at a space if it has one."""
    if (lines := lines_of(paragraph, width)) <= most_lines:
        yield Piece(paragraph, lines)
        return
    middle = len(paragraph) // 2
    cut = paragraph.rfind(" ", middle // 2, middle) + 1 or middle
    yield from _parts(paragraph[:cut], width, most_lines)
    yield from _parts(paragraph[cut:], width, most_lines)
