"""The cases and raters that a study needs, by simulating it and running the real test."""

from analysis.power.pairs import Expectation, design_for
from analysis.power.ratings import RatingExpectation
from analysis.power.search import MOST_CASES, cases_needed, plan_size, power

__all__ = ["MOST_CASES", "Expectation", "RatingExpectation", "cases_needed", "design_for", "plan_size", "power"]
