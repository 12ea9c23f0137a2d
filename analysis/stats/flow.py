"""What became of every case and judgment, who rated, and where the study left its plan."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from analysis.judgments.table import ABSTAIN, TIE, Coded, Judgments
from analysis.number_text import counted
from analysis.plan import Plan
from analysis.record import Rater, Record
from analysis.stats.votes import Row


def _analysed(table: Judgments) -> NDArray[np.bool_]:
    return ~table.text["excluded"].filled() & (table.text["choice"].codes != ABSTAIN)


def _step(step: str, count: int | np.integer, reason: str = "") -> Row:
    """A row with a reason is a loss between the totals around it."""
    return {"step": step, "reason": reason, "count": count}


def _tally(column: Coded, rows: NDArray) -> list[tuple[str, int]]:
    counts = np.bincount(column.codes[rows])
    return [(column.values[code], int(counts[code])) for code in np.flatnonzero(counts)]


def case_flow(table: Judgments, record: Record) -> list[Row]:
    cohort, case, excluded = record.cohort, table.text["case"], table.text["excluded"]
    rows = [] if cohort.screened is None else [_step("Screened", cohort.screened)]
    rows += [_step("Dropped", count, reason) for reason, count in cohort.dropped.items()]
    if cohort.sealed is not None:
        judged = set(case.values)
        before = {e.case: e.reason for e in record.exclusions if e.case and not e.rater and not e.after_unsealing}
        unseen = Counter(reason for name, reason in before.items() if name not in judged)
        rows += [_step("Sealed", cohort.sealed), *(_step("Excluded", n, reason) for reason, n in unseen.items())]
        if (unjudged := cohort.sealed - len(judged) - unseen.total()) > 0:
            rows.append(_step("Not judged", unjudged, "no rater judged it"))
    rows.append(_step("Judged", len(case.values)))
    kept = np.bincount(case.codes[~excluded.filled()], minlength=len(case.values)) > 0
    analysed = np.count_nonzero(np.bincount(case.codes[_analysed(table)]))
    reason = np.zeros(len(case.values), dtype=np.int32)
    np.maximum.at(reason, case.codes, excluded.codes)
    rows += [_step("Excluded", count, why) for why, count in _tally(Coded(reason, excluded.values), ~kept)]
    if abstained := kept.sum() - analysed:
        rows.append(_step("Abstained", abstained, "every rater abstained"))
    return [*rows, _step("Analysed", analysed)]


def judgment_flow(table: Judgments, record: Record) -> list[Row]:
    rows, excluded, analysed = [], table.text["excluded"], _analysed(table)
    if assigned := sum(rater.assigned or 0 for rater in record.raters):
        rows.append(_step("Assigned", assigned))
        if assigned > len(table):
            rows.append(_step("Not completed", assigned - len(table), "not judged before rating closed"))
        elif assigned < len(table):
            rows.append(_step("Also completed", len(table) - assigned, "no longer assigned when rating closed"))
    rows.append(_step("Completed", len(table)))
    rows += [_step("Excluded", count, reason) for reason, count in _tally(excluded, excluded.filled())]
    if abstained := np.count_nonzero(~excluded.filled() & ~analysed):
        rows.append(_step("Abstained", abstained, "the rater abstained"))
    return [*rows, _step("Analysed", analysed.sum())]


def rater_table(table: Judgments, record: Record) -> list[Row]:
    known = {rater.name: rater for rater in record.raters}
    rater, choice, analysed = table.text["rater"], table.text["choice"].codes, _analysed(table)
    masks = {
        "completed": np.ones(len(table), dtype=bool),
        "abstained": choice == ABSTAIN,
        "analysed": analysed,
        "ties": analysed & (choice == TIE),
    }
    counts = {column: dict(_tally(rater, mask)) for column, mask in masks.items()}
    simulated = set(table.simulated_raters)
    return [
        {"rater": name}
        | known.get(name, Rater(name=name)).model_dump(exclude={"name"})
        | ({"simulated": True} if name in simulated else {})
        | {column: tally.get(name, 0) for column, tally in counts.items()}
        for name in dict.fromkeys([*known, *table.raters])
    ]


def exclusion_table(table: Judgments, record: Record) -> list[Row]:
    """The record's exclusions one by one, or else the table's by reason."""
    rows = []
    if record.exclusions:
        numbers = {name: {v: code for code, v in enumerate(table.text[name].values)} for name in ("case", "rater")}
        for exclusion in record.exclusions:
            covered = np.ones(len(table), dtype=bool)
            for name, value in (("case", exclusion.case), ("rater", exclusion.rater)):
                if value is not None:
                    covered &= table.text[name].codes == numbers[name].get(value, -1)
            rows.append(exclusion.model_dump() | {"judgments": covered.sum()})
        return rows
    for name, after in (("excluded", False), ("excluded_after", True)):
        for reason, count in _tally(table.text[name], table.text[name].filled()):
            row = {"case": None, "rater": None, "reason": reason, "author": "", "after_unsealing": after}
            rows.append(row | {"judgments": count})
    return rows


def deviations(table: Judgments, record: Record, plan: Plan | None, tests: list[Row]) -> list[str]:
    found, analysed = [], _analysed(table)
    for noun, planned in (("case", plan.planned_cases), ("rater", plan.planned_raters)) if plan else ():
        actual = np.count_nonzero(np.bincount(table.text[noun].codes[analysed]))
        if planned and actual != planned:
            found.append(f"The plan named {counted(planned, noun)}, and the analysis has {actual:,}.")
    if later := np.count_nonzero(table.text["excluded_after"].filled() & analysed):
        found.append(
            f"Exclusions made after unsealing cover {later:,} of the judgments. "
            "They stay in the main results, and a sensitivity analysis leaves them out."
        )
    if failed := sum(test["p"] is None for test in tests):
        found.append(f"{failed} of the {len(tests)} planned tests could not be computed from these judgments.")
    return found + record.deviations
