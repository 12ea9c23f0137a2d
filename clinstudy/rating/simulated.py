"""Simulated raters, for the demo. They are marked as simulated in every output."""

import random

from analysis.layouts import LETTERS, letter_pairs
from clinstudy.models import Judgment, Rater
from clinstudy.rating.judging import TIE, Change, choice_item, record


def rate_by_simulation(rater: Rater) -> None:
    """Each response gets a random worth, which every simulated rater sees through noise of their own.

    The worth owes nothing to the text, the condition or the scores, so the true result is null.
    """
    spec, changes = rater.study.spec, []
    for assignment in rater.assignments.select_related("case"):
        seen = {
            letter: _noise(assignment.case.key, condition) + 0.6 * _noise(assignment.case.key, condition, rater.number)
            for letter, condition in zip(LETTERS, assignment.conditions, strict=False)
        }
        for pair in letter_pairs(len(spec.conditions)):
            lead = seen[pair[0]] - seen[pair[1]]
            value = TIE if abs(lead) < 0.3 else pair[lead < 0]
            changes += [Change(assignment.position, "choice", choice_item(q, pair), value) for q in spec.question_keys]
    record(rater, changes, source=Judgment.Source.SIMULATED, submitted_by=rater.actor)


def _noise(*seed: object) -> float:
    return random.Random(repr(seed)).gauss()
