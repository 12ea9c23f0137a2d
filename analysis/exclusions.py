"""Which exclusions are in force. The database and a bundle keep the same log of them, and read it by this rule."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Row = TypeVar("Row")


def in_force(log: Iterable[Row], target: Callable[[Row], Hashable], lifted: Callable[[Row], bool]) -> list[Row]:
    """The latest row for each case or rater, unless it lifts an exclusion. The log comes oldest first."""
    latest = {target(row): row for row in log}
    return [row for row in latest.values() if not lifted(row)]
