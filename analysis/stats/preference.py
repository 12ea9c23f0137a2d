"""Which condition raters prefer, and whether screen position or circular choices cloud it."""

import numpy as np
from numpy.typing import NDArray

from analysis.plan import ALL
from analysis.stats.estimates import CaseSums
from analysis.stats.prediction import ONE_CASE
from analysis.stats.votes import Row, Votes, decided_sums, tested_share

CONSENSUS = "consensus"
FIXED_SIDES = "The same condition was always on the left, so the side cannot be told from the condition."


def preference_table(votes: Votes, by_rater: bool = True) -> list[Row]:
    rows = []
    for name, subset in votes.by_comparison():
        first, second = subset.conditions_of(subset.comparison[0])
        parts = [*subset.by_rater(), (CONSENSUS, _consensus(subset))] if by_rater else []
        for rater, own in [*parts, (ALL, subset)]:
            row = {"comparison": name, "rater": rater, "first": first, "second": second} | preference(own)
            if not len(own):
                row["note"] = "No pair was judged alike by two or more raters."
            rows.append(row)
    return rows


def _consensus(votes: Votes) -> Votes:
    counts = votes.pair_counts
    return votes[votes.pair_starts[(counts.sum(1) > 1) & (counts.max(1) == counts.sum(1))]]


def preference(votes: Votes) -> Row:
    """`share` is the first condition's, of the decided judgments."""
    counts = dict(zip(("first_wins", "second_wins", "ties"), np.bincount(votes.category, minlength=3), strict=True))
    return counts | _wins(votes, votes.vote)


def preference_sums(votes: Votes) -> CaseSums:
    return decided_sums(votes, votes.vote)


def _wins(votes: Votes, outcome: NDArray) -> Row:
    row = tested_share(decided_sums(votes, outcome))
    empty = "Every judgment is a tie, so there is nothing to test." if len(votes) else "There are no judgments."
    return row | {"note": {0: empty, 1: ONE_CASE}.get(row["cases"], "")}


def position_bias(votes: Votes) -> list[Row]:
    """`share` is the left response's, of the decided judgments."""
    rows = []
    for rater, own in [(ALL, votes), *votes.by_rater()] if len(votes) else []:
        outcome = own.vote * own.side
        counts = {"left": (outcome > 0).sum(), "right": (outcome < 0).sum(), "ties": (outcome == 0).sum()}
        row: Row = {"rater": rater} | counts | _wins(own, outcome)
        if row["cases"] > 1 and _sides_are_fixed(own):
            row |= dict.fromkeys(("ci_low", "ci_high", "p_case", "p_binomial")) | {"note": FIXED_SIDES}
        rows.append(row)
    return rows


def _sides_are_fixed(votes: Votes) -> bool:
    """Whether no comparison was ever shown both ways round."""
    return bool((np.abs(np.bincount(votes.comparison, votes.side)) == np.bincount(votes.comparison)).all())


def circular_preferences(votes: Votes) -> list[Row]:
    """Of the triples of responses whose three pairs one rater decided, those with A over B, B over C and C over A."""
    if len(votes.pairs) < 3:
        return []
    decided, size = votes[votes.vote != 0], len(votes.table.conditions)
    first, second = votes.pairs[decided.comparison].T
    key = ((decided.case.astype(np.int64) * len(votes.table.raters) + decided.rater) * size + first) * size + second
    order = np.argsort(key, kind="stable")
    key, vote, rater = key[order], decided.vote[order], decided.rater[order]
    triples, circles = np.zeros((2, len(votes.table.raters)), dtype=int)
    ab = np.arange(len(key))
    # With a < b < c, one rater's pairs (a, b) and (a, c) of a case lie close together in this order.
    for distance in range(1, size - 1):
        ab = ab[ab + distance < len(key)]
        ab = ab[key[ab] // size == key[ab + distance] // size]
        ac = ab + distance
        wanted = (key[ab] // size**2 * size + key[ab] % size) * size + key[ac] % size
        bc = np.minimum(np.searchsorted(key, wanted), len(key) - 1)
        whole = key[bc] == wanted
        triples += np.bincount(rater[ab[whole]], minlength=len(triples))
        circular = whole & (vote[ab] == vote[bc]) & (vote[ab] != vote[ac])
        circles += np.bincount(rater[ab[circular]], minlength=len(triples))
    counts = [(ALL, triples.sum(), circles.sum())]
    counts += [(votes.table.raters[code], triples[code], circles[code]) for code in np.unique(votes.rater)]
    none = "No triple of responses had all three of its pairs decided."
    return [
        {"rater": name, "triples": n, "circular": k, "share": k / n if n else None, "note": "" if n else none}
        for name, n, k in counts
    ]
