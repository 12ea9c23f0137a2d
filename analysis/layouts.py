"""What each rater sees: the order of cases and the condition behind each letter, all derived from the secret."""

import hmac
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

LETTERS = "ABCDEFGHIJKL"
SHARED = 0  # the number whose layout everyone gets, where the spec asks for one layout


def letter_pairs(conditions: int) -> list[str]:
    """AB, AC, BC and so on. The earlier letter is always on the left."""
    return [left + right for left, right in combinations(LETTERS[:conditions], 2)]


def shuffled(secret: str, purpose: str, items: Iterable[str]) -> list[str]:
    key = bytes.fromhex(secret)
    return sorted(items, key=lambda item: hmac.digest(key, f"{purpose}:{item}".encode(), "sha256"))


@dataclass(frozen=True)
class Design:
    """The sealed facts that decide every layout."""

    secret: str
    conditions: Sequence[str]
    cases: Sequence[str]
    practice: Sequence[str] = ()
    shared: bool = False

    def layout(self, rater: int, only: Container[str] | None = None) -> dict[str, list[str]]:
        """The sealed cases, or `only` some, in the order shown, practice first, with conditions in letter order."""
        number = SHARED if self.shared else rater
        layout: dict[str, list[str]] = {}
        for cases in (self.practice, self.cases):
            if wanted := {case for case in cases if only is None or case in only}:
                letters = self._deal(number, cases, wanted)
                layout |= {case: letters[case] for case in shuffled(self.secret, f"order:{number}", wanted)}
        return layout

    def _deal(self, number: int, cases: Sequence[str], wanted: set[str]) -> dict[str, list[str]]:
        """Deals each rotation of an arrangement, and its mirror image, down one shuffle of all the cases.

        That balances both letters and sides. The shuffle is unrelated to the order shown, so one
        recognised response says next to nothing about the following case.
        """
        dealt = {}
        arrangements: dict[int, list[str]] = {}
        for index, case in enumerate(shuffled(self.secret, f"letters:{number}", cases)):
            if case not in wanted:
                continue
            round_, step = divmod(index, 2 * len(self.conditions))
            if round_ not in arrangements:
                arrangements[round_] = shuffled(self.secret, f"conditions:{number}:{round_}", self.conditions)
            turn, mirrored = divmod(step, 2)
            letters = arrangements[round_][turn:] + arrangements[round_][:turn]
            dealt[case] = letters[::-1] if mirrored else letters
        return dealt
