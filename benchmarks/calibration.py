"""Do the tests hold their level, and the intervals their coverage? Seeded simulation, with no timing in it.

python benchmarks/calibration.py [--studies 2000] [--json]
"""

import argparse
import json
from collections import Counter
from dataclasses import replace

import numpy as np

from analysis.plan import ALL, DEFAULT_QUESTION
from analysis.power import Expectation, design_for
from analysis.scores import IMPORTED
from analysis.stats.prediction import STRATA, agreement, in_stratum
from analysis.stats.simulation import Design, simulate
from analysis.stats.votes import Votes, share

CASES = 38  # as in the paper
POPULATION = 200_000


def study(design: Design, seed: int) -> Votes:
    table = simulate(design, np.random.default_rng(seed))
    return Votes.of(table, DEFAULT_QUESTION, np.ones(len(table), dtype=bool))


def false_findings(raters: int, shift: float, studies: int) -> dict[str, float]:
    """The score has no link to quality, except that with a shift the condition raises both."""
    rejected: Counter[str] = Counter()
    for seed in range(studies):
        row = agreement(study(Design(CASES, raters, shift=shift), seed), IMPORTED)
        rejected.update({test: int(row[test] <= 0.05) for test in ("p_adjusted", "p_case", "p_binomial")})
    return {"raters": raters, "shift": shift} | {test: count / studies for test, count in rejected.items()}


def intervals(votes: Votes) -> dict[str, dict]:
    gap = votes.gap(IMPORTED)
    outcome = np.sign(gap) * votes.vote
    kept = {stratum: in_stratum(votes, gap, stratum)[0] & (outcome != 0) for stratum in STRATA}
    return {stratum: share(votes.case[rows], outcome[rows] > 0) for stratum, rows in kept.items()}


def coverage(raters: int, true_agreement: float, studies: int) -> list[dict]:
    """A stratum's true agreement is that of one very large study."""
    design = replace(design_for(Expectation(true_agreement)), cases=CASES, raters=raters)
    truth = {
        name: row["share"] for name, row in intervals(study(replace(design, cases=POPULATION, raters=1), 0)).items()
    }
    covered: Counter[tuple[str, str]] = Counter()
    for seed in range(1, studies + 1):
        votes = study(design, seed)
        for scope, subset in (("all pairs", votes), ("one comparison", votes[votes.comparison == 0])):
            for name, row in intervals(subset).items():
                covered[scope, name] += bool(row["ci_low"] is None or row["ci_low"] <= truth[name] <= row["ci_high"])
    return [
        {"raters": raters, "agreement": round(truth[ALL], 2), "pairs": scope}
        | {name: covered[scope, name] / studies for name in STRATA}
        | {f"true_{name}": round(truth[name], 2) for name in STRATA if name != ALL}
        for scope in ("all pairs", "one comparison")
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    figures = {
        "false_findings": [false_findings(raters, shift, args.studies) for raters in (2, 5) for shift in (0, 0.5, 1)],
        "coverage": [row for n in (2, 5) for level in (0.5, 0.65, 0.78) for row in coverage(n, level, args.studies)],
    }
    if args.json:
        print(json.dumps({"studies": args.studies, "cases": CASES} | figures, indent=1))
        return
    for name, rows in figures.items():
        print(name, *("  " + ", ".join(f"{key} {value}" for key, value in row.items()) for row in rows), sep="\n")


if __name__ == "__main__":
    main()
