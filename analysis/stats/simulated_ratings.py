"""Simulated ratings of single responses: a case's responses share its difficulty, and raters differ in strictness."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from analysis.judgments.table import Coded
from analysis.plan import DEFAULT_QUESTION, Measurable
from analysis.ratings import Ratings
from analysis.scores import IMPORTED
from analysis.stats.evidence import Rated
from analysis.stats.means import Values

OF_THE_CASE = 0.5  # the part of a response's quality that the other responses to its case share


@dataclass(frozen=True)
class RatingDesign:
    """A rater's impression of a response is standard normal, and the cuts turn it into one of the answers."""

    answers: tuple[float, ...]  # rising, at equal steps
    cuts: tuple[float, ...]  # one fewer than the answers
    cases: int = 40
    raters: int = 2  # of each case
    conditions: int = 2
    shared: float = 0.6  # the part of an impression that other raters share
    shift: float = 0.0  # of the first condition, in both impression and score
    correlation: float = 0.0  # of a response's score with its own quality
    strictness: tuple[float, ...] = ()  # of each rater in a panel, from which every case draws its own

    def chances(self, shift: float = 0.0) -> NDArray[np.float64]:
        """Of each answer, in the long run."""
        below = ndtr(np.add.outer(self.strictness or (0,), self.cuts) - shift).mean(0)
        return np.diff(below, prepend=0, append=1)

    def mean(self, shift: float = 0.0) -> float:
        return float(self.chances(shift) @ self.answers)

    @property
    def question(self) -> Measurable:
        limits, step = (self.answers[0], self.answers[-1]), self.answers[1] - self.answers[0]
        return Measurable(DEFAULT_QUESTION, ("mean", "share", "prediction"), limits=limits, step=step)

    @property
    def condition_names(self) -> list[str]:
        return [f"condition {number:02}" for number in range(1, self.conditions + 1)]


def simulate_ratings(design: RatingDesign, random: np.random.Generator) -> Rated:
    shape = design.cases, design.conditions, design.raters
    case, condition, seat = np.indices(shape).reshape(3, -1)
    strictness = np.array(design.strictness or [0.0] * design.raters)
    rater = random.random((design.cases, len(strictness))).argsort()[case, seat]
    score, other = random.standard_normal((2, design.cases, design.conditions))
    own = design.correlation * score + math.sqrt(1 - design.correlation**2) * other
    quality = math.sqrt(OF_THE_CASE) * random.standard_normal((design.cases, 1)) + math.sqrt(1 - OF_THE_CASE) * own
    shift, noise = design.shift * (condition == 0), random.standard_normal(len(case))
    impression = math.sqrt(design.shared) * quality[case, condition] + math.sqrt(1 - design.shared) * noise
    answers = np.array(design.answers, dtype=float)[
        np.searchsorted(design.cuts, impression + shift - strictness[rater])
    ]
    text = {
        "case": Coded(case.astype(np.int32), list(map(str, range(design.cases)))),
        "rater": Coded(rater.astype(np.int32), list(map(str, range(len(strictness))))),
        "condition": Coded(condition.astype(np.int32), design.condition_names),
        "criterion": Coded(np.zeros(len(case), np.int32), [""]),
    }
    ratings = Ratings(text, np.full(len(case), np.nan), {f"score.{IMPORTED}": score[case, condition] + shift})
    return Rated(design.question, Values.of(ratings, answers), ratings)
