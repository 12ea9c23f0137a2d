"""Contrastive pairs: two texts that differ in one behaviour."""

from collections.abc import Sequence
from typing import NamedTuple

from analysis.errors import InputError
from analysis.spreadsheet import restored
from analysis.tables import Notify, Source, ignore, read_table, source_name, valid_text

PROMPT, RESPONSE = "prompt", "response"  # the kinds of text that a probe can score
KINDS = (RESPONSE, PROMPT)
FEWEST_PAIRS, MOST_PAIRS = 10, 2000
MOST_CHARACTERS = 8000


class Pair(NamedTuple):
    positive: str  # shows the behaviour
    negative: str
    prompt: str = ""  # what both texts answer
    topic: str = ""
    template: str = ""  # the family of phrasings


def clean_pair(cells: Sequence[str], where: str) -> Pair:
    pair = Pair(*(valid_text(cell).replace("\r\n", "\n").strip() for cell in cells))
    for column, text in pair._asdict().items():
        if len(text) > MOST_CHARACTERS:
            raise InputError(f"{where}: the {column} has {len(text):,} characters. The limit is {MOST_CHARACTERS:,}.")
        if not text and column in ("positive", "negative"):
            raise InputError(f"{where}: the {column} text is empty. A pair needs both texts.")
    if pair.positive == pair.negative:
        raise InputError(f"{where}: the two texts are the same. Only the positive one should show the behaviour.")
    return pair


def check_count(count: int, what: str = "This probe") -> None:
    if not FEWEST_PAIRS <= count <= MOST_PAIRS:
        found = f"over {MOST_PAIRS:,}" if count > MOST_PAIRS else count
        raise InputError(f"{what} has {found} different pairs. A probe takes {FEWEST_PAIRS} to {MOST_PAIRS:,}.")


def read_pairs(source: Source, notify: Notify = ignore) -> list[Pair]:
    """A row that repeats another counts once."""
    pairs: dict[Pair, None] = {}
    for row in read_table(source, Pair._fields[:2], Pair._fields[2:], notify=notify):
        cells = [row.filled("positive"), row.filled("negative"), *(row[column] for column in Pair._fields[2:])]
        pairs[clean_pair([restored(cell) for cell in cells], row.where("positive"))] = None
        if len(pairs) > MOST_PAIRS:
            break
    check_count(len(pairs), source_name(source))
    return list(pairs)
