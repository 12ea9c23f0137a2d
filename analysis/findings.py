"""A planned test's result in words: its direction, its size and its interval."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from analysis.plan import ALL, STRATUM_WORDS, predictor_words
from analysis.report.numbers import p_statement, percent

Result = Mapping[str, Any]


def finding(row: Result, alpha: float) -> str:
    """A few words for a table's cell. They always say which way a clear result points."""
    if row["p"] is None:
        return "Could not be tested"
    if row["margin"]:
        return f"{row['candidate']} is no worse" if row["significant"] else f"{row['candidate']} may be worse"
    if not row["significant"]:
        return "Not clear after correction" if _lost_to_correction(row, alpha) else "No clear evidence"
    if row["outcome"] == "agreement":
        return "As predicted" if row["estimate"] > row["null"] else "Against the prediction"
    return f"{_leader_first(row)[0]} preferred"


def sentence(row: Result, alpha: float) -> str:
    if row["p"] is None:
        return f"The test of {row['description']} could not be run: {row['note'][0].lower()}{row['note'][1:]}"
    if row["outcome"] == "agreement":
        text = _agreement(row, alpha)
    else:
        text = _non_inferiority(row) if row["margin"] else _preference(row, alpha)
    return f"{text[0].upper()}{text[1:]}."


def _lost_to_correction(row: Result, alpha: float) -> bool:
    return not row["significant"] and row["p"] <= alpha


def _no_evidence(row: Result, alpha: float) -> str:
    if _lost_to_correction(row, alpha):
        return f"allowing for {row['family_size']} tests, there was no clear evidence"
    return "there was no clear evidence"


def _p(row: Result) -> str:
    text = f"one-sided {p_statement(row['p'])}" if row["sides"] == 1 else p_statement(row["p"])
    if row["family_size"] == 1:
        return text
    if "p_holm" in row:
        return f"{text}; corrected, {p_statement(row['p_holm'])}"
    return f"{text}, corrected for {row['family_size']} comparisons"


def _interval(row: Result, low: float | None, high: float | None, written: Callable[[float], str]) -> str:
    if low is None or high is None or math.isinf(high - low):
        return "too few cases for an interval"
    return f"{round(100 * row['level'], 2):g}% interval {written(low)} to {written(high)}"


def _agreement(row: Result, alpha: float) -> str:
    predictor, beyond_condition = predictor_words(row["predictor"]), row["measure"] == "slope"
    beyond = "beyond what the condition alone explains" if beyond_condition else "better than chance"
    if not row["significant"]:
        claim = f"{_no_evidence(row, alpha)} that {predictor} predicts raters' preferences {beyond}"
    elif row["estimate"] > row["null"]:
        claim = f"{predictor} predicted raters' preferences {beyond}"
    else:
        allowing = ", allowing for the condition," if beyond_condition else ""
        claim = f"against the prediction{allowing} raters leaned to the response where {predictor} was lower"
    if row["stratum"] != ALL:
        claim += f" in {STRATUM_WORDS[row['stratum']]}"
    if row["comparison"] != ALL:
        claim += f" in {row['comparison']}"
    low, high = row["estimate_low"], row["estimate_high"]
    if not beyond_condition:
        return f"{claim}: the higher-scoring response was chosen in {_chosen(row, row['count'], low, high)}"
    size = f"a lead of one standard deviation changed a response's net votes by {_signed(row['estimate'])}"
    return f"{claim}: {size} ({_interval(row, low, high, _signed)}; {_p(row)})"


def _signed(value: float) -> str:
    return f"{value:+.2f}" if abs(value) >= 0.005 or not value else f"{value:+.1g}"


def _leader_first(row: Result) -> tuple[str, str]:
    return (row["first"], row["second"]) if row["estimate"] >= row["null"] else (row["second"], row["first"])


def _preference(row: Result, alpha: float) -> str:
    winner, loser = _leader_first(row)
    claim = f"raters preferred {winner} to {loser}"
    if not row["significant"]:
        claim = f"{_no_evidence(row, alpha)} that raters prefer either {row['first']} or {row['second']}"
    return f"{claim}: {_wins_of(winner, row)}"


def _non_inferiority(row: Result) -> str:
    candidate = row["candidate"]
    other = row["second"] if candidate == row["first"] else row["first"]
    verdict = "the study showed" if row["significant"] else "the study did not show"
    margin = f"meaning that it wins more than {percent(0.5 - row['margin'])} of decided judgments"
    return f"{verdict} that {candidate} is no worse than {other}, {margin}: {_wins_of(candidate, row)}"


def _wins_of(condition: str, row: Result) -> str:
    wins, low, high = row["count"], row["estimate_low"], row["estimate_high"]
    if condition != row["first"]:
        wins = row["n"] - wins
        low, high = (None, None) if low is None else (1 - high, 1 - low)
    return f"{condition} was chosen in {_chosen(row, wins, low, high)}"


def _chosen(row: Result, count: int, low: float | None, high: float | None) -> str:
    figures = f"{percent(count / row['n'])}; {_interval(row, low, high, percent)}; {_p(row)}"
    return f"{count:,} of {row['n']:,} decided judgments ({figures})"
