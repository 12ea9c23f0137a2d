"""Do the tests hold their level, and the intervals their coverage? Seeded simulation, with no timing in it.

python benchmarks/calibration.py [--studies 2000] [--only ratings] [--json]
"""

import argparse
import json
from collections import Counter
from dataclasses import replace

import numpy as np
from scipy.special import ndtri
from scipy.stats import nbinom

from analysis.plan import ALL, DEFAULT_QUESTION, Measurable, Plan, resolve_plan
from analysis.power import Expectation, design_for
from analysis.ratings import Ratings
from analysis.scores import IMPORTED
from analysis.stats.evidence import Rated
from analysis.stats.means import signed_strengths
from analysis.stats.planned import planned_tests
from analysis.stats.prediction import STRATA, agreement, agreement_sums, slope_sums
from analysis.stats.preference import preference_sums
from analysis.stats.simulated_ratings import RatingDesign, simulate_ratings
from analysis.stats.simulation import Design, simulate
from analysis.stats.votes import Votes, tested_share

CASES = 38  # as in the paper
POPULATION = 200_000
FIRST, SECOND = "condition 01", "condition 02"
PAIR = f"{FIRST} vs {SECOND}"
# The chance of each answer for a rater of middling strictness. All are skewed, as clinicians' ratings are.
SCALE = dict(zip(range(1, 6), (0.02, 0.04, 0.09, 0.25, 0.6), strict=True))
RUBRIC = dict(zip(np.linspace(0, 1, 11), np.arange(1, 12) ** 2 / 506, strict=True))
ERRORS = dict(enumerate(nbinom.pmf(range(40), 0.7, 0.5)))  # 0.7 a response, and none in 62% of responses
UNSAFE = {0: 0.97, 1: 0.03}
# Two raters who both rate every case, and six of whom each case draws two.
PANELS = {"the same two": (-0.4, 0.4), "two of six": (-0.8, -0.4, -0.1, 0.1, 0.4, 0.8)}


def study(design: Design, seed: int) -> Votes:
    table = simulate(design, np.random.default_rng(seed))
    return Votes.of(table, DEFAULT_QUESTION, np.ones(len(table), dtype=bool))


def population(design: Design) -> Votes:
    """The truth is what one very large study finds."""
    return study(replace(design, cases=POPULATION), 0)


def explicit(test: dict, question: Measurable, conditions: list[str]) -> Plan:
    return resolve_plan(Plan.model_validate({"primary": test, "secondary": []}), [question], conditions, [IMPORTED])


def run(design: Design | RatingDesign, seed: int, test: dict) -> dict:
    if isinstance(design, RatingDesign):
        rated = simulate_ratings(design, np.random.default_rng(seed))
        return planned_tests(explicit(test, rated.question, design.condition_names), None, lambda _: rated)["primary"]
    votes, question = study(design, seed), Measurable.of_pairs(DEFAULT_QUESTION, design.strongest)

    def strengths(_) -> Rated:
        values = signed_strengths(votes.table, DEFAULT_QUESTION, np.ones(len(votes.table), dtype=bool))
        return Rated(question, values, Ratings.of([]))

    return planned_tests(explicit(test, question, votes.table.conditions), lambda _: votes, strengths)["primary"]


def covers(low: float | None, high: float | None, value: float) -> bool:
    return low is None or low <= value <= high


def contradicts(row: dict) -> bool:
    low, high = row["estimate_low"], row["estimate_high"]
    if row["margin"]:
        return row["significant"] != (high < row["null"] if row["better"] == "lower" else low > row["null"])
    return row["significant"] == covers(low, high, row["null"])


def false_findings(raters: int, shift: float, studies: int) -> dict[str, float]:
    """The score has no link to quality, except that with a shift the condition raises both."""
    rejected: Counter[str] = Counter()
    for seed in range(studies):
        row = agreement(study(Design(CASES, raters, shift=shift), seed), IMPORTED)
        rejected.update({test: int(row[test] <= 0.05) for test in ("p_adjusted", "p_case", "p_binomial")})
    return {"raters": raters, "shift": shift} | {test: count / studies for test, count in rejected.items()}


def planned(name: str, design: Design | RatingDesign, test: dict, truth: float, studies: int) -> dict:
    """How often a planned test finds an effect, holds the truth in its interval, and contradicts that interval."""
    rows = [run(design, seed, test) for seed in range(1, studies + 1)]
    return {
        "test": name,
        "raters": design.raters,
        "cases": design.cases,
        "truth": round(truth, 3),
        "found": sum(bool(row["significant"]) for row in rows) / studies,
        "covered": sum(covers(row["estimate_low"], row["estimate_high"], truth) for row in rows) / studies,
        "contradicted": int(sum(map(contradicts, rows))),
    }


def with_no_effect(raters: int, cases: int, studies: int) -> list[dict]:
    null, shifted = Design(cases, raters), Design(cases, raters, shift=0.5)
    at_the_margin = replace(design_for(Expectation(0.6, "preference")), cases=cases, raters=raters)
    settings = {
        **{f"beyond the condition, {name}": (shifted, {"stratum": name}, 0) for name in STRATA},
        **{f"agreement, {name}": (null, {"test": "p_case", "stratum": name}, 0.5) for name in STRATA},
        "preference": (null, {"outcome": "preference", "comparison": PAIR}, 0.5),
        "preference, every comparison": (null, {"outcome": "preference"}, 0.5),
        "non-inferiority": (at_the_margin, {"comparison": PAIR, "candidate": FIRST, "margin": 0.1}, 0.4),
    }
    return [planned(name, *setting, studies) for name, setting in settings.items()]


def with_an_effect(raters: int, cases: int, studies: int) -> list[dict]:
    rows = []
    for level in (0.65, 0.78):
        design = replace(design_for(Expectation(level)), cases=cases, raters=raters)
        large = population(design)
        for name in STRATA:
            truth = slope_sums(large, IMPORTED, name).estimate
            rows.append(planned(f"beyond the condition, {name}", design, {"stratum": name}, truth, studies))
    for level in (0.7, 0.9, 0.97):
        design = replace(design_for(Expectation(level, "preference")), cases=cases, raters=raters)
        truth = preference_sums(population(design)).estimate
        rows.append(planned("preference", design, {"outcome": "preference"}, truth, studies))
    return rows


def rating_design(chances: dict, strictness: tuple[float, ...]) -> RatingDesign:
    cuts = ndtri(np.minimum(np.cumsum(list(chances.values()))[:-1], 1))
    return RatingDesign(tuple(chances), tuple(cuts), CASES, strictness=strictness)


def of_an_outcome(design: RatingDesign, test: dict, better: str) -> dict[str, tuple]:
    """No effect; a candidate that is worse by just the margin; and one condition that lies on its threshold."""
    worse = replace(design, shift=-0.4 if better == "higher" else 0.4)
    lead = design.mean(worse.shift) - design.mean()
    return {
        "difference": (design, test, 0),
        "non-inferiority": (worse, test | {"candidate": FIRST, "margin": abs(lead), "better": better}, lead),
        "one condition": (replace(design, conditions=1), test | {"threshold": design.mean()}, design.mean()),
    }


def of_ratings_by(panel: str, studies: int) -> list[dict]:
    """The null holds in every setting but those named "with an effect", so elsewhere a finding is a false one."""
    mean, share = {"outcome": "mean"}, {"outcome": "share", "at_least": 1}
    outcomes = {
        "scale": (SCALE, mean, "higher"),
        "rubric": (RUBRIC, mean, "higher"),
        "errors": (ERRORS, mean, "lower"),
        "unsafe": (UNSAFE, share, "lower"),
    }
    settings = {
        f"{outcome}, {name}": setting
        for outcome, (chances, test, better) in outcomes.items()
        for name, setting in of_an_outcome(rating_design(chances, PANELS[panel]), test, better).items()
    }
    scale, prediction = rating_design(SCALE, PANELS[panel]), {"outcome": "prediction"}
    shifted = replace(scale, conditions=3, shift=0.5)
    linked = replace(shifted, correlation=0.6)
    truth = run(replace(linked, cases=POPULATION), 0, prediction)["estimate"]
    settings |= {
        "scale, difference with an effect": (replace(scale, shift=0.5), mean, scale.mean(0.5) - scale.mean()),
        "scale, every comparison": (replace(scale, conditions=3), mean, 0),
        "scale, prediction": (shifted, prediction, 0),
        "scale, prediction with an effect": (linked, prediction, truth),
        "scale, prediction in one condition": (replace(scale, conditions=1), prediction, 0),
        "rubric, prediction": (replace(rating_design(RUBRIC, PANELS[panel]), shift=0.5), prediction, 0),
    }
    return [planned(name, *setting, studies) | {"raters": panel} for name, setting in settings.items()]


def of_grades_and_rankings(studies: int) -> list[dict]:
    alike, strength = Design(CASES, conditions=2, strongest=2), {"outcome": "strength"}
    behind = replace(alike, shift=1.5)
    truth = run(replace(behind, cases=POPULATION), 0, strength)["estimate"]
    settings = {
        "strength": (alike, strength, 0),
        "strength, non-inferiority": (behind, strength | {"candidate": FIRST, "margin": -truth}, truth),
        "ranking, every comparison": (Design(CASES, ranked=True), {"outcome": "preference"}, 0.5),
    }
    return [planned(name, *setting, studies) for name, setting in settings.items()]


def coverage(raters: int, true_agreement: float, studies: int) -> list[dict]:
    """Of the interval of agreement, over all pairs and within one comparison."""
    design = replace(design_for(Expectation(true_agreement)), cases=CASES, raters=raters)
    large = population(replace(design, raters=1))
    truth = {name: agreement_sums(large, IMPORTED, name).estimate for name in STRATA}
    covered: Counter[tuple[str, str]] = Counter()
    contradicted: Counter[str] = Counter()
    for seed in range(1, studies + 1):
        votes = study(design, seed)
        for scope, subset in (("all pairs", votes), ("one comparison", votes.within(PAIR))):
            for name in STRATA:
                row = tested_share(agreement_sums(subset, IMPORTED, name))
                covered[scope, name] += covers(row["ci_low"], row["ci_high"], truth[name])
                contradicted[scope] += (row["p_case"] <= 0.05) == covers(row["ci_low"], row["ci_high"], 0.5)
    return [
        {"raters": raters, "agreement": round(truth[ALL], 2), "pairs": scope}
        | {name: covered[scope, name] / studies for name in STRATA}
        | {f"true_{name}": round(truth[name], 2) for name in STRATA if name != ALL}
        | {"contradicted": int(contradicted[scope])}
        for scope in ("all pairs", "one comparison")
    ]


def of_pairs(studies: int) -> dict[str, list[dict]]:
    panels = (2, 5)
    return {
        "false_findings": [false_findings(raters, shift, studies) for raters in panels for shift in (0, 0.5, 1)],
        "with_no_effect": [row for raters in panels for row in with_no_effect(raters, CASES, studies)],
        "with_an_effect": [row for raters in panels for row in with_an_effect(raters, CASES, studies)],
        "coverage": [row for n in panels for level in (0.5, 0.65, 0.78) for row in coverage(n, level, studies)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000)
    parser.add_argument("--only", choices=["pairs", "ratings"])
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    studies, figures = args.studies, {}
    if args.only != "ratings":
        figures |= of_pairs(studies)
    if args.only != "pairs":
        figures["ratings"] = [row for panel in PANELS for row in of_ratings_by(panel, studies)]
        figures["grades_and_rankings"] = of_grades_and_rankings(studies)
    if args.json:
        print(json.dumps({"studies": studies, "cases": CASES} | figures, indent=1))
        return
    for name, rows in figures.items():
        print(name, *("  " + ", ".join(f"{key} {value}" for key, value in row.items()) for row in rows), sep="\n")


if __name__ == "__main__":
    main()
