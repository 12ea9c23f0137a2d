"""Recording a rater's answers. The browser, the workbook and the API all come through `record`."""

import json
import re
import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from django.db import DEFAULT_DB_ALIAS, transaction

from analysis.canonical import salted
from analysis.errors import InputError
from analysis.layouts import LETTERS
from analysis.questions import Item, Question, erasable_kinds
from analysis.spec import Items
from analysis.tables import valid_text
from clinstudy.core.states import SEALED, WrongState, lock
from clinstudy.models import Assignment, Judgment, Link, Rater, Response
from clinstudy.raters.assignments import refill
from clinstudy.rating import sql
from clinstudy.rating.case_items import items_by_position
from clinstudy.rating.participation import closing_question_positions
from clinstudy.rating.replaced_comments import forget_replaced
from clinstudy.rating.withheld_answers import withheld

Source = Judgment.Source
MAX_PARTS = 500  # such as the tagged passages of one case, with those taken back

ANSWERS = """
    SELECT assignment_id, kind, item, revision, value, text FROM clinstudy_judgment
    WHERE assignment_id IN ({}) ORDER BY revision"""
STANDING = "SELECT state, consented_at IS NOT NULL, finished_at IS NOT NULL, erased FROM clinstudy_rater WHERE id = %s"
ASSIGNED = """
    SELECT id, case_id, position, conditions, active, answered FROM clinstudy_assignment
    WHERE rater_id = %s AND position IN ({})"""
COUNTED = "UPDATE clinstudy_assignment SET answered = %s, done = %s, active = TRUE WHERE id IN ({})"

Key = tuple[int, str, str]  # position, kind, item


@dataclass(frozen=True)
class Change:
    position: int
    kind: str
    item: str
    value: str  # for an erasable answer, its text; empty takes the answer back
    base: int = 0  # the revision that the person was looking at; 0 if there was none
    seconds: float | None = None

    @property
    def key(self) -> Key:
        return self.position, self.kind, self.item


@dataclass(frozen=True)
class Answer:
    value: str = ""
    revision: int = 0


class Conflict(WrongState):
    """Someone changed these answers since the person last saw them, so the person must be asked."""

    def __init__(self, current: dict[Key, Answer]) -> None:
        super().__init__("This answer was changed elsewhere in the meantime. Nothing was overwritten.")
        self.current = current


def current_answers(assignments: Iterable[Assignment]) -> dict[Key, Answer]:
    positions = {assignment.pk: assignment.position for assignment in assignments}
    found = sql.rows(ANSWERS.format(sql.marks(len(positions))), *positions)
    erasable = erasable_kinds()
    return {
        (positions[row], kind, item): Answer(text if kind in erasable else value, revision)
        for row, kind, item, revision, value, text in found
    }


def open_answers(rater: Rater, assignments: Sequence[Assignment]) -> dict[Key, Answer]:
    """The current answers, without those that the rater's link may not read."""
    answers = current_answers(assignments)
    closed = withheld(rater, assignments)  # asked second, so that it covers an answer that arrives between the two
    return {key: answer for key, answer in answers.items() if key not in closed}


def record(
    rater: Rater, changes: Sequence[Change], *, source: str, submitted_by: str, upload: str = ""
) -> dict[Key, Answer]:
    """Appends all the changes or none, and returns the answers of the cases touched that the link may read.

    A change applies only if its base is still current. One that repeats the current answer does nothing.
    """
    study = rater.study
    with sql.in_turn(), transaction.atomic():
        lock(study, SEALED)
        _refresh(rater)
        if source in (Source.BROWSER, Source.API):
            require_consent(rater)
        assignments = _assignments(rater, {change.position for change in changes})
        asked = items_by_position(study.spec, assignments.values())
        answers = current_answers(assignments.values())
        closed = withheld(rater, assignments.values())
        rows, stale = [], {}
        for change in changes:
            if change.position not in assignments:
                raise InputError(f"You have no case {change.position}.")
            item = asked[change.position].find(change.kind, change.item)
            change = _checked(item, change)
            if change.key in closed:  # before the values are compared, or the reply would give the answer away
                raise WrongState("This was answered another way. That answer is saved, and this link cannot change it.")
            now = answers.get(change.key, Answer())
            if change.value == now.value:
                continue
            _require_open(rater, change.position, item.question)
            if change.base != now.revision:
                stale[change.key] = now
                continue
            if item.part and not now.revision:
                _check_part(assignments[change.position], item, answers)
            answers[change.key] = Answer(change.value, now.revision + 1)
            rows.append(_revision(assignments[change.position], change, source, submitted_by, upload, rater.link))
        if stale:
            raise Conflict(stale)
        sql.insert(Judgment, rows)
        forget_replaced(rater, rows)
        _count_answers(asked, assignments.values(), answers)
        if not all(row.assignment.active for row in rows):
            refill(study, submitted_by)  # a case that came back to this rater now has one too many
    return {key: answer for key, answer in answers.items() if key not in closed}


def _refresh(rater: Rater) -> None:
    if sql.rows(STANDING, rater.pk) != [(rater.state, bool(rater.consented_at), bool(rater.finished_at), rater.erased)]:
        rater.refresh_from_db(fields=["state", "consented_at", "finished_at", "erased"])


def _assignments(rater: Rater, positions: set[int]) -> dict[int, Assignment]:
    possible = [position for position in positions if 0 < position < 2**31]
    found = sql.rows(ASSIGNED.format(sql.marks(len(possible))), rater.pk, *possible)
    fields = ("id", "case_id", "position", "conditions", "active", "answered")
    return {
        position: Assignment.from_db(DEFAULT_DB_ALIAS, fields, (pk, case, position, json.loads(conditions), *progress))
        for pk, case, position, conditions, *progress in found
    }


def require_consent(rater: Rater) -> None:
    if not rater.consented_at:
        raise WrongState("Read and accept the consent text first.")


def _check_part(assignment: Assignment, item: Item, answers: dict[Key, Answer]) -> None:
    def text_of(letter: str) -> str:
        condition = assignment.conditions[LETTERS.index(letter)]
        return Response.objects.values_list("text", flat=True).get(case=assignment.case_id, condition=condition)

    item.question.check_part(item, text_of)
    if sum(key[:2] == (assignment.position, item.question.kind) for key in answers) >= MAX_PARTS:
        raise InputError(f"A case may have at most {MAX_PARTS} tagged passages.")


def _require_open(rater: Rater, position: int, question: Question) -> None:
    if rater.study.rating_closed:
        raise WrongState("Rating has closed, so this was not saved.")
    if rater.state != Rater.State.ACTIVE or rater.erased:
        raise WrongState(f"This rater is {'erased' if rater.erased else rater.state}, so this was not saved.")
    # The closing question describes the conditions, so no rating may follow it.
    if question.closing and not rater.finished_at:
        raise WrongState("The closing question comes after you have finished rating.")
    if question.closing and position not in closing_question_positions(rater):
        raise InputError(f"The closing question does not ask about case {position}.")
    if not question.closing and rater.finished_at:
        raise WrongState("You have finished rating, so your answers are final.")


def tidy(value: str) -> str:
    """A value as it is stored. Forms and spreadsheets each send line ends in their own way."""
    return re.sub(r"\r\n?", "\n", valid_text(value)).strip()


def _checked(item: Item, change: Change) -> Change:
    value = tidy(change.value)
    seconds = change.seconds if change.seconds is not None and 0 <= change.seconds < 86_400 else None
    return replace(change, value=value and item.question.parse(item, value), seconds=seconds)


def _revision(
    assignment: Assignment, change: Change, source: str, submitted_by: str, upload: str, link: Link | None
) -> Judgment:
    row = Judgment(
        assignment=assignment,
        kind=change.kind,
        item=change.item,
        revision=change.base + 1,
        value=change.value,
        source=source,
        submitted_by=submitted_by,
        link=link,
        upload=upload,
        seconds=change.seconds,
    )
    if change.value and change.kind in erasable_kinds():
        row.salt, row.text = secrets.token_hex(16), change.value
        row.value = salted(row.salt, row.text)
    return row


def _count_answers(asked: dict[int, Items], assignments: Iterable[Assignment], answers: dict[Key, Answer]) -> None:
    """Keeps progress on the assignment, so that finding the next case costs the same in a study of any size."""
    changed = defaultdict(list)
    for assignment in assignments:
        required = asked[assignment.position].required
        answered = sum(bool(answers.get((assignment.position, *item), Answer()).value) for item in required)
        if answered != assignment.answered:
            changed[answered, answered == len(required)].append(assignment.pk)
    for progress, rows in changed.items():
        # Work on a case that had just gone to another rater is kept, and makes the case this rater's again.
        sql.rows(COUNTED.format(sql.marks(len(rows))), *progress, *rows)
