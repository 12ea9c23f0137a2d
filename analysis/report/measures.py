"""The quantities that a test can estimate, and how each is written and drawn."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Measure:
    axis: str  # its title in the forest plot
    meaning: str  # for a table's cell, where {first} and {second} are the conditions
    kind: str  # of number, as in a table's column
    no_effect: float | None  # None for one condition alone, where each test has its own threshold or none
    limits: tuple[float, float] | None = None  # without them, the axis fits the intervals
    own_units: bool = False  # each question has units of its own, and so an axis of its own
    explanation: str = ""


DECIDED = "A decided judgment is one that was not a tie."
AGREEMENT = Measure(
    "Decided judgments won by the higher-scoring response", "share won by the higher score", "percent", 0.5, (0, 1),
    explanation=DECIDED,
)  # fmt: skip
MEASURES = {
    "share": Measure(
        "Decided judgments won by the first named", "share won by {first}", "percent", 0.5, (0, 1), explanation=DECIDED
    ),
    "slope": Measure(
        "Net votes gained per standard deviation of lead in score",
        "net votes per standard deviation",
        "decimal",
        0,
        explanation="The gap is the difference between two responses' scores. A response's net votes are its wins "
        "minus its losses against the other, over their raters.",
    ),
    "difference": Measure(
        "Difference in means, first named minus second", "{first} minus {second}", "decimal", 0, own_units=True
    ),
    "strength": Measure(
        "Mean strength of preference for the first named",
        "strength for {first}",
        "decimal",
        0,
        explanation="A preference's strength is 0 for a tie and 1 for “slightly better”, rises by 1 with each further "
        "grade, and is negative where the other condition won.",
    ),
    "mean": Measure("Mean", "mean", "decimal", None, own_units=True),
    "rate": Measure("Share of answers", "share of answers", "percent", None, own_units=True),
    "rating_slope": Measure(
        "Change in rating per standard deviation of score",
        "change per standard deviation",
        "decimal",
        0,
        own_units=True,
    ),
    "share_difference": Measure(
        "Difference in shares, first named minus second", "{first} minus {second}", "points", 0, own_units=True
    ),
}


def measure_of(test: Mapping[str, Any]) -> Measure:
    """A measure that is not listed is written as a plain number under its own name."""
    name = test["measure"]
    if name == "share" and test["outcome"] == "agreement":
        return AGREEMENT
    words = name.replace("_", " ")
    return MEASURES.get(name) or Measure(words.capitalize(), words, "decimal", test["null"], own_units=True)
