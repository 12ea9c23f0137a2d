"""The Bradley-Terry model with Davidson's ties, fitted to many resamples at once by Newton's method.

For a pair with advantage d (the difference in log strength, plus any covariates' effects), the first wins, the second
wins or they tie with odds exp(d/2) : exp(-d/2) : nu. The parameters are the strengths, the effects, and log(nu).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

# Keeps a fit finite where the likelihood has no maximum, and moves any other by about a millionth.
RIDGE = 1e-6
TOLERANCE = 1e-4  # on Newton's last step, which leaves about its square as the error
MAX_STEP = 3.0
MAX_ITERATIONS = 100


class Fit(NamedTuple):
    parameters: NDArray  # (fits, parameters)
    unbounded: NDArray  # the same shape: True where only the ridge holds the value


@dataclass
class Davidson:
    design: sparse.csr_array  # (pairs, strengths + effects)
    conditions: int
    ties: bool  # without ties this is Bradley and Terry's model

    @classmethod
    def of(
        cls, first: NDArray, second: NDArray, conditions: int, ties: bool, covariates: NDArray | None = None
    ) -> "Davidson":
        identity = sparse.eye_array(conditions, format="csr")
        columns = [identity[first] - identity[second]] + ([] if covariates is None else [sparse.csr_array(covariates)])
        return cls(sparse.hstack(columns, format="csr"), conditions, ties)

    def fit(self, counts: NDArray, start: NDArray | None = None) -> Fit:
        """`counts` is (fits, pairs, 3): wins of the first, wins of the second, ties."""
        margin, ties, n = counts[..., 0] - counts[..., 1], counts[..., 2], counts.sum(-1)
        parameters = np.zeros((len(counts), len(self._penalty))) + (0 if start is None else start)
        unbounded = np.ones(parameters.shape, dtype=bool)
        active = np.arange(len(counts))
        last_step = np.zeros_like(parameters)
        for _ in range(MAX_ITERATIONS):
            now = parameters[active]
            lead, tie = self._expected(now)
            gradient = np.column_stack([(margin - n * lead) @ self.design / 2, (ties - n * tie).sum(-1)])
            targets = np.stack([gradient - now @ self._penalty, RIDGE * now], axis=-1)
            step, ridge_effect = np.moveaxis(np.linalg.solve(self._information(n, lead, tie), targets), -1, 0)
            size = np.abs(step).max(-1)
            # A step that turns back has overshot, so it may be only half as long as the last one.
            turned = (step * last_step).sum(-1) < 0
            longest = np.where(turned, np.abs(last_step).max(-1) / 2, MAX_STEP)
            step *= np.minimum(1, longest / np.maximum(size, 1e-300))[:, None]
            parameters[active] = now + step
            moving = size > TOLERANCE
            unbounded[active[~moving]] = np.abs(ridge_effect[~moving]) > 0.01
            if not moving.any():
                break
            active, margin, ties, n, last_step = (each[moving] for each in (active, margin, ties, n, step))
        return Fit(parameters, unbounded)

    def covariance(self, counts: NDArray, parameters: NDArray) -> NDArray:
        """Of one fit's parameters, were all judgments independent."""
        inverse = np.linalg.inv(self._information(counts.sum(-1)[None], *self._expected(parameters[None]))[0])
        centre = np.eye(len(inverse))
        centre[: self.conditions, : self.conditions] -= 1 / self.conditions
        return centre @ inverse @ centre

    def scores(self, counts: NDArray, parameters: NDArray) -> sparse.csr_array:
        """Each pair's share of one fit's gradient: (pairs, parameters)."""
        (lead,), (tie,) = self._expected(parameters[None])
        n = counts.sum(-1)
        by_design = sparse.diags_array((counts[:, 0] - counts[:, 1] - n * lead) / 2) @ self.design
        return sparse.hstack([by_design, sparse.csr_array((counts[:, 2] - n * tie)[:, None])], format="csr")

    def expected_scores(self, parameters: NDArray) -> NDArray:
        """Each condition's mean result against the others, a tie counting half, with the covariates equal."""
        strengths = parameters[:, : self.conditions]
        root = np.exp(np.clip(strengths / 2, -150, 150))
        odds = root[:, :, None] / root[:, None, :]
        against = odds.transpose(0, 2, 1)
        nu = np.exp(parameters[:, -1, None, None]) * self.ties
        return 0.5 + ((odds - against) / (odds + against + nu)).sum(-1) / (2 * (self.conditions - 1))

    def _expected(self, parameters: NDArray) -> tuple[NDArray, NDArray]:
        """Per fit and pair: P(first) - P(second), and P(tie)."""
        first = np.exp(np.clip(parameters[:, :-1] @ self.design.T / 2, -300, 300))
        second, nu = 1 / first, np.exp(parameters[:, -1:]) * self.ties
        total = first + second + nu
        return (first - second) / total, nu / total

    def _information(self, n: NDArray, lead: NDArray, tie: NDArray) -> NDArray:
        size = self.design.shape[1]
        weights, tied = n * (1 - tie - lead * lead) / 4, n * tie
        information = np.empty((len(n), size + 1, size + 1))
        if len(n) == 1:
            information[0, :-1, :-1] = (self.design.T @ (sparse.diags_array(weights[0]) @ self.design)).toarray()
        else:
            information[:, :-1, :-1] = (weights @ self._outer_products).reshape(-1, size, size)
        information[:, -1, :-1] = information[:, :-1, -1] = (tied * lead) @ self.design / -2
        information[:, -1, -1] = (tied * (1 - tie)).sum(-1)
        return information + self._penalty

    @cached_property
    def _outer_products(self) -> sparse.csr_array:
        ones = np.ones((1, self.design.shape[1]))
        return sparse.kron(self.design, ones, format="csr").multiply(sparse.kron(ones, self.design, format="csr"))

    @cached_property
    def _penalty(self) -> NDArray:
        penalty = RIDGE * np.eye(self.design.shape[1] + 1)
        penalty[: self.conditions, : self.conditions] += 1  # pins the strengths' sum, which the data leave free, at 0
        return penalty
