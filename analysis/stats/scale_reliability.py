"""How far raters agree on scales, numbers and choices. An item is a response, or a response and a criterion."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.ratings.table import distinct_rows
from analysis.stats import coefficients
from analysis.stats.means import Values
from analysis.stats.reliability import MAX_PAIRED_RATERS
from analysis.stats.resampling import percentile_interval, resample_sums, resampling_units, sum_by
from analysis.stats.votes import Row, interval_fields

UNDEFINED = "Where every answer is the same, agreement beyond chance is undefined."
NOISE = 1e-12  # a variance below this share of the numbers' squares is rounding


class Panel:
    """Who rated which item. The rows are those of `values`."""

    def __init__(self, values: Values) -> None:
        self.values = values
        first, self.item = distinct_rows(values.case, values.condition, values.criterion)
        self.case = values.case.codes[first]
        self.size = np.bincount(self.item)  # each item's number of ratings
        self.paired = self.size > 1
        self.rater, self.raters = values.rater.compact()

    def counts(self) -> Row:
        return {"items": self.paired.sum(), "raters": len(self.raters)}

    def sums(self, numbers: NDArray) -> NDArray:
        return np.bincount(self.item, numbers, len(self.size))

    def squares(self, numbers: NDArray) -> NDArray:
        """Each item's sum of squares around its own mean."""
        return self.sums(np.square(numbers - (self.sums(numbers) / self.size)[self.item]))

    def by_unit(self, features: NDArray) -> NDArray:
        """The items' features, summed within the units that the bootstrap draws."""
        units = resampling_units(self.case)
        return sum_by(units, units.max() + 1, features)


def _bootstrap(sums: NDArray, statistic: Callable[[NDArray], NDArray], name: str) -> Row:
    return interval_fields(percentile_interval(resample_sums(sums, statistic)) if len(sums) > 1 else None, name)


def _over(top: Any, bottom: Any, scale: Any = 0) -> Any:
    """NaN where the bottom is nothing, or only rounding next to `scale`."""
    return top / np.where(bottom > NOISE * scale, bottom, np.nan)


def numeric_reliability(values: Values, points: Sequence[float], ordinal: bool) -> list[Row]:
    """One row, or none if no item was rated twice. AC2 needs the scale's `points`."""
    panel = Panel(values)
    if not panel.paired.any():
        return []
    row = panel.counts() | {"metric": "ordinal" if ordinal else "interval"} | _alpha(panel, ordinal) | _icc(panel)
    row["gwet_ac2"] = _ac2(panel, np.array(points, dtype=float)) if len(points) > 1 else None
    return [row | {"note": UNDEFINED if np.isnan(row["krippendorff"]) else ""}]


def _alpha(panel: Panel, ordinal: bool) -> Row:
    """Krippendorff's ordinal distance is the difference of two mid-ranks. The bootstrap keeps those ranks fixed."""
    paired, numbers = panel.paired[panel.item], panel.values.numbers
    if ordinal:
        _, places = np.unique(numbers, return_inverse=True)
        counts = np.bincount(places, paired)
        numbers = (np.cumsum(counts) - counts / 2)[places]
    numbers = (numbers - np.median(numbers[paired])) * paired
    within = panel.squares(numbers) * panel.size / np.maximum(panel.size - 1, 1)
    sums = panel.by_unit(np.column_stack([panel.sums(paired), panel.sums(numbers), panel.sums(numbers**2), within]))
    return {"krippendorff": float(_alpha_from_sums(sums.sum(0)))} | _bootstrap(sums, _alpha_from_sums, "krippendorff")


def _alpha_from_sums(sums: NDArray) -> NDArray:
    n, total, squares, within = np.moveaxis(sums, -1, 0)
    return 1 - _over(within * (n - 1) / n, squares - total**2 / n, squares)


def _icc(panel: Panel) -> Row:
    """Shrout and Fleiss's ICC(2) where every rater rated every item. Else ICC(1), on the items rated twice or more."""
    crossed = (panel.size == len(panel.raters)).all()
    row: Row = {"icc_model": "ICC(2)" if crossed else "ICC(1)"}
    paired, size = panel.paired[panel.item], panel.size[panel.paired]
    items, n = len(size), size.sum()
    if items < 2:
        return row | {"icc_single": None, "icc_mean": None}
    numbers = panel.values.numbers - np.median(panel.values.numbers[paired])
    numbers -= numbers[paired].mean()
    between = (np.square(panel.sums(numbers)[panel.paired]) / size).sum() / (items - 1)
    within = panel.squares(numbers).sum()
    per_item = (n - size @ size / n) / (items - 1)  # the number of raters, or its usual stand-in where that varies
    error, strictness = within / (n - items), 0.0
    if crossed:
        of_raters = np.square(np.bincount(panel.rater, numbers)).sum() / items
        error = (within - of_raters) / ((items - 1) * (per_item - 1))
        strictness = (of_raters / (per_item - 1) - error) / items
    return row | {
        "icc_single": float(_over(between - error, between + (per_item - 1) * error + per_item * strictness)),
        "icc_mean": float(_over(between - error, between + strictness, error)),
    }


def _ac2(panel: Panel, points: NDArray) -> float:
    """Gwet's, with quadratic weights. An item that was rated once adds to the categories' shares."""
    numbers, size, width = panel.values.numbers, panel.size, np.ptp(points) ** 2
    agreement = 1 - np.mean(2 * panel.squares(numbers)[panel.paired] / (size[panel.paired] - 1)) / width
    shares = np.bincount(np.searchsorted(points, numbers), 1 / size[panel.item]) / len(size)
    weights = len(points) ** 2 * (1 - 2 * points.var() / width)
    chance = weights / (len(points) * (len(points) - 1)) * (shares @ (1 - shares))
    return float(_over(agreement - chance, 1 - chance, 1))


def nominal_reliability(values: Values, answers: Sequence[NDArray], categories: int) -> list[Row]:
    """`answers` has each row's category, or where several options can be chosen, a 0 or 1 for each option.

    Chance agreement is then taken within each option.
    """
    panel = Panel(values)
    if not panel.paired.any():
        return []
    categories, strata = max(categories, 2), []
    for chosen in answers:
        counts = np.bincount(panel.item * categories + chosen, minlength=len(panel.size) * categories)
        strata.append(panel.by_unit(coefficients.group_features(counts.reshape(-1, categories))))
    sums = np.stack(strata, axis=1)
    found = dict(zip(coefficients.GROUP_COEFFICIENTS, coefficients.group_from_sums(sums.sum(0)), strict=True))
    found["gwet_ac2"] = found.pop("gwet_ac1")  # without weights the two are one
    alpha = coefficients.GROUP_COEFFICIENTS.index("krippendorff")
    interval = _bootstrap(sums, lambda drawn: coefficients.group_from_sums(drawn)[..., alpha], "krippendorff")
    note = UNDEFINED if np.isnan(found["krippendorff"]) else ""
    return [panel.counts() | {"metric": "nominal"} | found | interval | {"note": note}]


class _RaterPairs:
    """Sums over the items that two raters share, for every two of the most active raters at once."""

    def __init__(self, values: Values) -> None:
        panel = Panel(values)
        active = np.sort(np.argsort(-np.bincount(panel.rater), kind="stable")[:MAX_PAIRED_RATERS])
        self.names = [panel.raters[code] for code in active]
        self.kept = np.isin(panel.rater, active) & panel.paired[panel.item]
        self.cells = panel.item[self.kept], np.searchsorted(active, panel.rater[self.kept])
        self.shape = len(panel.size), len(active)
        self.rated = self.matrix(np.ones(len(values)))
        self.n = self.products(self.rated, self.rated)

    def matrix(self, numbers: NDArray) -> Any:
        """Items by raters."""
        from scipy.sparse import csc_array  # slow to import, and a table of preferences never needs it

        return csc_array((numbers[self.kept].astype(float), self.cells), self.shape)

    @staticmethod
    def products(ours: Any, theirs: Any) -> NDArray:
        return (ours.T @ theirs).toarray()

    def rows(self, weights: str, **columns: NDArray) -> list[Row]:
        return [
            {"rater_a": self.names[a], "rater_b": self.names[b], "n": int(self.n[a, b]), "weights": weights}
            | {name: column[a, b] for name, column in columns.items()}
            | {"note": UNDEFINED if np.isnan(columns["weighted_kappa"][a, b]) else ""}
            for a, b in combinations(range(len(self.names)), 2)
            if self.n[a, b]
        ]


def numeric_inter_rater(values: Values) -> list[Row]:
    """Quadratic weighted kappa, and by how much the first rater's answers lie above the second's."""
    if not len(values):
        return []
    pairs, numbers = _RaterPairs(values), values.numbers - np.median(values.numbers)
    given = pairs.matrix(numbers)
    sums, squares = pairs.products(given, pairs.rated), pairs.products(pairs.matrix(numbers**2), pairs.rated)
    both = squares + squares.T
    observed, by_chance = both - 2 * pairs.products(given, given), both - 2 * _over(sums * sums.T, pairs.n)
    kappa = 1 - _over(observed, by_chance, both)
    return pairs.rows("quadratic", weighted_kappa=kappa, mean_difference=_over(sums - sums.T, pairs.n))


def nominal_inter_rater(values: Values, answers: Sequence[NDArray]) -> list[Row]:
    """Cohen's kappa, since options have no order to weight by. `answers` is as in `nominal_reliability`."""
    if not len(values):
        return []
    pairs = _RaterPairs(values)
    same, by_chance, total = np.zeros_like(pairs.n), np.zeros_like(pairs.n), pairs.n * len(answers)
    for chosen in answers:
        for category in np.unique(chosen):
            given = pairs.matrix(chosen == category)
            counts = pairs.products(given, pairs.rated)
            same += pairs.products(given, given)
            by_chance += _over(counts * counts.T, pairs.n)
    return pairs.rows("none", weighted_kappa=_over(same - by_chance, total - by_chance, total), raw=_over(same, total))
