"""How the rating went: time, consistency, safety ratings, tags, and how well the blind held."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from analysis.plan import ALL, alphabetical
from analysis.record import Answer, Record
from analysis.stats.votes import Row, Votes, share

QUICK_SECONDS = 3


def time_per_judgment(votes: Votes) -> list[Row]:
    timed = votes[~np.isnan(votes.table.seconds[votes.row])]
    rows = []
    for rater, own in [(ALL, timed), *timed.by_rater()] if len(timed) else []:
        seconds = np.sort(votes.table.seconds[own.row])
        quartiles = dict(zip(("q1", "median", "q3"), np.quantile(seconds, [0.25, 0.5, 0.75]), strict=True))
        totals = {"minutes": seconds.sum() / 60, "quick": np.sum(seconds < QUICK_SECONDS)}
        rows.append({"rater": rater, "n": len(own)} | quartiles | totals)
    return rows


def consistency(record: Record) -> list[Row]:
    """How often a hidden repeat got the same answer."""
    repeats = [each for each in record.included(record.repeats) if "abstain" not in (each.first, each.second)]
    rows = []
    for rater, own in _by(repeats, lambda each: each.rater, pooled=True):
        opposite = sum(each.first != each.second and "tie" not in (each.first, each.second) for each in own)
        rows.append(
            {"rater": rater} | _share("same", own, lambda each: each.first == each.second) | {"opposite": opposite}
        )
    return rows


def unsafe_rates(record: Record) -> list[Row]:
    ratings = _by(record.included(record.safety), lambda each: each.condition)
    return [{"condition": condition} | _share("unsafe", own, lambda each: each.unsafe) for condition, own in ratings]


def tag_counts(record: Record) -> list[Row]:
    tags = record.included(record.tags)
    passages = Counter((each.tag, each.condition) for each in tags)
    responses = Counter((tag, condition) for tag, condition, _ in {(t.tag, t.condition, t.case) for t in tags})
    conditions = alphabetical({each.condition for each in tags} | {each.name for each in record.conditions})
    return [
        {"tag": tag, "condition": name, "passages": passages[tag, name], "responses": responses[tag, name]}
        for tag in alphabetical({each.tag for each in tags})
        for name in conditions
    ]


def guessing(record: Record, conditions: int) -> list[Row]:
    """Right guesses against the one in `conditions` that a sound blind leaves to chance."""
    guesses = record.included(record.guesses)
    parts = [({"rater": name, "condition": ALL}, own) for name, own in _by(guesses, lambda g: g.rater, pooled=True)]
    # By the condition guessed: a rater who always names one condition is then at chance, as they should be.
    parts += [({"rater": ALL, "condition": name}, own) for name, own in _by(guesses, lambda g: g.guessed)]
    rows = []
    for labels, own in parts:
        row = labels | _share("correct", own, lambda each: each.guessed == each.condition)
        rows.append(row | {"chance": 1 / conditions if conditions else None})
    return rows


def _by(answers: list[Answer], key: Callable[[Answer], str], pooled: bool = False) -> list[tuple[str, list[Answer]]]:
    parts = defaultdict(list)
    for answer in answers:
        parts[key(answer)].append(answer)
    return ([(ALL, answers)] if pooled and answers else []) + [(name, parts[name]) for name in alphabetical(parts)]


def _share(name: str, answers: Iterable[Answer], success: Callable[[Answer], bool]) -> Row:
    ordered = sorted(answers, key=lambda each: each.case)
    outcomes = np.array([success(each) for each in ordered], dtype=bool)
    return {name: outcomes.sum()} | share(np.array([each.case for each in ordered]), outcomes)
