"""Which pairs of conditions raters compare in each case."""

from collections.abc import Sequence

from analysis.layouts import shuffled
from analysis.spec.design import Spec

Pair = tuple[str, str]


def drawn_pairs(spec: Spec, secret: str, cases: Sequence[str]) -> dict[str, list[Pair]]:
    """By case. Every rater of a case gets the same pairs, so that their agreement can be measured.

    One shuffle of the pairs is dealt round and round down one shuffle of the cases. So no pair has more than one
    case more than any other.
    """
    named = {f"{first} vs {second}": (first, second) for first, second in spec.compared}
    order = [named[name] for name in shuffled(secret, "pairs", named)]
    size = spec.pairs_in_a_case
    return {
        case: sorted(order[(index * size + step) % len(order)] for step in range(size))
        for index, case in enumerate(shuffled(secret, "pair cases", cases))
    }


def sealed_pairs(spec: Spec, secret: str, scored: Sequence[str], practice: Sequence[str]) -> dict[str, list[Pair]]:
    """Empty where every case has every pair. Practice cases are dealt apart, so that they upset no balance."""
    if spec.rating.pairs == "all":
        return {}
    return drawn_pairs(spec, secret, scored) | drawn_pairs(spec, secret, practice)
