"""Simulated studies with the real design's clustering: pairs share responses, and raters share cases."""

import math
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from analysis.judgments.table import CHOICES, LEFT, OPTIONAL_TEXT, RIGHT, TIE, Coded, Judgments, Sides
from analysis.plan import DEFAULT_QUESTION
from analysis.scores import IMPORTED


@dataclass(frozen=True)
class Design:
    """Each response has a score and a quality. A rater sees the quality through noise, and calls close pairs a tie."""

    cases: int = 40
    raters: int = 2
    conditions: int = 3
    correlation: float = 0.0  # of a response's score with its quality, within a condition
    shared: float = 0.6  # the part of a rater's impression of a pair that other raters share
    ties: float = 0.15
    shift: float = 0.0  # from one condition to the next, in both score and quality, in standard deviations
    strongest: int = 0  # of a graded preference
    ranked: bool = False  # a rater's pairs follow from one order, and the shift lifts only the last condition


def simulate(design: Design, random: np.random.Generator) -> Judgments:
    cases, raters = design.cases, design.raters
    first, second = np.array(list(combinations(range(design.conditions), 2))).T
    score, other = random.standard_normal((2, cases, design.conditions))
    quality = design.correlation * score + math.sqrt(1 - design.correlation**2) * other
    steps = np.arange(design.conditions)
    lift = design.shift * (steps == steps[-1] if design.ranked else steps)
    score, quality = score + lift, quality + lift
    # Half of a rater's noise is their view of a response, which they carry into each of its pairs.
    view = random.standard_normal((cases, design.conditions, raters))
    noise = (view[:, first] - view[:, second]) / 2 + random.standard_normal((cases, len(first), raters)) / math.sqrt(2)
    if design.ranked:
        noise = (view[:, first] - view[:, second]) / math.sqrt(2)
    lead = (quality[:, first] - quality[:, second])[..., None] / math.sqrt(2)
    impression = (math.sqrt(design.shared) * lead + math.sqrt(1 - design.shared) * noise).ravel()
    case, pair, rater = np.indices((cases, len(first), raters)).reshape(3, -1)
    swapped = random.random(len(case)) < 0.5
    left = np.where(swapped, second[pair], first[pair])
    right = np.where(swapped, first[pair], second[pair])
    choice = np.where(
        np.abs(impression) < tie_band(design.ties), TIE, np.where((impression > 0) != swapped, LEFT, RIGHT)
    )
    conditions = [f"condition {number:02}" for number in range(1, design.conditions + 1)]
    text = {name: _coded(0 * case, [""]) for name in OPTIONAL_TEXT} | {
        "case": _coded(case, [f"case {number:07}" for number in range(1, cases + 1)]),
        "rater": _coded(rater, [f"Rater {number}" for number in range(1, raters + 1)]),
        "left_condition": _coded(left, conditions),
        "right_condition": _coded(right, conditions),
        "choice": _coded(choice, CHOICES),
        "question": _coded(0 * case, [DEFAULT_QUESTION]),
        "simulated": _coded(0 * case, ["yes"]),
    }
    table = Judgments(text, np.full(len(case), np.nan), {IMPORTED: Sides(score[case, left], score[case, right])})
    if not design.strongest:
        return table
    # The grades are about equally common where the conditions are alike.
    grades = [tie_band(share) for share in np.linspace(design.ties, 1, design.strongest, endpoint=False)]
    return replace(table, strength=np.searchsorted(grades, np.abs(impression)).astype(float))


def _coded(codes: NDArray, values: list[str]) -> Coded:
    return Coded(codes.astype(np.int32), values)


def tie_band(ties: float) -> float:
    return float(ndtri((1 + ties) / 2))
