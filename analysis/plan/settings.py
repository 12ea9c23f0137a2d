"""What a plan says, in a spec and in a seal."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from analysis.plan.names import ALL

Outcome = Literal["agreement", "preference", "strength", "mean", "share", "prediction", "none"]
Direction = Literal["higher", "lower"]
PREDICTIONS = ("agreement", "prediction")
WIDEST_PREFERENCE_MARGIN = 0.5


class PlannedTest(BaseModel):
    """One test. A field left out takes its default in `resolve_plan`.

    Of a question about pairs, `preference` asks whether one condition wins more often, `strength` whether it wins by
    more, and `agreement` whether a predictor picks the winner. Of any other question, `mean` and `share` compare two
    conditions, or one `condition` with a `threshold`, and `prediction` asks whether answers rise with a predictor.
    With a `margin`, a comparison asks instead whether the `candidate` is no worse than the other by that much.
    The outcome `none` is for a study that asks only for words.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    outcome: Outcome | None = None
    question: str | None = None
    predictor: str | None = None
    comparison: str | None = None
    stratum: Literal["all", "top_half", "top_quarter"] = "all"
    test: Literal["p_adjusted", "p_case"] | None = None
    margin: float | None = Field(default=None, gt=0)  # in the outcome's own units
    candidate: str | None = None
    better: Direction | None = None  # which way is good, for a margin on a mean or a share
    condition: str | None = None  # in place of a comparison. Empty for a question about the case
    threshold: float | None = None  # what one condition's mean or share is tested against
    answer: str | None = None  # the option that a share counts
    at_least: float | None = None  # or the rating from which it counts

    @model_validator(mode="after")
    def _margin_leaves_something_to_show(self) -> Self:
        if self.outcome == "preference" and (self.margin or 0) >= WIDEST_PREFERENCE_MARGIN:
            raise ValueError(f"a preference's margin must be less than {WIDEST_PREFERENCE_MARGIN}")
        return self

    @property
    def is_prediction(self) -> bool:
        return self.outcome in PREDICTIONS

    @property
    def is_alone(self) -> bool:
        return self.condition is not None

    @property
    def is_estimate_only(self) -> bool:
        return self.is_alone and not self.is_prediction and self.threshold is None

    @property
    def in_every_comparison(self) -> bool:
        """Such a test is run in each comparison, where a prediction's is run once over them all."""
        return not self.is_prediction and self.comparison == ALL

    @property
    def is_spelled_out(self) -> bool:
        if self.outcome == "none":
            return True
        if self.is_prediction and not self.predictor:
            return False
        if self.outcome == "share" and self.answer is None and self.at_least is None:
            return False
        if self.outcome in ("mean", "share") and self.margin and not self.better:
            return False
        named = all((self.outcome, self.question, self.test)) and bool(self.comparison) != self.is_alone
        return named and bool(self.margin) == bool(self.candidate)


class PrimaryTest(PlannedTest):
    alpha: float = Field(default=0.05, gt=0, lt=0.5)


class Plan(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    primary: PrimaryTest = PrimaryTest()
    secondary: list[PlannedTest] | None = Field(default=None, max_length=5000)
    planned_cases: int | None = Field(default=None, ge=1, le=10**7)
    planned_raters: int | None = Field(default=None, ge=1, le=10**5)

    def is_explicit(self) -> bool:
        if self.secondary is None or any(test.in_every_comparison for test in self.secondary):
            return False
        return all(test.is_spelled_out for test in (self.primary, *self.secondary))
