"""Choosing each case's team of raters. It starts from the teams as they are, and moves few cases."""

from collections import deque
from collections.abc import Mapping, Sequence
from itertools import islice, permutations

import numpy as np

CANDIDATES = 20  # of a rater's cases, compared for each one that moves


class Teams:
    """Raters are known by number, and only the `raters` can gain or lose a case.

    `settled` names, for each case, the raters whose place cannot go to someone else. `movable` names the others.
    """

    def __init__(
        self,
        cases: Sequence[str],
        raters: Sequence[int],
        settled: Mapping[str, set[int]],
        movable: Mapping[str, set[int]],
    ) -> None:
        self.settled = {case: settled.get(case, set()) for case in cases}
        self.teams: dict[str, set[int]] = {case: set() for case in cases}
        size = 1 + max([0, *raters, *(rater for team in self.settled.values() for rater in team)])
        self.available = np.zeros(size, bool)
        self.available[list(raters)] = True
        self.load = np.zeros(size, np.int64)
        self.shared = np.zeros((size, size), np.int32)  # how many cases each two raters have in common
        for case, team in self.teams.items():
            team |= self.settled[case] | movable.get(case, set())
        np.add.at(self.load, [rater for team in self.teams.values() for rater in team], 1)
        if pairs := [pair for team in self.teams.values() for pair in permutations(team, 2)]:
            np.add.at(self.shared, tuple(np.transpose(pairs)), 1)

    def cases_by_rater(self) -> dict[int, set[str]]:
        cases: dict[int, set[str]] = {rater: set() for rater in np.flatnonzero(self.available).tolist()}
        for case, team in self.teams.items():
            for rater in team & cases.keys():
                cases[rater].add(case)
        return cases

    def offer(self, cases: set[str], rater: int, per_case: int) -> None:
        """Gives the rater those of the cases that are short of raters."""
        for case in cases & self.teams.keys():
            if len(self.teams[case]) < per_case:
                self._join(case, rater)

    def fill(self, per_case: int) -> None:
        """A short team gains the least loaded raters and, among those, the ones who have shared fewest cases with it.

        A team that is too large loses its most loaded raters.
        """
        for case, team in self.teams.items():
            while len(team) > per_case and (spare := sorted(team - self.settled[case])):
                self._leave(case, max(spare, key=lambda rater: self.load[rater]))
        # Fill the fullest teams first, since they have the fewest raters to choose from. Emptier teams come last, and
        # can take whoever has the least work.
        for case, team in sorted(self.teams.items(), key=lambda item: -len(item[1])):
            while len(team) < per_case:
                free = self.available.copy()
                free[list(team)] = False
                if not free.any():
                    break
                lightest = np.flatnonzero(free & (self.load == self.load[free].min()))
                overlap = self.shared[list(team)][:, lightest].sum(axis=0)
                self._join(case, int(lightest[overlap.argmin()]))

    def even_out(self) -> None:
        """Moves cases from the most loaded raters to the least, until no move would make their loads more alike."""
        spare = {
            rater: deque(sorted(case for case in cases if rater not in self.settled[case]))
            for rater, cases in self.cases_by_rater().items()
        }
        giving = self.available.copy()
        taking = self.available.copy()
        while taking.any():
            taker = int(np.flatnonzero(taking)[self.load[taking].argmin()])
            givers = np.flatnonzero(giving & (self.load > self.load[taker] + 1))
            for giver in givers[np.argsort(-self.load[givers], kind="stable")].tolist():
                if (case := self._pick(spare[giver], giver, taker)) is not None:
                    self._leave(case, giver)
                    self._join(case, taker)
                    spare[taker].append(case)
                    giving[taker] = True
                    break
                giving[giver] = bool(spare[giver])
            else:
                taking[taker] = False

    def _pick(self, spare: deque[str], giver: int, taker: int) -> str | None:
        """Takes out of `spare` the case whose move spreads the overlap between raters best."""

        def overlap_gained(index: int) -> int:
            mates = self.teams[spare[index]] - {giver}
            return sum(self.shared[taker, mate] - self.shared[giver, mate] for mate in mates)

        possible = list(islice((at for at, case in enumerate(spare) if taker not in self.teams[case]), CANDIDATES))
        if not possible:
            return None
        best = min(possible, key=overlap_gained)
        case = spare[best]
        del spare[best]
        spare.rotate(-possible[-1])  # so that the next search starts among cases not yet looked at
        return case

    def _join(self, case: str, rater: int) -> None:
        self._count(case, rater, 1)
        self.teams[case].add(rater)

    def _leave(self, case: str, rater: int) -> None:
        self.teams[case].remove(rater)
        self._count(case, rater, -1)

    def _count(self, case: str, rater: int, step: int) -> None:
        self.load[rater] += step
        for mate in self.teams[case]:
            self.shared[rater, mate] += step
            self.shared[mate, rater] += step
