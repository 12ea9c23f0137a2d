"""What a plan needs to know of a question. Each type of question describes itself so."""

import math
from dataclasses import dataclass

from analysis.plan.settings import Direction, Outcome


@dataclass(frozen=True)
class Measurable:
    name: str
    outcomes: tuple[Outcome, ...] = ()  # that can be tested on it, the usual one first
    comparisons: tuple[str, ...] | None = None  # that are judged, where that is not all of them
    about_case: bool = False  # so its answers belong to no condition

    quantity: str = "mean rating"  # its mean, as a sentence names it
    unit: str = ""
    limits: tuple[float, float] = (-math.inf, math.inf)  # of that mean
    step: float = 0  # between two neighbouring answers, or 0 if they can be as close as they like
    better: Direction | None = None  # where the type itself says which way is good
    threshold: float | None = None  # the question's own
    answers: tuple[str, ...] = ()  # that a share can count, the usual one first

    @property
    def is_about_pairs(self) -> bool:
        return "preference" in self.outcomes

    @classmethod
    def of_pairs(cls, name: str, strongest: int = 0) -> "Measurable":
        """A graded preference has strengths from 1 to `strongest`."""
        if not strongest:
            return cls(name, ("preference", "agreement"))
        return cls(name, ("strength", "preference", "agreement"), limits=(-strongest, strongest), step=1)
