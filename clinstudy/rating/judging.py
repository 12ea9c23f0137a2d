"""Recording a rater's answers. The browser, the workbook and the API all come through `record`."""

import re
import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from django.db import DEFAULT_DB_ALIAS, transaction

from analysis.canonical import salted
from analysis.errors import InputError
from analysis.layouts import LETTERS, letter_pairs
from analysis.tables import valid_text
from clinstudy.models import Assignment, Judgment, Link, Rater, Response
from clinstudy.rating import sql
from clinstudy.rating.assignments import refill
from clinstudy.rating.replaced_comments import forget_replaced
from clinstudy.rating.taking_part import closing_positions
from clinstudy.rating.withholding import withheld
from clinstudy.studies.spec import Spec
from clinstudy.studies.states import SEALED, WrongState, lock

Kind, Source = Judgment.Kind, Judgment.Source
TIE, ABSTAIN = "tie", "abstain"
SAFETY_VALUES = ("acceptable", "unsafe", ABSTAIN)
MAX_COMMENT = 20_000
MAX_TAGS = 500  # passages of one case, with those taken back
# Further tags on one passage add :2 to :12.
TAG_ITEM = re.compile(r"([A-F]):(0|[1-9][0-9]{0,6}):([1-9][0-9]{0,6})(:([2-9]|1[0-2]))?")

ANSWERS = """
    SELECT assignment_id, kind, item, revision, value, text FROM clinstudy_judgment
    WHERE assignment_id IN ({}) ORDER BY revision"""
STANDING = "SELECT state, consented_at IS NOT NULL, finished_at IS NOT NULL, erased FROM clinstudy_rater WHERE id = %s"
ASSIGNED = "SELECT id, position, active, answered FROM clinstudy_assignment WHERE rater_id = %s AND position IN ({})"
COUNTED = "UPDATE clinstudy_assignment SET answered = %s, done = %s, active = TRUE WHERE id IN ({})"

Key = tuple[int, str, str]  # position, kind, item


@dataclass(frozen=True)
class Change:
    position: int
    kind: str
    item: str
    value: str  # for a comment, its text; empty takes the answer back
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


def choice_item(question: str, pair: str) -> str:
    return f"{question}:{pair}"


def required_items(spec: Spec) -> list[tuple[str, str]]:
    """The (kind, item) of every answer that completes a case."""
    count = len(spec.conditions)
    choices = [
        (Kind.CHOICE.value, choice_item(key, pair)) for pair in letter_pairs(count) for key in spec.question_keys
    ]
    return choices + [(Kind.SAFETY.value, letter) for letter in LETTERS[:count] if spec.rating.safety_question]


def current_answers(assignments: Iterable[Assignment]) -> dict[Key, Answer]:
    positions = {assignment.pk: assignment.position for assignment in assignments}
    found = sql.rows(ANSWERS.format(sql.marks(len(positions))), *positions)
    return {
        (positions[row], kind, item): Answer(text if kind == "comment" else value, revision)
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
    changes = [_checked(study.spec, change) for change in changes]
    with sql.in_turn(), transaction.atomic():
        lock(study, SEALED)
        _refresh(rater)
        if source in (Source.BROWSER, Source.API):
            require_consent(rater)
        assignments = _assignments(rater, {change.position for change in changes})
        answers = current_answers(assignments.values())
        closed = withheld(rater, assignments.values())
        rows, stale = [], {}
        for change in changes:
            if change.position not in assignments:
                raise InputError(f"You have no case {change.position}.")
            if change.key in closed:  # before the values are compared, or the reply would give the answer away
                raise WrongState("This was answered another way. That answer is saved, and this link cannot change it.")
            now = answers.get(change.key, Answer())
            if change.value == now.value:
                continue
            _require_open(rater, change)
            if change.base != now.revision:
                stale[change.key] = now
                continue
            if change.kind == Kind.TAG and not now.revision:
                _check_passage(assignments[change.position], change.item, answers)
            answers[change.key] = Answer(change.value, now.revision + 1)
            rows.append(_revision(assignments[change.position], change, source, submitted_by, upload, rater.link))
        if stale:
            raise Conflict(stale)
        sql.insert(Judgment, rows)
        forget_replaced(rater, rows)
        _count_answers(study.spec, assignments.values(), answers)
        if not all(row.assignment.active for row in rows):
            refill(study, submitted_by)  # a case that came back to this rater now has one too many
    return {key: answer for key, answer in answers.items() if key not in closed}


def _refresh(rater: Rater) -> None:
    if sql.rows(STANDING, rater.pk) != [(rater.state, bool(rater.consented_at), bool(rater.finished_at), rater.erased)]:
        rater.refresh_from_db(fields=["state", "consented_at", "finished_at", "erased"])


def _assignments(rater: Rater, positions: set[int]) -> dict[int, Assignment]:
    possible = [position for position in positions if 0 < position < 2**31]
    found = sql.rows(ASSIGNED.format(sql.marks(len(possible))), rater.pk, *possible)
    fields = ("id", "position", "active", "answered")
    return {row[1]: Assignment.from_db(DEFAULT_DB_ALIAS, fields, row) for row in found}


def require_consent(rater: Rater) -> None:
    if not rater.consented_at:
        raise WrongState("Read and accept the consent text first.")


def _check_passage(assignment: Assignment, item: str, answers: dict[Key, Answer]) -> None:
    letter, start, end = item.split(":")[:3]
    response = Response.objects.filter(case=assignment.case_id, condition=assignment.conditions[LETTERS.index(letter)])
    if not int(start) < int(end) <= len(response.values_list("text", flat=True).get()):
        raise InputError(f"Characters {start} to {end} are not a passage of response {letter}.")
    if sum(key[:2] == (assignment.position, Kind.TAG) for key in answers) >= MAX_TAGS:
        raise InputError(f"A case may have at most {MAX_TAGS} tagged passages.")


def _require_open(rater: Rater, change: Change) -> None:
    if rater.study.rating_closed:
        raise WrongState("Rating has closed, so this was not saved.")
    if rater.state != Rater.State.ACTIVE or rater.erased:
        raise WrongState(f"This rater is {'erased' if rater.erased else rater.state}, so this was not saved.")
    # The closing question describes the conditions, so no rating may follow it.
    if change.kind == Kind.GUESS and not rater.finished_at:
        raise WrongState("The closing question comes after you have finished rating.")
    if change.kind == Kind.GUESS and change.position not in closing_positions(rater):
        raise InputError(f"The closing question does not ask about case {change.position}.")
    if change.kind != Kind.GUESS and rater.finished_at:
        raise WrongState("You have finished rating, so your answers are final.")


def tidy(value: str) -> str:
    """A value as it is stored. Forms and spreadsheets each send line ends in their own way."""
    return re.sub(r"\r\n?", "\n", valid_text(value)).strip()


def _checked(spec: Spec, change: Change) -> Change:
    letters = tuple(LETTERS[: len(spec.conditions)])
    value = tidy(change.value)
    allowed: Sequence[str]
    if change.kind == Kind.COMMENT and not change.item:
        if len(value) > MAX_COMMENT:
            raise InputError(f"A comment may have at most {MAX_COMMENT:,} characters.")
        allowed = [value]
    elif (change.kind, change.item) in required_items(spec):
        allowed = (*change.item[-2:], TIE, ABSTAIN) if change.kind == Kind.CHOICE else SAFETY_VALUES
    elif change.kind == Kind.TAG and TAG_ITEM.fullmatch(change.item) and change.item[0] in letters:
        allowed = spec.rating.tags
    elif change.kind == Kind.GUESS and spec.rating.guess_cases and change.item in letters:
        allowed = [*(condition.guess_label for condition in spec.conditions), ABSTAIN]
    else:
        raise InputError("This study does not ask that question.")
    if value and value not in allowed:
        raise InputError(f"{value[:40]!r} is not an answer to this question.")
    seconds = change.seconds if change.seconds is not None and 0 <= change.seconds < 86_400 else None
    return replace(change, value=value, seconds=seconds)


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
    if change.kind == Kind.COMMENT and change.value:
        row.salt, row.text = secrets.token_hex(16), change.value
        row.value = salted(row.salt, row.text)
    return row


def _count_answers(spec: Spec, assignments: Iterable[Assignment], answers: dict[Key, Answer]) -> None:
    """Keeps progress on the assignment, so that finding the next case costs the same in a study of any size."""
    required = required_items(spec)
    changed = defaultdict(list)
    for assignment in assignments:
        answered = sum(bool(answers.get((assignment.position, *item), Answer()).value) for item in required)
        if answered != assignment.answered:
            changed[answered].append(assignment.pk)
    for answered, rows in changed.items():
        # Work on a case that had just gone to another rater is kept, and makes the case this rater's again.
        sql.rows(COUNTED.format(sql.marks(len(rows))), answered, answered == len(required), *rows)
