"""Which of a rater's answers a link may neither read nor change, so that an admin gains nothing by making a new one.

Every link opens the answers given through itself. One that was only mailed also opens all that were given since the
rater's address last changed, because an admin could have put their own address in its place.
"""

from collections.abc import Iterable

from clinstudy.core.states import WrongState
from clinstudy.models import Assignment, Link, Rater
from clinstudy.rating import sql

ORIGINS = """
    SELECT j.assignment_id, j.kind, j.item, j.value <> '', j.id, l.id, l.address_changes
    FROM clinstudy_judgment j LEFT JOIN clinstudy_link l ON l.id = j.link_id
    WHERE j.assignment_id IN ({}) ORDER BY j.revision"""


class CaseWithheld(WrongState):
    def __init__(self) -> None:
        super().__init__("This case was answered another way. Its answers are saved, and this link cannot open them.")


def withheld(rater: Rater, assignments: Iterable[Assignment]) -> set[tuple[int, str, str]]:
    """The (position, kind, item) of the answers that are closed to the link by which the rater came."""
    link = rater.link
    if link is None or (link.mailed and not link.address_changes):
        return set()
    positions = {assignment.pk: assignment.position for assignment in assignments}
    found = sql.rows(ORIGINS.format(sql.marks(len(positions))), *positions)
    closed = {
        (positions[row], kind, item): given and not _opens(link, *origin) for row, kind, item, given, *origin in found
    }
    return {key for key in closed if closed[key]}


def _opens(link: Link, judgment: int, its_link: int | None, its_address_changes: int | None) -> bool:
    if its_link is None:  # imported by the study team, or stored by release 0.1.0
        return judgment > link.last_judgment
    return its_link == link.pk or (link.mailed and its_address_changes == link.address_changes)
