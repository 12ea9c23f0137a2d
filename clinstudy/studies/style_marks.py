"""Marks of style that tell conditions apart. There is no list of them: any sign, word or opening may be one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from math import comb
from typing import NamedTuple

MOST_CASES = 400  # more would take longer, and show no mark that a rater could learn
# The chance of a false alarm in a study, once for words and once for all other marks. Words are so many that, counted
# together with them, no sign would stand out in a small study.
FALSE_ALARMS = 0.025
SHOWN = 8
_EDGE = 3000  # characters read at each end of a longer response

_SIGN = re.compile(r"([^\w\s]|_)\1{0,2}")
_WORD = re.compile(r"[^\W\d_]+(?:['’][a-z]+)?")
_LINE_START = re.compile(r"^[ \t]*(?:(\d+)[.)] |([^\w\s]))", re.MULTILINE)
# The kinds of mark, the most eye-catching first.
SIGN, LINE, LAYOUT, OPENING, ENDING, WORD = range(6)
_WORDING = {
    LINE: "a line that starts with “{}”",
    LAYOUT: "{}",
    OPENING: "the first word “{}”",
    ENDING: "the ending “{}”",
    WORD: "the word “{}”",
}
Mark = tuple[int, str]


class Tell(NamedTuple):
    """A mark, with the number of responses that have it under `condition` and under `other`."""

    mark: Mark
    condition: str
    own_count: int
    other: str
    other_count: int

    @property
    def is_word(self) -> bool:
        return self.mark[0] == WORD

    @property
    def words(self) -> str:
        kind, text = self.mark
        if kind == SIGN:  # Many signs look alike in print.
            return f"“{text}” ({'bold' if text == '**' else unicodedata.name(text[0], 'a sign').lower()})"
        return _WORDING[kind].format(text)


def marks_of(text: str) -> set[Mark]:
    text = text.strip()
    if len(text) > 2 * _EDGE:
        text = f"{text[:_EDGE]} {text[-_EDGE:]}"
    words = _WORD.findall(text.lower())
    marks = {(WORD, word) for word in set(words)}
    marks.update((SIGN, found[0]) for found in _SIGN.finditer(text))
    marks.update((LINE, "1." if number else sign) for number, sign in _LINE_START.findall(text))
    if "\n" in text:
        marks.add((LAYOUT, "more than one line"))
    if words:
        marks.add((OPENING, words[0]))
        marks.add((ENDING, words[-1] if text[-1].isalnum() else text[-1]))
    return marks


def tells(cases: Sequence[dict[str, str]]) -> dict[str, list[Tell]]:
    """Each condition's clearest marks. `cases` gives every case's text under every condition."""
    total = len(cases)
    if not cases:
        return {}
    counts = {name: Counter(mark for case in cases for mark in marks_of(case[name])) for name in cases[0]}
    candidates = list(_candidates(counts, total))
    # Bonferroni's correction, over the comparisons that could have come out as a tell.
    tried = Counter(tell.is_word for tell in candidates)
    found = [
        tell
        for tell in candidates
        if _separates(tell.own_count, tell.other_count, total)
        and _chance(tell.own_count, tell.other_count, total) * tried[tell.is_word] <= FALSE_ALARMS
    ]
    found.sort(key=lambda tell: (tell.is_word, tell.other_count - tell.own_count, tell.mark, tell.other))
    clearest: dict[str, dict[str, Tell]] = {name: {} for name in counts}
    for tell in found:
        clearest[tell.condition].setdefault(tell.mark[1][0] if tell.mark[0] <= LINE else tell.mark[1], tell)
    return {name: list(marks.values())[:SHOWN] for name, marks in clearest.items() if marks}


def described(found: list[Tell]) -> str:
    """Marks with the same counts are named together."""
    groups: dict[str, list[str]] = {}
    for tell in found:
        groups.setdefault(f"{tell.own_count} (against {tell.other_count} of {tell.other})", []).append(tell.words)
    return "; ".join(f"{counts} have {', '.join(marks)}" for counts, marks in groups.items())


def _candidates(counts: dict[str, Counter[Mark]], total: int) -> Iterator[Tell]:
    """The comparisons whose mark is neither too rare nor too common to separate two conditions, however it fell."""
    could_separate = [
        _separates(most := min(both, total), both - most, total) and _chance(most, both - most, total) <= FALSE_ALARMS
        for both in range(2 * total + 1)
    ]
    marks = set().union(*counts.values())
    for name, own in counts.items():
        for other, others in counts.items():
            if other != name:
                yield from (
                    Tell(mark, name, own[mark], other, others[mark])
                    for mark in marks
                    if could_separate[own[mark] + others[mark]]
                )


def _separates(count: int, other_count: int, total: int) -> bool:
    """It lets a rater name the condition three times in four, or it is common and almost one condition's alone."""
    return count - other_count >= total / 2 or count >= max(total / 4, 10 * other_count)


def _chance(count: int, other_count: int, total: int) -> float:
    """Fisher's exact test, one-sided, for two groups of `total` responses."""
    both = count + other_count
    ways = sum(comb(total, both - fewer) * comb(total, fewer) for fewer in range(other_count + 1))
    return ways / comb(2 * total, both)
