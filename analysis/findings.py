"""A planned test's result in words: its direction, its size and its interval."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from analysis.number_text import level_words, p_statement, percent
from analysis.plan import ALL, STRATUM_WORDS, predictor_words

Result = Mapping[str, Any]


def finding(row: Result, alpha: float) -> str:
    """A few words for a table's cell. They always say which way a clear result points."""
    if row["p"] is None:
        return "Could not be tested"
    if row["margin"]:
        claim = f"{row['candidate']} is no worse"
        return f"{claim}, within the margin" if row["significant"] else f"Not shown that {claim}"
    if not row["significant"]:
        return "Not clear after correction" if _lost_to_correction(row, alpha) else "No clear evidence"
    if row["outcome"] == "agreement":
        return "As predicted" if row["estimate"] > row["null"] else "Against the prediction"
    return f"{_leader_first(row)[0]} preferred"


def sentence(row: Result, alpha: float) -> str:
    if row["p"] is None:
        return f"The test of {row['description']} could not be run: {row['note'][0].lower()}{row['note'][1:]}"
    if row["outcome"] == "agreement":
        text = _agreement(row)
    else:
        text = _non_inferiority(row) if row["margin"] else _preference(row)
    if _lost_to_correction(row, alpha):
        text = f"allowing for the number of tests, {text}"
    return f"{text[0].upper()}{text[1:]}."


def overall_winner(family: Sequence[Result], conditions: Sequence[str]) -> str:
    """A sentence, if one family of tests finds that a condition is preferred to each of two or more others."""
    clear = [row for row in family if row["outcome"] == "preference" and row["significant"] and not row["margin"]]
    winners = [_leader_first(row)[0] for row in clear]
    others = len(conditions) - 1
    for name in conditions:
        if others > 1 and winners.count(name) == others:
            return f"{name} won: it was preferred to {'both' if others == 2 else f'all {others}'} other conditions."
    return ""


def figures(row: Result, low: float | None, high: float | None, written: Callable[[float], str]) -> str:
    """A test's interval and p, for the brackets that end its sentence."""
    interval = "too few cases for an interval"
    if low is not None and high is not None and not math.isinf(high - low):
        interval = f"{level_words(row['level'])} CI {written(low)} to {written(high)}"
    return f"{interval}; {_p(row)}"


def _p(row: Result) -> str:
    """Of several tests, the p that decides is the corrected one. The leading test has it as its `p`."""
    text = p_statement(row.get("p_holm", row["p"]))
    if row["sides"] == 1:
        text = f"one-sided {text}"
    return text if row["family_size"] == 1 else f"{text} after correction for {row['family_size']:,} tests"


def _lost_to_correction(row: Result, alpha: float) -> bool:
    return not row["significant"] and row["p"] <= alpha * row["sides"] / 2


def _agreement(row: Result) -> str:
    predictor, is_slope = predictor_words(row["predictor"]), row["measure"] == "slope"
    predicted = "which response raters preferred, allowing for the condition"
    if not is_slope:
        predicted = "the preferred response better than chance"
    among = "" if row["stratum"] == ALL else f"in {STRATUM_WORDS[row['stratum']]}, "
    if row["comparison"] != ALL:
        among = f"in {row['comparison']}, {among}"
    if not row["significant"]:
        claim = f"{among}there was no clear evidence that {predictor} predicted {predicted}"
    elif row["estimate"] > row["null"]:
        claim = f"{among}{predictor} predicted {predicted}"
    else:
        claim = f"against the prediction, {among}raters leaned to the response where {predictor} was lower"
        if is_slope:
            claim += ", allowing for the condition"
    low, high = row["estimate_low"], row["estimate_high"]
    if not is_slope:
        return f"{claim}: the higher-scoring response was chosen in {_chosen(row, row['count'], low, high)}"
    change = f"{_signed(row['estimate'])[1:]} {'fewer' if row['estimate'] < 0 else 'more'} net votes"
    size = f"a response that scored one standard deviation higher got {change}"
    return f"{claim}: {size} ({figures(row, low, high, _signed)})"


def _signed(value: float) -> str:
    return f"{value:+.2f}" if abs(value) >= 0.005 or not value else f"{value:+.{min(6, _places(value))}f}"


def _places(value: float) -> int:
    """Enough to show a small value's first digit, so that a limit just clear of zero does not read as zero."""
    return math.ceil(-math.log10(abs(value)))


def _leader_first(row: Result) -> tuple[str, str]:
    return (row["first"], row["second"]) if row["estimate"] >= row["null"] else (row["second"], row["first"])


def _preference(row: Result) -> str:
    winner, loser = _leader_first(row)
    claim = f"raters preferred {winner} to {loser}"
    if not row["significant"]:
        claim = f"there was no clear evidence of a preference between {winner} and {loser}"
    return f"{claim}: {_wins_of(winner, row)}"


def _non_inferiority(row: Result) -> str:
    candidate = row["candidate"]
    other = row["second"] if candidate == row["first"] else row["first"]
    verdict = "the study showed" if row["significant"] else "the study did not show"
    margin = f"within the margin of non-inferiority (a true share above {percent(0.5 - row['margin'])})"
    return f"{verdict} that {candidate} is no worse than {other}, {margin}: {_wins_of(candidate, row)}"


def _wins_of(condition: str, row: Result) -> str:
    wins, low, high = row["count"], row["estimate_low"], row["estimate_high"]
    if condition != row["first"]:
        wins = row["n"] - wins
        low, high = (None, None) if low is None else (1 - high, 1 - low)
    return f"{condition} was chosen in {_chosen(row, wins, low, high)}"


def _chosen(row: Result, count: int, low: float | None, high: float | None) -> str:
    return (
        f"{count:,} of {row['n']:,} decided judgments ({percent(count / row['n'])}; {figures(row, low, high, percent)})"
    )
