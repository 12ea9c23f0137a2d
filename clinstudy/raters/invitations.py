"""Inviting and reminding raters. A link is mailed where it can be, and otherwise given to the admin to pass on."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from django.db import transaction

from clinstudy.access import mail
from clinstudy.core import audit
from clinstudy.core.states import SEALED, WrongState, lock, require
from clinstudy.models import Link, Rater, Study
from clinstudy.raters.oversight import progress
from clinstudy.raters.roster import issue_link, require_present

MAX_FAILURES = 3  # in a row, after which the mail server is taken to be down
EARLIER_ANSWERS = "\nThe answers that you have already given are saved. To see or change them, use your earlier link.\n"


class Letter(NamedTuple):
    """One that was emailed has no link and no body, so that no caller can show them."""

    rater: Rater
    subject: str
    link: str = ""  # it cannot be shown again
    body: str = ""

    @property
    def emailed(self) -> bool:
        return not self.link


def by_mail(email: str) -> bool:
    """Whether a rater with this address is sent their links."""
    return bool(email) and mail.available()


def uninvited(study: Study, among: Collection[int] | None = None) -> list[Rater]:
    return [row.rater for row in progress(study) if row.to_invite and (among is None or row.rater.number in among)]


def invite(study: Study, raters: Sequence[Rater], actor: str) -> list[Letter]:
    """A new link for each. Whoever was not emailed needs their letter passed on."""
    _require_open(study)
    for rater in raters:
        require_present(rater)
    opening = f"You are invited to rate clinical responses in the study “{study.title}”."
    openings = [(rater, opening) for rater in raters]
    return _write(study, f"Invitation: {study.title}", openings, actor, "invitations emailed")


def remind(study: Study, among: Collection[int] | None, actor: str) -> list[Letter]:
    """Writes to those who are due a reminder, among these numbers or among all. Their earlier links go on working."""
    _require_open(study)
    openings = [
        (
            row.rater,
            f"You have finished {row.done:,} of your {row.total:,} cases in the study “{study.title}”."
            " We would be grateful if you could rate the rest.",
        )
        for row in progress(study)
        if row.to_remind and (among is None or row.rater.number in among)
    ]
    if openings:
        audit.record(study, actor, "raters reminded", raters=[rater.number for rater, _ in openings])
    return _write(study, f"Reminder: {study.title}", openings, actor, "reminders emailed")


def _require_open(study: Study) -> None:
    require(study, SEALED)
    if study.rating_closed:
        raise WrongState("Rating is closed. Reopen it first.")


def _write(study: Study, subject: str, openings: list[tuple[Rater, str]], actor: str, action: str) -> list[Letter]:
    """A link counts as seen by the admin until the mail server has taken it."""
    letters, failures = [], 0
    for rater, opening in openings:
        link, address = issue_link(rater, actor)
        body = _body(rater, opening, address)
        if by_mail(rater.email) and failures < MAX_FAILURES:
            if mail.send(rater.email, subject, body):
                _mark_mailed(study, link)
                failures = 0
                letters.append(Letter(rater, subject))
                continue
            failures += 1
        if rater.assignments.filter(judgments__link__isnull=False).exists():
            body += EARLIER_ANSWERS
        letters.append(Letter(rater, subject, address, body))
    if numbers := [letter.rater.number for letter in letters if letter.emailed]:
        audit.record(study, actor, action, raters=numbers)
    return letters


def _mark_mailed(study: Study, link: Link) -> None:
    """If the address was corrected while the mail was going, the link ends like the others sent to the old one."""
    with transaction.atomic():
        lock(study)
        row = Link.objects.filter(pk=link.pk)
        row.update(mailed=True)
        row.exclude(rater__address_changes=link.address_changes).update(revoked=True)


def _body(rater: Rater, opening: str, address: str) -> str:
    greeting = "Hello" if rater.name == rater.email else f"Dear {rater.name}"
    return (
        f"{greeting},\n\n{opening}\n\nThis is your personal link:\n{address}\n\n"
        "You need no account, and can stop and go on at any time, on any device. The link works for"
        f" {rater.study.spec.rating.link_days:,} days. Please do not forward it: whoever has it can rate as you.\n"
    )
