"""The plan's tests, and the primary one in a plain sentence."""

from collections.abc import Callable

from analysis.plan import ALL, STRATUM_WORDS, Plan, PlannedTest, describe_test, predictor_words
from analysis.report.numbers import p_statement, percent
from analysis.stats.inference import holm
from analysis.stats.prediction import agreement
from analysis.stats.preference import preference
from analysis.stats.votes import Row, Votes

REPORTED = ("n", "cases", "share", "ci_low", "ci_high", "note")


def planned_tests(plan: Plan, votes_on: Callable[[str], Votes]) -> Row:
    alpha = plan.primary.alpha
    primary = _run(plan.primary, votes_on)
    primary["significant"] = primary["p"] is not None and primary["p"] <= alpha
    primary["sentence"] = _sentence(primary)
    secondary = [_run(test, votes_on) for test in plan.secondary or []]
    # A test that could not be computed stays in the family, so that losing it never helps the others.
    for row, adjusted in zip(secondary, holm([1 if r["p"] is None else r["p"] for r in secondary]), strict=True):
        row |= {"p_holm": None if row["p"] is None else adjusted, "significant": adjusted <= alpha}
    return {"primary": primary, "secondary": secondary}


def _run(test: PlannedTest, votes_on: Callable[[str], Votes]) -> Row:
    votes = votes_on(test.question or "").within(test.comparison)
    if test.outcome == "agreement":
        row = agreement(votes, test.predictor or "", test.stratum)
        counts = {"count": row["agree"], "adjusted_r": row["adjusted_r"]}
    else:
        row = preference(votes)
        first, second = votes.conditions_of(votes.comparison[0]) if len(votes) else (None, None)
        counts = {"count": row["first_wins"], "first": first, "second": second}
    described = test.model_dump() | {"description": describe_test(test)}
    return described | counts | {field: row[field] for field in REPORTED} | {"p": row[test.test or ""]}


def _sentence(row: Row) -> str:
    if row["p"] is None:
        return f"The test of {row['description']} could not be run: {row['note'][0].lower()}{row['note'][1:]}"
    finding = _agreement_finding(row) if row["outcome"] == "agreement" else _preference_finding(row)
    return f"{finding[0].upper()}{finding[1:]}."


def _agreement_finding(row: Row) -> str:
    predictor, adjusted = predictor_words(row["predictor"]), row["test"] == "p_adjusted"
    beyond = "beyond what the condition alone explains" if adjusted else "better than chance"
    within = "" if row["stratum"] == ALL else f" in {STRATUM_WORDS[row['stratum']]}"
    within += "" if row["comparison"] == ALL else f" in {row['comparison']}"
    if not row["significant"]:
        claim = f"there was no clear evidence that {predictor} predicts raters' preferences {beyond}"
    elif (row["adjusted_r"] if adjusted else row["share"] - 0.5) > 0:
        claim = f"{predictor} predicted raters' preferences {beyond}"
    else:
        allowing = ", allowing for the condition," if adjusted else ""
        claim = f"against the prediction{allowing} raters leaned to the response where {predictor} was lower"
    picked = _count(row["count"], row, row["ci_low"], row["ci_high"])
    return f"{claim}{within} ({p_statement(row['p'])}); the higher-scoring response was chosen in {picked}"


def _preference_finding(row: Row) -> str:
    winner, loser, wins, low, high = row["first"], row["second"], row["count"], row["ci_low"], row["ci_high"]
    if row["share"] < 0.5:
        winner, loser, wins = loser, winner, row["n"] - wins
        low, high = (None, None) if low is None else (1 - high, 1 - low)
    claim = f"raters preferred {winner} to {loser}"
    if not row["significant"]:
        claim = f"there was no clear evidence that raters prefer either {row['first']} or {row['second']}"
    return f"{claim} ({p_statement(row['p'])}); {winner} was chosen in {_count(wins, row, low, high)}"


def _count(count: int, row: Row, low: float | None, high: float | None) -> str:
    interval = "one case, so no interval" if low is None else f"95% interval {percent(low)} to {percent(high)}"
    return f"{count:,} of {row['n']:,} decided judgments ({percent(count / row['n'])}; {interval})"
