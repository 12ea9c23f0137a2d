"""Right guesses, against the share that a sound blind leaves to chance."""

from analysis.plan import ALL
from analysis.questions.base import ABSTAIN
from analysis.questions.guess import Guess
from analysis.questions.results import CONDUCT, Given, Report, Rows
from analysis.report.document import Column, Table
from analysis.stats.tallies import grouped, tally

GUESSES = Table(
    "guesses",
    "Guessing the condition",
    [
        Column("rater", "Rater"),
        Column("condition", "Condition guessed"),
        Column("correct", "Right", "whole"),
        Column("n", "n", "whole"),
        Column("share", "Share", "percent", "ci"),
        Column("chance", "Chance", "percent"),
    ],
    [],
    "An interval wholly above chance means that the blind did not fully hold.",
)
REPORT = Report(CONDUCT, [GUESSES])


def statistics(given: Given[Guess]) -> Rows:
    meant = given.question.conditions
    guesses = [each._replace(value=meant[each.value]) for each in given.ratings if each.value != ABSTAIN]
    by_rater = grouped(guesses, lambda each: each.rater, pooled=True)
    parts = [({"rater": name, "condition": ALL}, own) for name, own in by_rater]
    # By the condition guessed: a rater who always names one condition is then at chance, as they should be.
    parts += [({"rater": ALL, "condition": name}, own) for name, own in grouped(guesses, lambda each: each.value)]
    chance = {"chance": 1 / len(given.conditions) if given.conditions else None}
    rows = [labels | tally("correct", own, lambda each: each.value == each.condition) | chance for labels, own in parts]
    return {"guesses": rows}
