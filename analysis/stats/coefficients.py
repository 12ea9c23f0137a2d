"""Chance-corrected agreement coefficients on nominal categories, with missing ratings and any number of raters.

Each is a function of sums over items, kept apart by stratum: chance agreement is taken within a stratum and averaged
by count. Sums have the shape (..., strata, features), so one call serves every bootstrap draw.
An undefined value is NaN.
"""

import numpy as np
from numpy.typing import NDArray

GROUP_COEFFICIENTS = ("raw", "fleiss", "krippendorff", "gwet_ac1")


def pair_features(first: NDArray, second: NDArray, categories: int) -> NDArray:
    """Per item, for two raters' category numbers: whether they agree, then each rater's category, one-hot."""
    one_hot = np.eye(categories, dtype=bool)
    return np.column_stack([first == second, one_hot[first], one_hot[second]])


def cohen_from_sums(sums: NDArray) -> NDArray:
    first, second = np.split(sums[..., 1:], 2, axis=-1)
    n = first.sum(-1)
    chance = _ratio((first * second).sum(-1), n).sum(-1)
    return _beyond_chance(sums[..., 0].sum(-1), chance, n.sum(-1))


def cohen_kappa(first: NDArray, second: NDArray) -> float:
    """For two raters' category numbers, in one stratum."""
    features = pair_features(first, second, max(first.max(), second.max()) + 1)
    return float(cohen_from_sums(features.sum(0, keepdims=True)))


def cohen_standard_error(first: NDArray, second: NDArray) -> float:
    """The large-sample error of Fleiss, Cohen and Everitt, for independent items."""
    categories = max(first.max(), second.max()) + 1
    rows, columns = (np.bincount(each, minlength=categories) / len(first) for each in (first, second))
    influence = (first == second) - (1 - cohen_kappa(first, second)) * (columns[first] + rows[second])
    return float(influence.std() / (1 - rows @ columns) / np.sqrt(len(first)))


def group_features(counts: NDArray) -> NDArray:
    """Per item, from its number of ratings in each category (at least one in all)."""
    ratings = counts.sum(1)
    paired = ratings > 1
    agreement = _ratio((counts * (counts - 1)).sum(1), ratings * (ratings - 1))
    return np.column_stack(
        [paired, agreement, agreement * ratings, counts / ratings[:, None], counts * paired[:, None]]
    )


def group_from_sums(sums: NDArray) -> NDArray:
    """The coefficients named in GROUP_COEFFICIENTS, along the last axis.

    As in Gwet's treatment of missing ratings, an item rated once adds to the category shares of Fleiss' kappa and AC1.
    """
    paired = sums[..., 0]
    agreement = sums[..., 1].sum(-1)
    matches = sums[..., 2].sum(-1)
    shares, values = np.split(sums[..., 3:], 2, axis=-1)
    alike = np.square(_ratio(shares, shares.sum(-1, keepdims=True))).sum(-1)
    items = paired.sum(-1)
    n = values.sum(-1)
    coefficients = [
        _beyond_chance(agreement, np.zeros_like(items), items),
        _beyond_chance(agreement, (paired * alike).sum(-1), items),
        _beyond_chance(matches, _ratio((values * (values - 1)).sum(-1), n - 1).sum(-1), n.sum(-1)),
        _beyond_chance(agreement, (paired * (1 - alike)).sum(-1) / (shares.shape[-1] - 1), items),
    ]
    return np.stack(coefficients, axis=-1)


def group_coefficients(counts: NDArray) -> dict[str, float]:
    """For an (items, categories) table of counts, in one stratum. With two raters, Fleiss' kappa is Scott's pi."""
    values = group_from_sums(group_features(counts).sum(0, keepdims=True))
    return dict(zip(GROUP_COEFFICIENTS, values.tolist(), strict=True))


def ac1_standard_error(counts: NDArray) -> float:
    """Gwet's linearised error, for at least two independent items."""
    items, categories = counts.shape
    features = group_features(counts)
    paired, agreement, shares = features[:, 0], features[:, 1], features[:, 3 : 3 + categories]
    item_chance = shares @ (1 - shares.mean(0)) / (categories - 1)
    chance = item_chance.mean()
    item_ac1 = (agreement - chance * paired) / paired.mean() / (1 - chance)
    influence = item_ac1 - 2 * (1 - item_ac1.mean()) * (item_chance - chance) / (1 - chance)
    return float(influence.std(ddof=1) / np.sqrt(items))


def fleiss_z(counts: NDArray) -> float:
    """Fleiss' kappa over its error under no agreement. Defined where every item has the same number of ratings."""
    ratings = counts.sum(1)
    shares = counts.sum(0) / ratings.sum()
    spread = shares @ (1 - shares)
    if np.ptp(ratings) or ratings[0] < 2 or not spread:
        return np.nan
    skew = (shares * (1 - shares)) @ (1 - 2 * shares)
    variance = 2 * (1 - skew / spread**2) / (ratings.sum() * (ratings[0] - 1))
    return float(group_coefficients(counts)["fleiss"] / np.sqrt(variance))


def _ratio(top: NDArray, bottom: NDArray) -> NDArray:
    return top / np.where(bottom > 0, bottom, np.inf)


def _beyond_chance(observed: NDArray, chance: NDArray, total: NDArray) -> NDArray:
    room = total - chance
    return (observed - chance) / np.where(room > 1e-12 * total, room, np.nan)
