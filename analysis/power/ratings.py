"""What is expected of a study that rates each response on a scale, or grades it against a rubric."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.layouts import LETTERS
from analysis.plan import PlannedTest
from analysis.power.search import between, check_common, draws_for
from analysis.stats.estimates import two_sided_p
from analysis.stats.evidence import of_ratings
from analysis.stats.simulated_ratings import RatingDesign, simulate_ratings

TESTS = ("scale", "rubric", "share")
USUAL_SPREAD = 0.5  # of the widest that answers with the same mean can have
CLOSE_ENOUGH = 0.01  # of a step between answers


@dataclass(frozen=True)
class RatingExpectation:
    """One condition has the `mean`. It is tested against a `threshold`, or the others are lower by a `difference`."""

    test: str
    mean: float
    difference: float | None = None
    threshold: float | None = None
    sd: float | None = None  # of single ratings of one condition
    points: int = 5  # of a scale, from 1
    criteria: int = 10  # of a rubric
    conditions: int = 2
    shared: float = RatingDesign.shared
    alpha: float = 0.05
    studies: int = 500

    def __post_init__(self) -> None:
        if self.test not in TESTS:
            raise InputError(f"The test must be one of {', '.join(TESTS)}.")
        if (self.difference is None) == (self.threshold is None):
            raise InputError("Give either a difference between conditions, or a threshold for one condition alone.")
        between("The number of points", self.points, 2, 101)
        between("The number of criteria", self.criteria, 1, 100)
        between("The number of conditions", self.conditions, 2, len(LETTERS))
        check_common(self, self.shared)
        low, high = self.answers[0], self.answers[-1]
        other = "The mean less the difference" if self.threshold is None else "The threshold"
        for name, value in (("The mean", self.mean), (other, self.against)):
            if not low < value < high:
                raise InputError(f"{name} must be above {low:g} and below {high:g}, not {value:g}.")

    @property
    def answers(self) -> tuple[float, ...]:
        if self.test == "scale":
            return tuple(range(1, self.points + 1))
        return tuple(np.linspace(0, 1, self.criteria + 1 if self.test == "rubric" else 2).tolist())

    @property
    def against(self) -> float:
        return self.mean - (self.difference or 0) if self.threshold is None else self.threshold

    @property
    def spread(self) -> float:
        """The standard deviation that is simulated. With two answers, the mean decides it."""
        step, above = self.answers[1] - self.answers[0], self.mean - self.answers[0]
        least = math.sqrt(above % step * (step - above % step))
        most = math.sqrt(above * (self.answers[-1] - self.mean))
        if len(self.answers) == 2:
            return most
        if self.sd is not None and not least < self.sd < most:
            raise InputError(f"With that mean, the standard deviation must be between {least:.3g} and {most:.3g}.")
        return self.sd or max(USUAL_SPREAD * most, least + (most - least) / 10)

    @property
    def answers_per_case(self) -> int:
        return ratings_design(self).conditions

    def is_found(self, cases: int, raters: int, random: np.random.Generator) -> bool:
        design = replace(ratings_design(self), cases=cases, raters=raters)
        rated = simulate_ratings(design, random)
        test = PlannedTest(outcome="share", at_least=1) if self.test == "share" else PlannedTest(outcome="mean")
        subjects: list[dict[str, object]] = [{"comparison": name} for name in rated.pairs]
        alone: dict[str, object] = {"condition": design.condition_names[0], "threshold": self.threshold}
        family = [of_ratings(test.model_copy(update=subject), rated) for subject in subjects or [alone]]
        level = self.alpha / len(family)  # Holm's correction, for the comparison that leads
        return any(each.cases and two_sided_p(each.cases, each.null or 0, draws_for(level)) <= level for each in family)


@cache
def ratings_design(expected: RatingExpectation) -> RatingDesign:
    """Equally spaced cuts, placed so that the first condition's answers have the expected mean and spread."""
    from scipy.optimize import brentq, least_squares

    answers, spread = np.array(expected.answers), expected.spread
    between_answers, step = (answers[:-1] + answers[1:]) / 2, answers[1] - answers[0]

    def cut(place: NDArray) -> RatingDesign:
        cuts = (between_answers - place[0]) / math.exp(place[1])
        return RatingDesign(expected.answers, tuple(cuts), conditions=1, shared=expected.shared)

    def misses(place: NDArray) -> list[float]:
        design = cut(place)
        reached = math.sqrt(design.chances() @ (answers - design.mean()) ** 2)
        return [(design.mean() - expected.mean) / step, (reached - spread) / step]

    fit = least_squares(misses, [expected.mean, math.log(max(spread, step / 2))])
    if np.abs(fit.fun).max() > CLOSE_ENOUGH:
        raise InputError("No simulated answers have that mean and standard deviation. Choose less extreme ones.")
    design = cut(fit.x)
    if expected.threshold is not None:
        return design
    reach = np.abs(design.cuts).max() + 10
    shift = -brentq(lambda moved: design.mean(moved) - expected.against, -reach, reach)
    return replace(design, cuts=tuple(np.add(design.cuts, shift)), shift=shift, conditions=expected.conditions)
