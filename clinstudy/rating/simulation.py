"""Simulated raters, for the demo. They are marked as simulated in every output."""

import random
from dataclasses import replace

from analysis.layouts import LETTERS
from clinstudy.models import Judgment, Rater
from clinstudy.rating.case_items import items_by_position, texts_of
from clinstudy.rating.judgment_log import Change, record


def rate_by_simulation(rater: Rater) -> None:
    """Each response gets a random worth, which every simulated rater sees through noise of their own.

    The worth owes nothing to the text, the condition or the scores, so the true result is null.
    """
    assignments, changes = rater.assignments.select_related("case"), []
    asked = items_by_position(rater.study.spec, assignments)
    for assignment in assignments:
        seen = {
            letter: _noise(assignment.case.key, condition) + 0.6 * _noise(assignment.case.key, condition, rater.number)
            for letter, condition in zip(LETTERS, assignment.conditions, strict=False)
        }
        for item in asked[assignment.position].rating:
            if value := item.question.simulate(item, seen):
                changes.append(Change(assignment.position, *item.key, value))
            if item.question.has_parts and item.question.required:
                parts = item.question.simulate_parts(item, seen, texts_of(assignment, item))
                changes += [Change(assignment.position, *replace(item, part=part).key, parts[part]) for part in parts]
    record(rater, changes, source=Judgment.Source.SIMULATED, submitted_by=rater.actor)


def _noise(*seed: object) -> float:
    return random.Random(repr(seed)).gauss()
