"""Inviting and reminding raters, by email or with a link that the admin passes on."""

from collections.abc import Sequence
from typing import NamedTuple

from clinstudy.access import mail
from clinstudy.blinding import audit
from clinstudy.models import Rater, Study
from clinstudy.rating.oversight import progress
from clinstudy.rating.raters import new_link
from clinstudy.studies.states import SEALED, WrongState, require

MAX_FAILURES = 3  # in a row, after which the mail server is taken to be down


class Letter(NamedTuple):
    rater: Rater
    link: str  # it cannot be shown again
    subject: str
    body: str
    emailed: bool = False


def invite(study: Study, raters: Sequence[Rater], actor: str, *, by_email: bool = False) -> list[Letter]:
    """A new link for each. Whoever was not emailed needs their letter passed on."""
    _require_open(study)
    opening = f"You are invited to rate clinical responses in the study “{study.title}”."
    letters = [_letter(rater, actor, f"Invitation: {study.title}", opening) for rater in raters]
    return _send(study, letters, actor, "invitations emailed") if by_email else letters


def remind(study: Study, raters: Sequence[Rater] | None, actor: str, *, by_email: bool = False) -> list[Letter]:
    """Writes to those who have cases left: among `raters`, or among all. Their earlier links go on working."""
    _require_open(study)
    chosen = None if raters is None else {rater.pk for rater in raters}
    letters = [
        _letter(
            row.rater,
            actor,
            f"Reminder: {study.title}",
            f"You have finished {row.done:,} of your {row.total:,} cases in the study “{study.title}”."
            " We would be grateful if you could rate the rest.",
        )
        for row in progress(study)
        if row.owes and not row.rater.simulated and (chosen is None or row.rater.pk in chosen)
    ]
    if letters:
        audit.record(study, actor, "raters reminded", raters=[letter.rater.number for letter in letters])
    return _send(study, letters, actor, "reminders emailed") if by_email else letters


def _require_open(study: Study) -> None:
    require(study, SEALED)
    if study.rating_closed:
        raise WrongState("Rating is closed. Reopen it first.")


def _letter(rater: Rater, actor: str, subject: str, opening: str) -> Letter:
    link = new_link(rater, actor)
    greeting = "Hello" if rater.name == rater.email else f"Dear {rater.name}"
    body = (
        f"{greeting},\n\n{opening}\n\nThis is your personal link:\n{link}\n\n"
        "You need no account, and can stop and go on at any time, on any device. The link works for"
        f" {rater.study.spec.rating.link_days:,} days. Please do not forward it: whoever has it can rate as you.\n"
    )
    return Letter(rater, link, subject, body)


def _send(study: Study, letters: list[Letter], actor: str, action: str) -> list[Letter]:
    sent, failures = [], 0
    for letter in letters:
        if letter.rater.email and failures < MAX_FAILURES:
            letter = letter._replace(emailed=mail.send(letter.rater.email, letter.subject, letter.body))
            failures = 0 if letter.emailed else failures + 1
        sent.append(letter)
    if numbers := [letter.rater.number for letter in sent if letter.emailed]:
        audit.record(study, actor, action, raters=numbers)
    return sent
