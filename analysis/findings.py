"""A planned test's result in words: its direction, its size and its interval."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from analysis.number_text import counted, level_words, p_statement, percent
from analysis.plan import ALL, STRATUM_WORDS, predictor_words
from analysis.plan.settings import PREDICTIONS

Result = Mapping[str, Any]
PREFERENCES = ("preference", "strength")


def finding(row: Result, alpha: float) -> str:
    """A few words for a table's cell. They always say which way a clear result points."""
    if row["estimate"] is None:
        return "Could not be tested"
    if row["p"] is None:
        return "Estimated, with no test"
    if row["margin"]:
        claim = f"{row['candidate']} is no worse"
        return f"{claim}, within the margin" if row["significant"] else f"Not shown that {claim}"
    if not row["significant"]:
        return "Not clear after correction" if _lost_to_correction(row, alpha) else "No clear evidence"
    above = row["estimate"] > row["null"]
    if row["outcome"] in PREDICTIONS:
        return "As predicted" if above else "Against the prediction"
    if row["condition"] is not None:
        return "Above the threshold" if above else "Below the threshold"
    return f"{as_worded(row)['first']} {'preferred' if row['outcome'] in PREFERENCES else 'higher'}"


def sentence(row: Result, alpha: float) -> str:
    if row["estimate"] is None:
        noun = "analysis" if row["description"].startswith("what") else "test"
        return f"The {noun} of {row['description']} could not be run: {row['note'][0].lower()}{row['note'][1:]}"
    if row["outcome"] in PREDICTIONS:
        text = _agreement(row) if row["outcome"] == "agreement" else _prediction(row)
    elif row["condition"] is not None:
        text = _alone(row)
    else:
        worded = as_worded(row)
        text = f"{_non_inferiority(worded) if row['margin'] else _comparison(worded)}: {_lead(worded)}"
    if _lost_to_correction(row, alpha):
        text = f"allowing for the number of tests, {text}"
    if _too_few_cases(row, alpha):
        text += f". With only {counted(row['cases'], 'case')}, even a unanimous result could not have been clear"
    return f"{text[0].upper()}{text[1:]}."


def _too_few_cases(row: Result, alpha: float) -> bool:
    """Flipping the signs of K cases gives no p below 2 / 2^K."""
    if row["p"] is None or row["significant"] or row["condition"] is not None:  # One alone may take Wilson's test.
        return False
    corrected_for = row["family_size"] if "p_holm" not in row else 1
    return row["cases"] < math.log2(2 * corrected_for / alpha)


def as_worded(row: Result) -> Result:
    """A comparison as its sentence gives it: the candidate first, or else the condition that leads."""
    if not row.get("first") or row["estimate"] is None:
        return row
    behind = row["candidate"] != row["first"] if row.get("margin") else row["estimate"] < row["null"]
    return turned(row) if behind else row


def turned(row: Result) -> Result:
    """The same comparison with its two conditions the other way round."""
    whole = 1 if row["measure"] == "share" else 0
    changes = {"first": row["second"], "second": row["first"]}
    mirrored = {"estimate": "estimate", "null": "null", "share": "share"}
    for name in ("estimate", "ci"):
        mirrored |= {f"{name}_low": f"{name}_high", f"{name}_high": f"{name}_low"}
    changes |= {key: None if row.get(other) is None else whole - row[other] for key, other in mirrored.items()}
    if row.get("count") is not None:
        changes["count"] = row["n"] - row["count"]
    if "first_mean" in row:
        changes |= {"first_mean": row["second_mean"], "second_mean": row["first_mean"]}
    return {**row, **changes}


def overall_winner(family: Sequence[Result], conditions: Sequence[str]) -> str:
    """A sentence, if one family of tests finds that a condition is preferred to each of two or more others."""
    clear = [row for row in family if row["outcome"] in PREFERENCES and row["significant"] and not row["margin"]]
    winners = [as_worded(row)["first"] for row in clear]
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
    return interval if row["p"] is None else f"{interval}; {_p(row)}"


def _p(row: Result) -> str:
    """Of several tests, the p that decides is the corrected one. The leading test has it as its `p`."""
    text = p_statement(row.get("p_holm", row["p"]))
    if row["sides"] == 1:
        text = f"one-sided {text}"
    return text if row["family_size"] == 1 else f"{text} after correction for {row['family_size']:,} tests"


def _lost_to_correction(row: Result, alpha: float) -> bool:
    return row["p"] is not None and not row["significant"] and row["p"] <= alpha * row["sides"] / 2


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


def _plain(value: float) -> str:
    return _signed(value).removeprefix("+")


def _points(value: float) -> str:
    """A difference of two shares."""
    return f"{100 * value:+.1f}" if abs(value) >= 0.0005 or not value else _signed(100 * value)


def _unit(row: Result) -> str:
    unit = "percentage points" if row["outcome"] == "share" else row.get("unit")
    return f" {unit}" if unit else ""


def _own_figures(row: Result, written: Callable[[float], str]) -> str:
    return figures(row, row["estimate_low"], row["estimate_high"], written)


def _comparison(row: Result) -> str:
    first, second = row["first"], row["second"]
    if row["outcome"] in PREFERENCES:
        unclear = f"there was no clear evidence of a preference between {first} and {second}"
        return f"raters preferred {first} to {second}" if row["significant"] else unclear
    if row["significant"]:
        return f"the {row['quantity']} was higher for {first} than for {second}"
    return f"there was no clear evidence that the {row['quantity']} differed between {first} and {second}"


def _non_inferiority(row: Result) -> str:
    margin = row["margin"]
    if row["outcome"] == "preference":
        limit = f"a true share above {percent(0.5 - margin)}"
    elif row["outcome"] == "strength":
        limit = f"a true mean strength above {-margin:g}"
    else:
        size = f"{100 * margin if row['outcome'] == 'share' else margin:g}{_unit(row)}"
        limit = f"a true {row['quantity']} less than {size} {'lower' if row['better'] == 'higher' else 'higher'}"
    verdict = "the study showed" if row["significant"] else "the study did not show"
    claim = f"{row['first']} is no worse than {row['second']}"
    return f"{verdict} that {claim}, within the margin of non-inferiority ({limit})"


def _lead(row: Result) -> str:
    """How far the first condition is ahead."""
    cases = counted(row["cases"], "case")
    if row["outcome"] == "preference":
        return f"{row['first']} was chosen in {_chosen(row, row['count'], row['estimate_low'], row['estimate_high'])}"
    if row["outcome"] == "strength":
        size = f"{_signed(row['estimate'])}, on a scale from {-row['strongest']:g} to {row['strongest']:+g}"
        return f"over {cases}, the mean strength for {row['first']} was {size} ({_own_figures(row, _signed)})"
    level, difference = (percent, _points) if row["outcome"] == "share" else (_plain, _signed)
    means = f"{level(row['first_mean'])} against {level(row['second_mean'])} over {cases}"
    return f"{means}, a difference of {difference(row['estimate'])}{_unit(row)} ({_own_figures(row, difference)})"


def _alone(row: Result) -> str:
    subject = f"the {row['quantity']}" + (f" for {row['condition']}" if row["condition"] else "")
    cases = counted(row["cases"], "case")
    if row["outcome"] == "share":
        size = f"{row['count']:,} of {row['n']:,} in {cases} ({percent(row['estimate'])}; {_own_figures(row, percent)})"
    else:
        size = f"{_plain(row['estimate'])}{_unit(row)} over {cases} ({_own_figures(row, _plain)})"
    if row["p"] is None:
        return f"{subject} was {size}"
    threshold = f"the threshold of {percent(row['null']) if row['outcome'] == 'share' else format(row['null'], 'g')}"
    if not row["significant"]:
        return f"there was no clear evidence that {subject} was above or below {threshold}: it was {size}"
    return f"{subject} was {'above' if row['estimate'] > row['null'] else 'below'} {threshold}: it was {size}"


def _prediction(row: Result) -> str:
    predictor, quantity = predictor_words(row["predictor"]), row["quantity"]
    among = "" if row["comparison"] in (None, ALL) else f"in {row['comparison']}, "
    beyond = f" for {row['condition']}" if row["condition"] else ", allowing for the condition"
    if not row["significant"]:
        claim = f"{among}there was no clear evidence that {predictor} predicted the {quantity}{beyond}"
    else:
        claim = f"{among}the {quantity} {'rose' if row['estimate'] > 0 else 'fell'} as {predictor} rose{beyond}"
    change = f"{_signed(row['estimate'])[1:]}{_unit(row)} {'lower' if row['estimate'] < 0 else 'higher'}"
    return f"{claim}: it was {change} for each standard deviation of the score ({_own_figures(row, _signed)})"


def _chosen(row: Result, count: int, low: float | None, high: float | None) -> str:
    return (
        f"{count:,} of {row['n']:,} decided judgments ({percent(count / row['n'])}; {figures(row, low, high, percent)})"
    )
