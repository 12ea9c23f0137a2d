"""How far raters agree with each other, and where they do not."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from analysis.plan import ALL
from analysis.stats import coefficients
from analysis.stats.resampling import percentile_interval, resample_sums, resampling_units, sum_by
from analysis.stats.votes import Row, Votes, groups, interval_fields, starts

MAX_PAIRED_RATERS = 50
MAX_RATERS_WITH_INTERVALS = 12
MAX_LISTED_DISAGREEMENTS = 500
UNDEFINED = "Every choice within a comparison is the same, so chance agreement is 1 and {} undefined."


def inter_rater(votes: Votes) -> list[Row]:
    """Cohen's kappa for each two raters with a pair in common, among the most active raters."""
    rows_of = dict(groups(votes.rater))
    active = sorted(sorted(rows_of, key=lambda code: -len(rows_of[code]))[:MAX_PAIRED_RATERS])
    pairs_of = {code: votes.pair[rows_of[code]] for code in active}
    text, category = votes.table.text, votes.category
    letters = np.where(votes.side > 0, *(text[f"{side}_label"].codes[votes.row] for side in ("left", "right")))
    others = np.where(votes.side > 0, *(text[f"{side}_label"].codes[votes.row] for side in ("right", "left")))
    lettered = (text["left_label"].filled() & text["right_label"].filled())[votes.row]
    chosen = np.choose(category, [letters + 1, others + 1, 0])
    row_at = np.empty(len(votes.pair_starts), dtype=np.intp)
    loaded = None
    rows = []
    for a, b in combinations(active, 2):
        if loaded != a:
            row_at[:], row_at[pairs_of[a]], loaded = -1, rows_of[a], a
        found = row_at[pairs_of[b]]
        ours, theirs = found[found >= 0], rows_of[b][found >= 0]
        if not len(ours):
            continue
        row = {"rater_a": votes.table.raters[a], "rater_b": votes.table.raters[b]}
        row |= _cohen(votes, ours, category[ours], category[theirs], len(active) <= MAX_RATERS_WITH_INTERVALS)
        one_layout = all(
            np.array_equal(each[ours], each[theirs]) for each in (letters, others, lettered)
        ) and lettered[ours].all()  # fmt: skip
        rows.append(row | {"kappa_by_letter": _kappa_by_letter(chosen[ours], chosen[theirs]) if one_layout else None})
    return rows


def _kappa_by_letter(first: NDArray, second: NDArray) -> float:
    size = max(first.max(), second.max()) + 1
    sums = np.concatenate([[np.sum(first == second)], *(np.bincount(each, minlength=size) for each in (first, second))])
    return float(coefficients.cohen_from_sums(sums[None]))


def _cohen(votes: Votes, rows: NDArray, first: NDArray, second: NDArray, with_interval: bool) -> Row:
    units = resampling_units(votes.case[rows]) if with_interval else np.zeros(len(rows), dtype=int)
    shape = (units.max() + 1, len(votes.pairs), 9)
    cell = ((units * shape[1] + votes.comparison[rows]) * 3 + first) * 3 + second
    tables = np.bincount(cell, minlength=np.prod(shape)).reshape(shape)
    tables = tables[:, tables.any((0, 2))]
    sums = tables @ coefficients.pair_features(*np.divmod(np.arange(9), 3), 3).astype(float)
    table = tables.sum((0, 1)).reshape(3, 3)
    kappa = float(coefficients.cohen_from_sums(sums.sum(0)))
    defined = not np.isnan(kappa)
    drawn = defined and len(sums) > 1
    independent = defined and sums.shape[1] == 1 and len(rows) > 1
    return {
        "n": len(rows),
        "raw": table.trace() / len(rows),
        "kappa": kappa,
        **interval_fields(percentile_interval(resample_sums(sums, coefficients.cohen_from_sums)) if drawn else None),
        "kappa_pooled": coefficients.cohen_from_sums(sums.sum((0, 1))[None]).item(),
        "kappa_se": coefficients.cohen_standard_error(first, second) if independent else None,
        "opposite": table[0, 1] + table[1, 0],
        "tie_vs_choice": table[2, :2].sum() + table[:2, 2].sum(),
        "note": "" if defined else UNDEFINED.format("kappa is"),
    }


def reliability(votes: Votes) -> list[Row]:
    """The coefficients for all raters together: over all pairs, then within each comparison."""
    subsets = [(ALL, votes), *votes.by_comparison()]
    return [{"comparison": name} | _group(subset) for name, subset in subsets if (subset.pair_counts.sum(1) > 1).any()]


def _group(votes: Votes) -> Row:
    counts, first = votes.pair_counts, votes.pair_starts
    units = resampling_units(votes.case[first])
    stratum = (np.cumsum(np.bincount(votes.comparison[first]) > 0) - 1)[votes.comparison[first]]
    shape = (units.max() + 1, stratum.max() + 1)
    sums = sum_by(units * shape[1] + stratum, shape[0] * shape[1], coefficients.group_features(counts))
    sums = sums.reshape(*shape, -1)
    values = coefficients.group_from_sums(sums.sum(0))
    draws = resample_sums(sums, coefficients.group_from_sums)
    shared = counts[counts.sum(1) > 1]
    row: Row = {"pairs": len(shared), "raters": np.count_nonzero(np.bincount(votes.rater))}
    for name, value, drawn in zip(coefficients.GROUP_COEFFICIENTS, values, draws.T, strict=True):
        row |= {name: value} | interval_fields(percentile_interval(drawn) if shape[0] > 1 else None, name)
    pooled = coefficients.group_coefficients(counts)
    row |= {"fleiss_pooled": pooled["fleiss"], "krippendorff_pooled": pooled["krippendorff"]}
    # Within one comparison each case gives one pair, so the textbook errors for independent items hold.
    independent = shape[1] == 1 and len(counts) > 1
    row["gwet_ac1_se"] = coefficients.ac1_standard_error(counts) if independent else None
    row["fleiss_z"] = coefficients.fleiss_z(counts) if independent else None
    return row | {"note": UNDEFINED.format("kappa and alpha are") if np.isnan(values).any() else ""}


def disagreement_summary(votes: Votes) -> list[Row]:
    """The pairs that two or more raters judged, by how they fell out and by their most common choice."""
    rows = []
    for name, subset in [(ALL, votes), *votes.by_comparison()]:
        counts = subset.pair_counts[subset.pair_counts.sum(1) > 1]
        if not len(counts):
            continue
        unanimous, opposite = _kinds(counts)
        majority = (2 * counts > counts.sum(1, keepdims=True)).sum(0)
        row = {"comparison": name, "pairs": len(counts), "unanimous": unanimous.sum(), "opposite": opposite.sum()}
        row["tie_vs_choice"] = len(counts) - unanimous.sum() - opposite.sum()
        rows.append(row | dict(zip(("majority_first", "majority_second", "majority_tie"), majority, strict=True)))
    return rows


def _kinds(counts: NDArray) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Per pair: whether it is unanimous, and whether it got opposite choices."""
    return counts.max(1) == counts.sum(1), (counts[:, 0] > 0) & (counts[:, 1] > 0)


def disagreements(votes: Votes) -> list[Row]:
    """Each rater's choice and comment on the disputed pairs. Those with comments come first, then opposite choices."""
    if not len(votes):
        return []
    unanimous, opposite = _kinds(votes.pair_counts)
    comment = votes.table.text["comment"]
    edges = np.append(votes.pair_starts, len(votes))
    commented = np.logical_or.reduceat(comment.filled()[votes.row], starts(votes.pair))
    disputed = np.flatnonzero(~unanimous)
    listed = disputed[np.lexsort((~opposite[disputed], ~commented[disputed]))][:MAX_LISTED_DISAGREEMENTS]
    rows, category = [], votes.category
    for pair in listed:
        comparison = votes.comparison[edges[pair]]
        choices = [*votes.conditions_of(comparison), "tie"]
        judgments = [
            {
                "rater": votes.table.raters[votes.rater[i]],
                "choice": choices[category[i]],
                "comment": comment.at(votes.row[i]),
            }
            for i in range(edges[pair], edges[pair + 1])
        ]
        row = {"case": votes.table.text["case"].at(votes.row[edges[pair]]), "comparison": votes.name_of(comparison)}
        rows.append(row | {"kind": "opposite" if opposite[pair] else "tie_vs_choice", "judgments": judgments})
    return rows
