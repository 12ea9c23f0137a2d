"""What is expected of a study that compares responses in pairs, or ranks them."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import ndtr

from analysis.errors import InputError
from analysis.judgments import Judgments
from analysis.layouts import LETTERS
from analysis.plan import DEFAULT_QUESTION
from analysis.power.search import POWER_DRAWS, between, check_common, draws_for
from analysis.scores import IMPORTED
from analysis.stats.estimates import two_sided_p
from analysis.stats.means import signed_strengths
from analysis.stats.prediction import adjusted_test, agreement_sums
from analysis.stats.preference import preference_sums
from analysis.stats.simulation import Design, simulate, tie_band
from analysis.stats.votes import Votes

OF_A_PREDICTOR = ("p_adjusted", "p_case")
TESTS = (*OF_A_PREDICTOR, "preference", "strength", "ranking")
GRID = np.linspace(-8, 8, 32001)


@dataclass(frozen=True)
class Expectation:
    """`agreement` is the predictor's share of the decided judgments, or else that of the one better condition."""

    agreement: float
    test: str = "p_adjusted"
    conditions: int = 3
    ties: float = Design.ties
    shared: float = Design.shared
    alpha: float = 0.05
    studies: int = 500
    levels: int = 5  # of a graded preference

    def __post_init__(self) -> None:
        between("The agreement", self.agreement, 0.5, 0.99)
        between("The number of conditions", self.conditions, 2, len(LETTERS))
        between("The share of ties", self.ties, 0, 0.9)
        check_common(self, self.shared)
        if self.test not in TESTS:
            raise InputError(f"The test must be one of {', '.join(TESTS)}.")
        if self.levels not in (5, 7):
            raise InputError("A graded preference has 5 or 7 levels.")

    @property
    def answers_per_case(self) -> int:
        return 1 if self.test == "ranking" else math.comb(design_for(self).conditions, 2)

    def is_found(self, cases: int, raters: int, random: np.random.Generator) -> bool:
        p = self._p_value(simulate(replace(design_for(self), cases=cases, raters=raters), random))
        return p is not None and p <= self.alpha

    def _p_value(self, table: Judgments) -> float | None:
        everything = np.ones(len(table), dtype=bool)
        if self.test == "strength":
            strengths = signed_strengths(table, DEFAULT_QUESTION, everything)
            return two_sided_p(strengths.case_means().alone(strengths.condition.values[0]), 0, draws_for(self.alpha))
        votes = Votes.of(table, DEFAULT_QUESTION, everything)
        if self.test == "p_adjusted":
            return adjusted_test(votes, votes.gap(IMPORTED), POWER_DRAWS)["p_adjusted"]
        if self.test == "p_case":
            return two_sided_p(agreement_sums(votes, IMPORTED), 0.5)
        each = [two_sided_p(preference_sums(own), 0.5) for _, own in votes.by_comparison()]
        return min(each) * len(each)  # Holm's correction, for the comparison that leads


@cache
def design_for(expected: Expectation) -> Design:
    """The design whose long-run agreement is the expected one."""
    from scipy.optimize import brentq

    band = tie_band(expected.ties)
    design = Design(conditions=expected.conditions, shared=expected.shared, ties=expected.ties)
    if expected.test not in OF_A_PREDICTOR:
        mean = brentq(lambda m: ndtr(m - band) / (ndtr(m - band) + ndtr(-m - band)) - expected.agreement, 0, 10)
        design = replace(design, shift=mean * math.sqrt(2 / expected.shared))
        if expected.test == "ranking":
            return replace(design, ranked=True)
        return replace(design, conditions=2, strongest=expected.levels // 2 if expected.test == "strength" else 0)
    size = np.abs(GRID[np.abs(GRID) >= band])
    density = np.exp(-(size**2) / 2)

    def agreement(correlation: float) -> float:
        # The correlation between the gap in scores and one rater's impression of the pair.
        link = min(correlation * math.sqrt(expected.shared), 1 - 1e-12)
        return float(np.average(ndtr(size * link / math.sqrt(1 - link**2)), weights=density))

    if agreement(1) < expected.agreement:
        raise InputError(
            f"Raters who share {expected.shared:g} of their impressions cannot agree with any predictor in more than "
            f"{agreement(1):.1%} of judgments. Lower the agreement, or raise the shared part."
        )
    return replace(design, correlation=brentq(lambda c: agreement(c) - expected.agreement, -0.01, 1))
