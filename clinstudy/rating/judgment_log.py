"""Recording a rater's answers. The browser, the workbook and the API all come through `record`."""

import re
import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.db.models import QuerySet

from analysis.canonical import salted
from analysis.errors import InputError
from analysis.questions import Item, Question, erasable_kinds
from analysis.spec import Items
from analysis.tables import valid_text
from clinstudy.core.bulk import Insert
from clinstudy.core.prepared import prepared
from clinstudy.core.states import SEALED, WrongState, lock
from clinstudy.models import Assignment, Judgment, Link, Rater
from clinstudy.raters.assignments import refill
from clinstudy.rating.case_items import items_by_position, texts_of
from clinstudy.rating.participation import closing_question_positions
from clinstudy.rating.replaced_comments import forget_replaced
from clinstudy.rating.withheld_answers import opens, opens_everything
from clinstudy.rating.writers_queue import in_turn

Source = Judgment.Source
MAX_PARTS = 500  # such as the tagged passages of one case, with those taken back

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


class StoredAnswers(NamedTuple):
    current: dict[Key, Answer]
    withheld: set[Key]  # those that the link may neither read nor change


def stored_answers(assignments: Iterable[Assignment], link: Link | None) -> StoredAnswers:
    positions = {assignment.pk: assignment.position for assignment in assignments}
    erasable, current, closed = erasable_kinds(), {}, {}
    for assignment, kind, item, revision, value, text, *origin in _revisions(list(positions)):
        key = positions[assignment], kind, item
        current[key] = Answer(text if kind in erasable else value, revision)
        closed[key] = value and not opens(link, *origin)
    return StoredAnswers(current, {key for key in closed if closed[key]})


@prepared
def _revisions(assignments: list[int]) -> QuerySet[Judgment, tuple[Any, ...]]:
    answer, origin = ("kind", "item", "revision", "value", "text"), ("pk", "link", "link__address_changes")
    revisions = Judgment.objects.filter(assignment__pk__in=assignments).order_by("revision")
    return revisions.values_list("assignment", *answer, *origin)


def current_answers(assignments: Iterable[Assignment]) -> dict[Key, Answer]:
    return stored_answers(assignments, None).current


def withheld(rater: Rater, assignments: Iterable[Assignment]) -> set[Key]:
    """The answers that are closed to the link by which the rater came."""
    return set() if opens_everything(rater.link) else stored_answers(assignments, rater.link).withheld


def open_answers(rater: Rater, assignments: Iterable[Assignment]) -> dict[Key, Answer]:
    """The current answers, without those that the rater's link may not read."""
    answers, closed = stored_answers(assignments, rater.link)
    return {key: answer for key, answer in answers.items() if key not in closed}


def values_by_position(answers: dict[Key, Answer]) -> defaultdict[int, dict[tuple[str, str], str]]:
    """Each case's answers by (kind, item), without those that were taken back."""
    values: defaultdict[int, dict[tuple[str, str], str]] = defaultdict(dict)
    for (position, kind, item), answer in answers.items():
        if answer.value:
            values[position][kind, item] = answer.value
    return values


def record(
    rater: Rater, changes: Sequence[Change], *, source: str, submitted_by: str, upload: str = ""
) -> dict[Key, Answer]:
    """Appends all the changes or none, and returns the answers of the cases touched that the link may read.

    A change applies only if its base is still current. One that repeats the current answer does nothing.
    """
    study = rater.study
    with in_turn(), transaction.atomic():
        lock(study, SEALED)
        vars(rater).update(_standing(rater.pk)[0])  # it may have changed while this request waited
        if source in (Source.BROWSER, Source.API):
            require_consent(rater)
        assignments = _assignments(rater, {change.position for change in changes})
        asked = items_by_position(study.spec, assignments.values())
        answers, closed = stored_answers(assignments.values(), rater.link)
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
        Insert.of(Judgment, rows).run()
        forget_replaced(rater, rows)
        _count_answers(asked, assignments.values(), answers)
        if not all(row.assignment.active for row in rows):
            # An answer gave this rater back a case that had been reassigned, so it now has a rater too many.
            refill(study, submitted_by)
    return {key: answer for key, answer in answers.items() if key not in closed}


@prepared
def _standing(rater: int) -> QuerySet[Rater, Any]:
    return Rater.objects.filter(pk=rater).values("state", "consented_at", "finished_at", "erased")


@prepared
def _assignments_at(rater: int, positions: list[int]) -> QuerySet[Assignment]:
    return Assignment.objects.filter(rater=rater, position__in=positions)


def _assignments(rater: Rater, positions: set[int]) -> dict[int, Assignment]:
    possible = [position for position in positions if 0 < position < 2**31]
    return {assignment.position: assignment for assignment in _assignments_at(rater.pk, possible)}


def require_consent(rater: Rater) -> None:
    if not rater.consented_at:
        raise WrongState("Read and accept the consent text first.")


def _check_part(assignment: Assignment, item: Item, answers: dict[Key, Answer]) -> None:
    item.question.check_part(item, texts_of(assignment, item))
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
    answered_by_position = values_by_position(answers)
    changed = []
    for assignment in assignments:
        values = answered_by_position[assignment.position]
        required = asked[assignment.position].required_after(values)
        answered = sum(item in values for item in required)
        done = answered == len(required)  # a branch that opens or closes changes this, and perhaps not the count
        if (answered, done) != (assignment.answered, assignment.done):
            changed.append((answered, done, assignment.pk))
    # Work on a case that had just gone to another rater is kept, and makes the case this rater's again.
    # This is plain SQL because `update()` cannot be prepared, and composing it adds a tenth to the time of a save.
    with connection.cursor() as cursor:
        statement = "UPDATE clinstudy_assignment SET answered = %s, done = %s, active = TRUE WHERE id = %s"
        cursor.executemany(statement, changed)
