"""Shares of a few answers that are held as rows."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from analysis.plan import ALL, alphabetical
from analysis.ratings import Rating
from analysis.record import Repeat
from analysis.stats.votes import Row, share

Answer = TypeVar("Answer", Rating, Repeat)


def grouped(
    answers: list[Answer], key: Callable[[Answer], str], pooled: bool = False
) -> list[tuple[str, list[Answer]]]:
    """In alphabetical order. With `pooled`, all of them together come first."""
    parts = defaultdict(list)
    for answer in answers:
        parts[key(answer)].append(answer)
    groups = {ALL: answers} if pooled and answers else {}
    return list(groups.items()) + [(name, parts[name]) for name in alphabetical(parts)]


def tally(name: str, answers: Iterable[Answer], success: Callable[[Answer], bool]) -> Row:
    """The count of successes under `name`, with their share and its interval."""
    ordered = sorted(answers, key=lambda each: each.case)
    outcomes = np.array([success(each) for each in ordered], dtype=bool)
    return {name: outcomes.sum()} | share(np.array([each.case for each in ordered]), outcomes)
