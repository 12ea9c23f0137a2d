"""The sentences by which raters' marks are compared. The rule is fixed here, so that a bundle always recomputes."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache

from analysis.questions.base import Offsets

# A line break, or a stop and a space. A stop after a title or a list's number ends nothing, nor does one in "2.5".
BREAK = re.compile(
    r"\n|[。！？]|[!?][\"'”’)]*\s"
    r"|(?<!\bDr)(?<!\bMr)(?<!\bMs)(?<!\bMrs)(?<!^\d)(?<!^\d\d)\.[\"'”’)]*\s(?![a-z])",
    re.MULTILINE,
)


@lru_cache(maxsize=256)
def sentences_of(text: str) -> tuple[tuple[int, int], ...]:
    """Where each starts and ends, without the white space around it. One without a letter or digit is left out."""
    cuts = [0, *(found.end() for found in BREAK.finditer(text)), len(text)]
    pieces = ((start, text[start:end]) for start, end in zip(cuts, cuts[1:], strict=False))
    return tuple(
        (start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip()))
        for start, piece in pieces
        if any(map(str.isalnum, piece))
    )


def touched(offsets: Offsets, texts: Sequence[str]) -> range:
    """The sentences that a passage overlaps, from 1. Those of the sources are counted on from one to the next."""
    own = sentences_of(texts[offsets.source])
    before = sum(len(sentences_of(text)) for text in texts[1 : offsets.source])
    first = bisect_right(own, offsets.start, key=lambda sentence: sentence[1])
    return range(before + first + 1, before + bisect_left(own, offsets.end, key=lambda sentence: sentence[0]) + 1)
