"""How well a predictor picks the preferred response."""

import numpy as np
from numpy.typing import NDArray

from analysis.plan import ALL
from analysis.scores import LENGTH
from analysis.stats.estimates import CaseSums
from analysis.stats.flips import DRAWS, exact_flip_test, flip_test
from analysis.stats.resampling import percentile_interval, resample_sums, resampling_units, sum_by
from analysis.stats.votes import Row, Votes, decided_sums, interval_fields, per_case, share, share_sums, tested_share

STRATA = {"all": 0.0, "top_half": 0.5, "top_quarter": 0.75}
CURVE_BINS = 5
ROUNDING = 1e-9  # 0.3 - 0.1 and 0.5 - 0.3 are the same gap
ONE_CASE = "There is only one case, so there is no interval and no test can find anything."


def prediction_tables(votes: Votes, predictor: str | None) -> Row:
    if predictor is None:
        return {"agreement_by_gap": [], "agreement_by_rater": [], "agreement_curve": [], "trend": []}
    subsets = [(ALL, votes), *votes.by_comparison()]
    return {
        "agreement_by_gap": agreement_by_gap(votes, predictor),
        "agreement_by_rater": [{"rater": name} | agreement(own, predictor) for name, own in votes.by_rater()],
        "agreement_curve": agreement_curve(votes, predictor),
        "trend": [{"comparison": name} | trend(subset, predictor) for name, subset in subsets],
    }


def agreement_by_gap(votes: Votes, predictor: str) -> list[Row]:
    return [
        {"comparison": name, "stratum": stratum} | agreement(subset, predictor, stratum)
        for name, subset in [(ALL, votes), *votes.by_comparison()]
        for stratum in STRATA
    ]


def in_stratum(votes: Votes, gap: NDArray, stratum: str) -> tuple[NDArray[np.bool_], float | None]:
    """The judgments with a prediction and a large enough gap, ties among them, and the threshold."""
    size = np.abs(gap)
    decided = size[(size > 0) & (votes.vote != 0)]
    threshold = float(np.quantile(decided, STRATA[stratum])) if len(decided) else None
    # ALL applies no threshold, so it also keeps ties whose gaps are smaller than every decided judgment's.
    return size > (0 if stratum == ALL or threshold is None else threshold * (1 - ROUNDING)), threshold


def agreement(votes: Votes, predictor: str, stratum: str = ALL) -> Row:
    gap = votes.gap(predictor)
    kept, threshold = in_stratum(votes, gap, stratum)
    no_prediction = int(np.count_nonzero(gap == 0))
    votes, gap = votes[kept], gap[kept]
    case, size, agrees = _decided(votes, gap)
    row = {"threshold": threshold, "agree": int(agrees.sum())}
    row |= tested_share(share_sums(case, agrees)) | adjusted_test(votes, gap)
    row |= {"median_gap": np.median(size) if len(size) else None, "ties": len(votes) - len(size)}
    row["no_prediction"] = no_prediction if stratum == ALL else 0
    return row | {"note": _explanation(row)}


def _explanation(row: Row) -> str:
    if not row["n"]:
        if row["ties"]:
            return "Every judgment is a tie, so there is no preference to predict."
        return "The scores are equal or missing in every pair." if row["no_prediction"] else "There are no judgments."
    if row["cases"] == 1:
        return ONE_CASE
    if row["p_adjusted"] is None:
        return (
            "Within each comparison the gaps or the votes never vary, so the score cannot be told from the condition."
        )
    return ""


def _decided(votes: Votes, gap: NDArray) -> tuple[NDArray, NDArray, NDArray[np.bool_]]:
    """Of the judgments with a prediction and a winner: the case, the absolute gap, and whether the two agree."""
    outcome = np.sign(gap) * votes.vote
    index = np.flatnonzero(outcome)
    return votes.case[index], np.abs(gap[index]), outcome[index] > 0


def agreement_sums(votes: Votes, predictor: str, stratum: str = ALL) -> CaseSums:
    votes, gap = _predicted(votes, predictor, stratum)
    return decided_sums(votes, np.sign(gap) * votes.vote)


def slope_sums(votes: Votes, predictor: str, stratum: str = ALL) -> CaseSums | None:
    """For the slope of a pair's summed votes on its gap, per standard deviation of the gap, within comparisons."""
    return slope_of(*_by_pair(*_predicted(votes, predictor, stratum)))


def slope_of(case: NDArray, comparison: NDArray, gaps: NDArray, leads: NDArray) -> CaseSums | None:
    """Each pair of responses has a gap in score, and a lead in what raters said. They come in the order of cases."""
    gaps, leads = _centred(gaps, comparison), _centred(leads, comparison)
    if not (gaps * leads).any():
        return None
    peers = np.bincount(comparison)[comparison]  # the pairs in each pair's comparison
    freedom = len(gaps) - len(np.unique(comparison))
    gaps = gaps / np.sqrt(gaps @ gaps / freedom)
    sums = per_case(case, gaps * leads)
    weights = per_case(case, gaps * gaps)
    # Leaving a pair out also moves its comparison's means, so it takes a little more than its own product away.
    taken = peers / np.maximum(peers - 1, 1)
    products = sums.sum() - per_case(case, taken * gaps * leads)
    squares = weights.sum() - per_case(case, taken * gaps * gaps)
    with np.errstate(all="ignore"):
        without_each = products / np.sqrt(squares * (freedom - per_case(case, peers > 1)))
    return CaseSums(sums[weights > 0], weights[weights > 0], without_each=without_each[weights > 0])


def _predicted(votes: Votes, predictor: str, stratum: str) -> tuple[Votes, NDArray]:
    gap = votes.gap(predictor)
    kept, _ = in_stratum(votes, gap, stratum)
    return votes[kept], gap[kept]


def adjusted_test(votes: Votes, gap: NDArray, draws: int = DRAWS) -> Row:
    """Whether gap and votes go together across cases, once each comparison's average of both is taken out."""
    case, gaps, summed_votes = _within_comparisons(votes, gap)
    products = gaps * summed_votes
    if not products.any():
        return {"p_adjusted": None, "adjusted_r": None}
    return {
        "p_adjusted": flip_test(per_case(case, products), draws),
        "adjusted_r": products.sum() / np.linalg.norm(gaps) / np.linalg.norm(summed_votes),
    }


def _within_comparisons(votes: Votes, gap: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """For each pair of responses: its case, and its gap and summed votes less their comparison's mean."""
    case, comparison, pair_gap, summed_votes = _by_pair(votes, gap)
    return case, _centred(pair_gap, comparison), _centred(summed_votes, comparison)


def _by_pair(votes: Votes, gap: NDArray) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    first = votes.pair_starts
    pair_gap = np.add.reduceat(gap, first) / np.diff(first, append=len(votes))
    summed_votes = np.add.reduceat(votes.vote, first, dtype=float)
    return votes.case[first], votes.comparison[first], pair_gap, summed_votes


def _centred(values: NDArray, group: NDArray) -> NDArray:
    centred = values - np.bincount(group, values)[group] / np.bincount(group)[group]
    return np.where(np.abs(centred) > ROUNDING * np.abs(values), centred, 0)


def _percentile_ranks(size: NDArray) -> NDArray[np.float64]:
    """Between 0 and 1. Equal gaps share their mean rank."""
    order = np.argsort(size)
    ends = np.append(np.flatnonzero(np.diff(size[order]) > ROUNDING * size[order][1:]) + 1, len(size))
    counts = np.diff(ends, prepend=0)
    ranks = np.empty(len(size))
    ranks[order] = np.repeat(ends - counts / 2, counts) / len(size)
    return ranks


def agreement_curve(votes: Votes, predictor: str) -> list[Row]:
    """Agreement in each fifth of the gaps."""
    case, size, agrees = _decided(votes, votes.gap(predictor))
    bins = (_percentile_ranks(size) * CURVE_BINS).astype(int)
    rows = []
    for number in np.unique(bins):
        own = bins == number
        gaps = {"gap_low": size[own].min(), "median_gap": np.median(size[own]), "gap_high": size[own].max()}
        rows.append({"fifth": number + 1, **gaps, "agree": agrees[own].sum()} | share(case[own], agrees[own]))
    return rows


def trend(votes: Votes, predictor: str) -> Row:
    """The slope of agreement on the gap's percentile rank: the change from the smallest gap to the largest."""
    case, size, agrees = _decided(votes, votes.gap(predictor))
    cases = len(per_case(case, agrees))
    row = {"n": len(case), "cases": cases, "slope": None, **interval_fields(None), "p_case": None, "note": ""}
    rank = _percentile_ranks(size) - 0.5
    if cases < 2 or not rank.any():
        return row | {"note": "A trend needs decided judgments in two or more cases, with gaps that differ."}
    units = resampling_units(case)
    sums = sum_by(units, units.max() + 1, np.array([np.ones(len(case)), rank, agrees, rank * rank, rank * agrees]).T)
    row |= {"slope": _slope(sums.sum(0)), "p_case": flip_test(per_case(case, rank * (agrees - agrees.mean())))}
    return row | interval_fields(percentile_interval(resample_sums(sums, _slope)))


def _slope(sums: NDArray) -> NDArray:
    n, x, y, xx, xy = sums.T
    spread = n * xx - x * x
    return (n * xy - x * y) / np.where(spread > ROUNDING * n * xx, spread, np.nan)


def rivals(votes: Votes, predictor: str | None) -> list[Row]:
    """The predictor against each other one, length first, on the judgments that both predict."""
    if predictor is None:
        return []
    others = sorted(set(votes.table.gaps) - {predictor}, key=lambda name: (name != LENGTH, name))
    return [{"rival": name} | _against(votes, predictor, name) for name in others]


def _against(votes: Votes, predictor: str, rival: str) -> Row:
    ours, theirs = (np.sign(votes.gap(name)) * votes.vote for name in (predictor, rival))
    both = ours * theirs != 0
    case, ours, theirs = votes.case[both], ours[both] > 0, theirs[both] > 0
    lead = ours.astype(np.int8) - theirs
    totals = per_case(case, lead)
    row: Row = {"n": len(case), "cases": len(totals), "agree": ours.sum(), "rival_agree": theirs.sum()}
    row |= dict.fromkeys(("share", "rival_share", "difference", "ci_low", "ci_high", "p_case")) | {"note": ""}
    if not len(case):
        return row | {"note": "No decided judgment has a prediction from both."}
    row |= {"share": ours.mean(), "rival_share": theirs.mean(), "difference": lead.mean()}
    row["p_case"] = exact_flip_test(totals)
    if len(totals) == 1:
        return row | {"note": ONE_CASE}
    units = resampling_units(case)
    sums = np.column_stack([np.bincount(units, lead), np.bincount(units)])
    return row | interval_fields(percentile_interval(resample_sums(sums, lambda total: total[:, 0] / total[:, 1])))
