"""The conditions in order of strength, with intervals from resampling whole cases."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from analysis.scores import LENGTH
from analysis.stats.davidson import Davidson, Fit
from analysis.stats.resampling import DRAWS, percentile_interval, resampling_units, resampling_weights
from analysis.stats.votes import Row, Votes, interval_fields

MAX_REFITTED_PAIRS = 2500
BLOCK_NUMBERS = 100_000  # draws are fitted in blocks that stay in the processor's cache


def ranking(votes: Votes, draws: int = DRAWS) -> Row:
    if not len(votes):
        return _no_ranking("There are no judgments to rank by.")
    present = np.unique(votes.comparison)
    return _rank(votes, votes.pairs[present], np.searchsorted(present, votes.comparison), {}, draws)


def adjusted_ranking(votes: Votes, draws: int = DRAWS) -> Row:
    """The ranking at equal length and formatting. Each covariate is (first - second) / (first + second)."""
    table = votes.table
    measures = ({LENGTH: table.scores[LENGTH]} if LENGTH in table.scores else {}) | table.formats
    covariates = {}
    for name, sides in measures.items():
        left, right = sides.left[votes.row], sides.right[votes.row]
        total = np.abs(left) + np.abs(right)
        difference = votes.side * (left - right) / np.where(total == 0, 1, total)
        if np.nan_to_num(difference).any():
            covariates[name] = difference
    if not covariates:
        return _no_ranking(
            "The table has no lengths or formatting counts that differ, so there is nothing to adjust for."
        )
    known = ~np.any([np.isnan(values) for values in covariates.values()], axis=0)
    if not known.any():
        return _no_ranking("No judgment has all of its lengths and formatting counts.")
    votes = votes[known]
    means = {
        name: np.bincount(votes.pair, values[known]) / np.bincount(votes.pair) for name, values in covariates.items()
    }
    return _rank(votes, votes.pairs[votes.comparison[votes.pair_starts]], votes.pair, means, draws)


def _no_ranking(note: str) -> Row:
    return {"conditions": [], "effects": [], "tie_parameter": None, "n": 0, "note": note}


def _rank(votes: Votes, pairs: NDArray, pair: NDArray, covariates: dict[str, NDArray], draws: int) -> Row:
    """`pairs` has the two conditions of each row of the model, and `pair` each judgment's row."""
    conditions = np.unique(pairs)
    first, second = np.searchsorted(conditions, pairs).T
    if not _connected(first, second, len(conditions)):
        return _no_ranking("Some conditions were never compared with the rest, so they cannot be put in one order.")
    if not votes.vote.any():
        return _no_ranking("Every judgment is a tie, so no condition ranks above another.")
    units = resampling_units(votes.case)
    by_unit = sparse.csr_array(
        (np.ones(len(votes)), (units, pair * 3 + votes.category)), (units.max() + 1, len(pairs) * 3)
    )
    counts = by_unit.sum(0).reshape(-1, 3)
    columns = np.column_stack(list(covariates.values())) if covariates else None
    model = Davidson.of(first, second, len(conditions), bool(counts[:, 2].any()), columns)
    fit = model.fit(counts[None])
    covariance = model.covariance(counts, fit.parameters[0])
    if not units.any():
        drawn = None
    elif len(pairs) <= MAX_REFITTED_PAIRS:
        drawn = _refits(model, by_unit, fit, draws)
    else:
        drawn = _one_step_refits(model, by_unit, counts, fit, covariance, draws)
    names = [votes.table.conditions[code] for code in conditions]
    rows = _condition_rows(model, names, _records(first, second, counts), fit, drawn, covariance)
    effects = [
        {"covariate": name} | _estimate("effect", len(names) + i, fit, drawn) for i, name in enumerate(covariates)
    ]
    tie_parameter = None if fit.unbounded[0, -1] else np.exp(fit.parameters[0, -1]) * model.ties
    note = _explanation(rows, effects, drawn is not None)
    return {"conditions": rows, "effects": effects, "tie_parameter": tie_parameter, "n": len(votes), "note": note}


def _connected(first: NDArray, second: NDArray, size: int) -> bool:
    linked = np.eye(size)
    linked[first, second] = linked[second, first] = 1
    return bool(np.linalg.matrix_power(linked, size).all())


def _refits(model: Davidson, by_unit: sparse.csr_array, fit: Fit, draws: int) -> Fit:
    weights = resampling_weights(by_unit.shape[0], draws)
    start = None if fit.unbounded.any() else fit.parameters[0]
    step = max(2, BLOCK_NUMBERS // by_unit.shape[1] * 3)
    blocks = ((weights[i : i + step] @ by_unit).reshape(-1, by_unit.shape[1] // 3, 3) for i in range(0, draws, step))
    return Fit(*map(np.concatenate, zip(*(model.fit(counts, start) for counts in blocks), strict=True)))


def _one_step_refits(
    model: Davidson, by_unit: sparse.csr_array, counts: NDArray, fit: Fit, covariance: NDArray, draws: int
) -> Fit:
    """One Newton step from the whole fit, which in a study this large is as good as a refit."""
    in_unit = (by_unit[:, 0::3] + by_unit[:, 1::3] + by_unit[:, 2::3]).astype(bool)  # a pair lies in one case
    scores = (in_unit @ model.scores(counts, fit.parameters[0])).toarray()
    steps = (resampling_weights(len(scores), draws) - 1) @ scores @ covariance
    return Fit(fit.parameters + steps, np.repeat(fit.unbounded, draws, axis=0))


def _records(first: NDArray, second: NDArray, counts: NDArray) -> NDArray:
    """(conditions, 3): wins, losses and ties."""
    sides = np.concatenate([first, second])
    results = np.concatenate([counts, counts[:, [1, 0, 2]]])
    return np.column_stack([np.bincount(sides, column) for column in results.T]).astype(int)


def _estimate(name: str, index: int, fit: Fit, drawn: Fit | None) -> Row:
    if fit.unbounded[0, index]:
        return {name: None} | interval_fields(None, name)
    # A percentile interval has no finite end once as many draws as its tail holds run off to infinity.
    bounded = drawn is not None and drawn.unbounded[:, index].mean() < 0.025
    interval = percentile_interval(drawn.parameters[:, index]) if drawn and bounded else None
    return {name: fit.parameters[0, index]} | interval_fields(interval, name)


def _condition_rows(
    model: Davidson, names: list[str], records: NDArray, fit: Fit, drawn: Fit | None, covariance: NDArray
) -> list[Row]:
    scores = model.expected_scores(fit.parameters)[0]
    ranks = 1 + (scores[None] > scores[:, None] + 1e-7).sum(1)
    if drawn:
        blocks = np.array_split(drawn.parameters, 1 + len(drawn.parameters) * len(names) ** 2 // BLOCK_NUMBERS)
        drawn_scores = np.concatenate([model.expected_scores(block) for block in blocks])
        best = drawn_scores >= drawn_scores.max(1, keepdims=True) - 1e-7
        first_share = (best / best.sum(1, keepdims=True)).mean(0)
    rows = []
    for index in np.argsort(ranks, kind="stable"):
        row = {"rank": ranks[index], "condition": names[index]}
        row |= dict(zip(("wins", "losses", "ties"), records[index], strict=True))
        row |= {"expected_score": round(scores[index], 6)}
        settled = drawn and not fit.unbounded[0, : len(names)].any()
        row |= interval_fields(percentile_interval(drawn_scores[:, index].round(6)) if settled else None)
        row |= _estimate("strength", index, fit, drawn) | {"first_in_draws": first_share[index] if settled else None}
        rows.append(row | {"strength_se": None if row["strength"] is None else np.sqrt(covariance[index, index])})
    return rows


def _explanation(rows: list[Row], effects: list[Row], resampled: bool) -> str:
    if any(row["strength"] is None for row in rows):
        causes = [f"{row['condition']} never wins" for row in rows if not row["wins"]]
        causes += [f"{row['condition']} never loses" for row in rows if not row["losses"]]
        usual = (
            "style and condition cannot be told apart in these judgments" if effects else "some results are one-sided"
        )
        return f"Strengths have no finite estimate, and so no intervals, because {' and '.join(causes) or usual}."
    if not resampled:
        return "There is only one case, so there are no intervals."
    estimates = [row["strength_low"] for row in rows] + [row["effect_low"] for row in effects]
    return "Where a value or its interval is blank, the cases are too few to bound it." if None in estimates else ""
