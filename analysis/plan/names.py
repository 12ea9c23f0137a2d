"""How comparisons are named and ordered."""

from collections.abc import Iterable

ALL = "all"
DEFAULT_QUESTION = "overall"


def alphabetical(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (name.casefold(), name))


def comparison_name(one: str, other: str) -> str:
    return " vs ".join(alphabetical((one, other)))
