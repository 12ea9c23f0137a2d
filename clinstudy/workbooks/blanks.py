"""The cells that a rater fills in on a form, and what may be typed into each.

A spreadsheet completes what is typed from the other texts in its column: below "MRI first", MRI and Enter give
"MRI first". Questions share a column, so their labels are settled together, and none begins with another answer.
Numbers are never completed, so they are kept as numbers, and no label begins with a digit.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from analysis.errors import InputError
from analysis.questions import ABSTAIN, Cell, Item, Option
from analysis.questions.base import NOT_APPLICABLE
from analysis.questions.choice import NONE_OF_THESE
from analysis.questions.preference import TIE
from clinstudy.workbooks.text_pieces import writable

ANSWER, PICK, WORDS = "Answer here", "Pick here", "Write here"
COLUMNS = {"pick": PICK, "words": WORDS}  # A lone letter begins too many answers to share their column.
TICK = "Yes"
SHORT_NOT_APPLICABLE = "N/A"  # "Not applicable" begins with "No".
WAYS_OUT = (ABSTAIN, NOT_APPLICABLE.value)
TYPED_FREELY = ("number", "order", "words")
RANKING_STARTS = (">", "=", ">…", "=…")  # what follows a ranking's first letter; "…" stands for the rest
_DATE_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d+:\d\d:\d\d")


class Blank(NamedTuple):
    column: str
    kind: str
    item: str
    entry: str  # its cell's, or "numbered" for a list whose labels had to be put in brackets
    labels: dict[str, str]  # the values of its dropdown list, by label
    synonyms: dict[str, str]  # the values of what else may be typed
    caption: str = ""  # of one among several ticks
    unit: str = ""

    @property
    def holds_numbers(self) -> bool:
        return self.entry in ("points", "number", "numbered")

    def shown(self, chosen: Sequence[str]) -> str:
        """What the cell holds for a stored answer, which picks these values."""
        label = next((label for label, value in self.labels.items() if value in chosen), "")
        return label or (writable(chosen[0]) if self.entry in TYPED_FREELY else "")

    def value_of(self, typed: str) -> str:
        """Empty for a tick that is answered with No."""
        known = self.synonyms | {folded(label): value for label, value in self.labels.items()}
        if folded(typed) in known:
            return known[folded(typed)]
        if self.holds_numbers and _DATE_OR_TIME.match(typed):
            raise InputError("The spreadsheet turned this into a date or a time. Clear the cell, and type a number.")
        if self.entry not in TYPED_FREELY:
            raise InputError(f"{typed[:30]!r} is not an answer to this question. Choose {' · '.join(self.labels)}.")
        return typed.removesuffix("%") if self.unit == "%" else typed


def folded(text: str) -> str:
    return " ".join(text.casefold().split())


def blanks_for(cells: Mapping[Item, Cell]) -> dict[tuple[str, str], list[Blank]]:
    """By the item's key. An item has one blank, or one for each option where several can be chosen."""
    plain = [(blank, cell) for item, cell in cells.items() for blank in _as_written(item, cell)]
    shared = [blank for blank, _ in plain if blank.column == ANSWER]
    options = {label for blank in shared if blank.entry == "list" for label in _options(blank)}
    fixed = {
        label for blank in shared for label, value in blank.labels.items() if blank.entry != "list" or value in WAYS_OUT
    }
    rankings = [item for item, cell in cells.items() if cell.entry == "order"]
    fixed |= {ANSWER, *(letter + rest for item in rankings for letter in item.letters for rest in RANKING_STARTS)}
    unsafe = {option for option in options if not _stands_apart(option, options, fixed)}
    settled = [
        _numbered(blank, cell.options) if _is_unclear(blank, cell.options, unsafe) else blank for blank, cell in plain
    ]
    found = defaultdict(list)
    for column in (ANSWER, PICK, WORDS):
        in_column = [blank for blank in settled if blank.column == column]
        for blank in _with_safe_synonyms(in_column, fixed if column == ANSWER else {column}):
            found[blank.kind, blank.item].append(blank)
    return found


def _label(option: Option) -> str:
    return SHORT_NOT_APPLICABLE if option.value == NOT_APPLICABLE.value else " ".join(writable(option.label).split())


def _options(blank: Blank) -> list[str]:
    return [label for label, value in blank.labels.items() if value not in WAYS_OUT]


def _as_written(item: Item, cell: Cell) -> list[Blank]:
    labels = {_label(option): option.value for option in cell.options}
    synonyms = {}
    if NOT_APPLICABLE in cell.options:
        synonyms[folded(NOT_APPLICABLE.label)] = NOT_APPLICABLE.value
    if cell.entry in ("pick", "code"):
        synonyms |= {"=": TIE, "equal": TIE}
    whole = Blank(COLUMNS.get(cell.entry, ANSWER), *item.key, cell.entry, labels, synonyms, unit=cell.unit)
    if cell.entry != "ticks":
        return [whole]
    ticks = []
    for option in cell.options:
        if option.value not in WAYS_OUT:
            words = {"x": option.value, "no": ""}
            ticks.append(whole._replace(labels={TICK: option.value}, synonyms=words, caption=option.label))
    ways_out = {label: value for label, value in labels.items() if value in WAYS_OUT}
    return [
        tick._replace(labels=tick.labels | ways_out, synonyms=tick.synonyms | synonyms)
        if tick.labels[TICK] == NONE_OF_THESE.value
        else tick
        for tick in ticks
    ]


def _begins_with(text: str, start: str) -> bool:
    """Blind to spaces, which a ranking may be typed with."""
    text, start = ("".join(each.casefold().split()) for each in (text, start))
    return text != start and text.startswith(start)


def _overlaps(text: str, others: Iterable[str]) -> bool:
    return any(_begins_with(text, other) or _begins_with(other, text) for other in others)


def _stands_apart(option: str, options: Collection[str], fixed: Collection[str]) -> bool:
    """Of "No" and "No harm", the shorter stays as it is, since it is the one that raters type."""
    extends_another = any(_begins_with(option, other) for other in options if other)
    return option[:1].isalpha() and not (extends_another or _overlaps(option, fixed))


def _is_unclear(blank: Blank, options: Sequence[Option], unsafe: set[str]) -> bool:
    read_alike = len(set(map(folded, blank.labels))) < len(options)
    return blank.entry == "list" and (read_alike or not unsafe.isdisjoint(blank.labels))


def _numbered(blank: Blank, options: Sequence[Option]) -> Blank:
    """No text in brackets begins with another, as long as its only closing bracket is at its end."""
    own = [option for option in options if option.value not in WAYS_OUT]
    labels = {f"[{n}: {_label(option).replace(']', ')')}]": option.value for n, option in enumerate(own, 1)}
    labels |= {_label(option): option.value for option in options if option.value in WAYS_OUT}
    words = [folded(_label(option)) for option in own]
    synonyms = {
        word: option.value
        for word, option in zip(words, own, strict=True)
        if word[:1].isalpha() and words.count(word) == 1 and word not in map(folded, labels)
    }
    # Among options such as "2 days", a typed 2 could mean the place or the option.
    if not any(character.isdigit() for word in words for character in word):
        synonyms |= {str(n): option.value for n, option in enumerate(own, 1)}
    return blank._replace(entry="numbered", labels=labels, synonyms=synonyms | blank.synonyms)


def _with_safe_synonyms(blanks: Sequence[Blank], fixed: Collection[str]) -> list[Blank]:
    """Keeps those that cannot be completed to another answer, and to which no other answer can be."""
    labels = {*fixed, *(label for blank in blanks for label in blank.labels)}
    words = {word for blank in blanks for word in blank.synonyms}
    safe = {
        word
        for word in words
        if word.isdigit() or not (_overlaps(word, labels) or any(_begins_with(word, other) for other in words))
    }
    return [
        blank._replace(synonyms={word: value for word, value in blank.synonyms.items() if word in safe})
        for blank in blanks
    ]
