"""What became of every case and judgment, who rated, and where the study left its plan."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from analysis.judgments.table import Coded
from analysis.number_text import counted
from analysis.plan import Plan
from analysis.record import Rater, Record
from analysis.stats.votes import Row
from analysis.stats.work import Work


def _step(step: str, count: int | np.integer, reason: str = "") -> Row:
    """A row with a reason is a loss between the totals around it."""
    return {"step": step, "reason": reason, "count": count}


def _tally(column: Coded, rows: NDArray) -> list[tuple[str, int]]:
    counts = np.bincount(column.codes[rows])
    return [(column.values[code], int(counts[code])) for code in np.flatnonzero(counts)]


def case_flow(work: Work, record: Record) -> list[Row]:
    cohort, case, excluded = record.cohort, work.text["case"], work.text["excluded"]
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
    analysed = np.count_nonzero(np.bincount(case.codes[work.analysed]))
    reason = np.zeros(len(case.values), dtype=np.int32)
    np.maximum.at(reason, case.codes, excluded.codes)
    rows += [_step("Excluded", count, why) for why, count in _tally(Coded(reason, excluded.values), ~kept)]
    if abstained := kept.sum() - analysed:
        otherwise = " or found the questions not applicable" if work.not_applicable.any() else ""
        rows.append(_step("Abstained", abstained, f"every rater abstained{otherwise}"))
    return [*rows, _step("Analysed", analysed)]


def judgment_flow(work: Work, record: Record) -> list[Row]:
    rows, excluded, analysed = [], work.text["excluded"], work.analysed
    if assigned := sum(rater.assigned or 0 for rater in record.raters):
        rows.append(_step("Assigned", assigned))
        if assigned > len(work):
            rows.append(_step("Not completed", assigned - len(work), "not judged before rating closed"))
        elif assigned < len(work):
            rows.append(_step("Also completed", len(work) - assigned, "no longer assigned when rating closed"))
    rows.append(_step("Completed", len(work)))
    rows += [_step("Excluded", count, reason) for reason, count in _tally(excluded, excluded.filled())]
    if abstained := np.count_nonzero(~excluded.filled() & work.abstained):
        rows.append(_step("Abstained", abstained, "the rater abstained"))
    if not_applicable := np.count_nonzero(~excluded.filled() & work.not_applicable):
        rows.append(_step("Not applicable", not_applicable, "the rater found the question not applicable"))
    return [*rows, _step("Analysed", analysed.sum())]


def rater_table(work: Work, record: Record) -> list[Row]:
    known = {rater.name: rater for rater in record.raters}
    rater, analysed = work.text["rater"], work.analysed
    masks = {
        "completed": np.ones(len(work), dtype=bool),
        "abstained": work.abstained,
        "analysed": analysed,
    }
    if work.tied is not None:
        masks["ties"] = analysed & work.tied
    counts = {column: dict(_tally(rater, mask)) for column, mask in masks.items()}
    simulated = dict(_tally(rater, work.text["simulated"].filled()))
    return [
        {"rater": name}
        | known.get(name, Rater(name=name)).model_dump(exclude={"name"})
        | ({"simulated": True} if name in simulated else {})
        | {column: tally.get(name, 0) for column, tally in counts.items()}
        for name in dict.fromkeys([*known, *rater.values])
    ]


def exclusion_table(work: Work, record: Record) -> list[Row]:
    """The record's exclusions one by one, or else the table's by reason."""
    rows = []
    if record.exclusions:
        numbers = {name: {v: code for code, v in enumerate(work.text[name].values)} for name in ("case", "rater")}
        for exclusion in record.exclusions:
            covered = np.ones(len(work), dtype=bool)
            for name, value in (("case", exclusion.case), ("rater", exclusion.rater)):
                if value is not None:
                    covered &= work.text[name].codes == numbers[name].get(value, -1)
            rows.append(exclusion.model_dump() | {"judgments": covered.sum()})
        return rows
    for name, after in (("excluded", False), ("excluded_after", True)):
        for reason, count in _tally(work.text[name], work.text[name].filled()):
            row = {"case": None, "rater": None, "reason": reason, "author": "", "after_unsealing": after}
            rows.append(row | {"judgments": count})
    return rows


def deviations(work: Work, record: Record, plan: Plan | None, tests: list[Row]) -> list[str]:
    found, analysed = [], work.analysed
    for noun, planned in (("case", plan.planned_cases), ("rater", plan.planned_raters)) if plan else ():
        actual = np.count_nonzero(np.bincount(work.text[noun].codes[analysed]))
        if planned and actual != planned:
            found.append(f"The plan named {counted(planned, noun)}, and the analysis has {actual:,}.")
    if later := np.count_nonzero(work.text["excluded_after"].filled() & analysed):
        found.append(
            f"Exclusions made after unsealing cover {later:,} of the judgments. "
            "They stay in the main results, and a sensitivity analysis leaves them out."
        )
    if failed := sum(test["estimate"] is None for test in tests):
        found.append(f"{failed} of the {len(tests)} planned tests could not be computed from these answers.")
    return found + record.deviations
