"""What the forest plot shows: every planned estimate, and the exploratory ones beside them."""

from collections.abc import Iterator
from typing import Any

from analysis.findings import turned
from analysis.number_text import level_words
from analysis.plan import ALL, predictor_words, question_words
from analysis.report.document import Block
from analysis.report.forest import EXPLORATORY, PRIMARY, SECONDARY, Estimate, forest_figure
from analysis.report.labels import short_names
from analysis.report.measures import measure_of
from analysis.report.tables import Row, each_question, planned_rows

MAX_ESTIMATES = 150
ROLES = {"primary": PRIMARY, "secondary": SECONDARY}
GAPS = {"all": "all pairs", "top_half": "larger half of gaps", "top_quarter": "largest quarter of gaps"}


def forest(results: dict[str, Any]) -> list[Block]:
    planned = planned_rows(results)
    planned[1:] = sorted(planned[1:], key=lambda row: (row["family"], not row["significant"]))  # as the sentences are
    covered = {_subject(row) for row in planned}
    rows = [*planned, *(row for row in _exploratory(results) if _subject(row) not in covered)]
    shown = rows[:MAX_ESTIMATES]
    if all(row["estimate"] is None for row in shown):
        return []
    names = short_names(results["conditions"])
    several = results["other_questions"] or len({results["question"], *(row["question"] for row in shown)}) > 1
    questions = short_names((row["question"] for row in shown), 40) if several else {}
    # A comparison reads the same way on every question: first comes the condition that leads where it is first shown.
    named_first: dict[str, str] = {}
    for row in shown:
        if row.get("first"):
            behind = row["estimate"] is not None and row["estimate"] < (measure_of(row).no_effect or 0)
            named_first.setdefault(row["comparison"], row.get("candidate") or row["second" if behind else "first"])
    estimates = [_estimate(row, questions.get(row["question"], ""), names, named_first) for row in shown]
    return [forest_figure(estimates, _caption(shown, len(rows)))]


def _exploratory(results: dict[str, Any]) -> Iterator[Row]:
    """Rows in the shape of a planned test's, with no `family`."""
    for part in each_question(results):
        for row in part["preference"]:
            if row["rater"] == ALL:
                estimate = {"estimate": row["share"], "estimate_low": row["ci_low"], "estimate_high": row["ci_high"]}
                yield row | estimate | {"question": part["question"], "outcome": "preference", "measure": "share"}
    for row in results["differences"]:
        yield row | {"estimate_low": row["ci_low"], "estimate_high": row["ci_high"], "outcome": "rating"}


def _subject(row: Row) -> tuple[str | None, ...]:
    return tuple(row.get(key) or None for key in ("question", "predictor", "measure", "comparison", "condition"))


def _estimate(row: Row, question: str, names: dict[str, str], named_first: dict[str, str]) -> Estimate:
    shown = turned(row) if row.get("first") and named_first[row["comparison"]] != row["first"] else row
    return Estimate(
        measure_of(row),
        question_words(question),
        _counted(row) + _label(row, names, named_first),
        ROLES.get(row.get("family", ""), EXPLORATORY),
        shown["estimate"],
        shown["estimate_low"],
        shown["estimate_high"],
        shown["null"] if _has_bar(row) else None,
    )


def _counted(row: Row) -> str:
    """What a planned share counts, since one question may have several."""
    if row.get("outcome") != "share":
        return ""
    return f"{row['at_least']:g} or more: " if row["answer"] is None else f"“{row['answer']}”: "


def _has_bar(row: Row) -> bool:
    return bool(row.get("margin")) or row.get("threshold") is not None


def _label(row: Row, names: dict[str, str], named_first: dict[str, str]) -> str:
    if row["outcome"] == "agreement":
        predictor = predictor_words(row["predictor"]).removeprefix("the ")
        within = "" if row["comparison"] == ALL else f", in {row['comparison']}"
        return f"{predictor[0].upper()}{predictor[1:]}, {GAPS[row['stratum']]}{within}"
    if row["outcome"] == "prediction":
        predictor = predictor_words(row["predictor"]).removeprefix("the ")
        within = row["condition"] or (row["comparison"] != ALL and row["comparison"])
        return f"{predictor[0].upper()}{predictor[1:]}" + (f", in {within}" if within else "")
    if row.get("condition") == "":
        return "All cases"
    if not row.get("first"):
        return names.get(row.get("condition", "")) or row.get("comparison") or row["description"]
    first, second = sorted((row["first"], row["second"]), key=lambda name: name != named_first[row["comparison"]])
    label = f"{names[first]} vs {names[second]}"
    if not row.get("margin"):
        return label
    margin = f"{100 * row['margin']:g} points" if row["outcome"] == "share" else f"{row['margin']:g}"
    return f"{label}, margin {margin} for {names[row['candidate']]}"


def _caption(shown: list[Row], available: int) -> str:
    sentences = ["Filled marks are planned tests, and open ones are exploratory."]
    if any(measure_of(row).no_effect is not None for row in shown):
        sentences.append("The thin upright line is no effect.")
    bars = {"a margin of non-inferiority" if row.get("margin") else "a threshold" for row in shown if _has_bar(row)}
    if bars:
        sentences.append(f"A thick upright bar is {' or '.join(sorted(bars))}.")
    levels = [level_words(row.get("level", 0.95)) for row in shown]
    if len(set(levels)) == 1:
        sentences.append(f"Lines are {levels[0]} confidence intervals.")
    else:
        sentences.append("Lines are 95% confidence intervals, or of the level that the test's sentence gives.")
    if len(shown) > 1:
        sentences.append("Among many, one may clear the upright line by chance, so rely on the corrected p.")
    if available > len(shown):
        sentences.append(f"These are the first {len(shown)} of {available:,} estimates. The tables have them all.")
    return " ".join(sentences)
