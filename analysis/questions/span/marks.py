"""How a marked passage is stored.

Its part is "SOURCE:START:END", in code points. Source 0 is the response itself, where the mark is an error. The
case's sources count from 1, and a mark there is an omission. Its value is "SEVERITY: CATEGORY; CATEGORY".
"""

import re
from typing import NamedTuple

from analysis.errors import InputError
from analysis.questions.base import Offsets

CHECKED = "checked"  # the answer about the response as a whole, without which no errors could also mean not looked at
ERROR, OMISSION = "error", "omission"
PART = re.compile(r"(0|[1-9][0-9]?):(0|[1-9][0-9]{0,6}):([1-9][0-9]{0,6})")


class Verdict(NamedTuple):
    severity: str
    categories: list[str]

    @classmethod
    def of(cls, value: str) -> "Verdict":
        severity, _, categories = value.partition(":")
        return cls(severity.strip(), [name.strip() for name in categories.split(";") if name.strip()])

    def __str__(self) -> str:
        return f"{self.severity}: {'; '.join(self.categories)}" if self.categories else self.severity


def offsets_of(part: str) -> Offsets:
    found = PART.fullmatch(part)
    if found is None:
        raise InputError(f"{part[:40]!r} is not a passage. Write it as SOURCE:START:END, with 0 for the response.")
    return Offsets(start=int(found[2]), end=int(found[3]), source=int(found[1]))


def part_of(offsets: Offsets) -> str:
    return f"{offsets.source}:{offsets.start}:{offsets.end}"
