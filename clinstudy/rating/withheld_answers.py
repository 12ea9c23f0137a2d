"""Which of a rater's answers a link may neither read nor change, so that an admin gains nothing by making a new one.

Every link opens the answers given through itself. One that was only mailed also opens all that were given since the
rater's address last changed, because an admin could have put their own address in its place.
"""

from clinstudy.core.states import WrongState
from clinstudy.models import Link


class CaseWithheld(WrongState):
    def __init__(self) -> None:
        super().__init__("This case was answered another way. Its answers are saved, and this link cannot open them.")


def opens_everything(link: Link | None) -> bool:
    return link is None or (link.mailed and not link.address_changes)


def opens(link: Link | None, judgment: int, its_link: int | None, its_address_changes: int | None) -> bool:
    """Whether `link` opens the judgment with this id, which came through `its_link`."""
    if link is None or opens_everything(link):
        return True
    if its_link is None:  # imported by the study team, or stored by release 0.1.0
        return judgment > link.last_judgment
    return its_link == link.pk or (link.mailed and its_address_changes == link.address_changes)
