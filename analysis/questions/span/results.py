"""Errors and omissions per response, what kinds they were, and whether raters marked the same ones."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from analysis.plan import Measurable, alphabetical
from analysis.questions.results import Given, Rows
from analysis.questions.span import Span
from analysis.questions.span.agreement import agreement
from analysis.questions.span.marks import ERROR, OMISSION
from analysis.questions.span.readings import Mark, Readings
from analysis.questions.span.report import REPORT
from analysis.ratings import Ratings
from analysis.stats.means import Values
from analysis.stats.scales import difference_rows, mean_of, missing_answers, share_of
from analysis.stats.votes import Row

__all__ = ["REPORT", "statistics", "values"]


def values(question: Span, ratings: Ratings) -> Values:
    """The errors that a rater marked in a response which they checked."""
    return _counts(Readings.of(question, ratings), ERROR)


def _counts(readings: Readings, kind: str) -> Values:
    return readings.values([len(reading.marks[kind]) for reading in readings.listed])


def statistics(given: Given[Span]) -> Rows:
    case = given.ratings.text["case"]
    ratings = given.ratings.with_text(case=case.among(sorted(case.values)))  # so no draw depends on the rows' order
    everything, missing = Readings.of(given.question, ratings), missing_answers(ratings)
    measured = given.question.measurable()
    tables: Rows = {"spans": [], "span_differences": [], "span_kinds": [], "span_agreement": []}
    for kind in (ERROR, OMISSION):
        readings = everything.covering(kind)
        if kind == OMISSION and not readings.listed:
            continue
        found = (
            _per_response(readings, kind, missing, measured),
            difference_rows(_counts(readings, kind), measured),
            _by_category_and_severity(readings, kind, measured),
            agreement(readings, kind),
        )
        for table, rows in zip(tables.values(), found, strict=True):
            table += [{"mark": kind} | row for row in rows]
    return given.named(**tables)


def _per_response(readings: Readings, kind: str, missing: dict[str, Row], measured: Measurable) -> Iterator[Row]:
    counts = _counts(readings, kind)
    major = readings.values([any(mark.major for mark in reading.marks[kind]) for reading in readings.listed])
    means, unfinished = counts.case_means(), Counter(condition for _, condition, _ in readings.unfinished)
    for condition in missing:
        own = readings.checks.having("condition", [condition])
        share = share_of(major[own], major[own].numbers > 0) if own.any() else {}
        yield {
            "condition": condition,
            "n": own.sum(),
            "passages": int(counts.numbers[own].sum()),
            **mean_of(means.alone(condition), measured),
            "with_major": share.get("count", 0),
            "share": share.get("share"),
            "share_low": share.get("ci_low"),
            "share_high": share.get("ci_high"),
            "unchecked": unfinished[condition],
            **missing[condition],
        }


def _levels(mark: Mark) -> list[tuple[str, str]]:
    return [("severity", mark.verdict.severity), *(("category", name) for name in mark.verdict.categories)]


def _by_category_and_severity(readings: Readings, kind: str, measured: Measurable) -> Iterator[Row]:
    """Only those that some rater gave, so that a ratings table gives the same rows without the spec."""
    rows_of: dict[tuple[str, str], list[tuple[int, bool]]] = {}
    for row, reading in enumerate(readings.listed):
        for mark in reading.marks[kind]:
            for key in _levels(mark):
                rows_of.setdefault(key, []).append((row, mark.major))
    for by, level in sorted(rows_of):
        rows, major = np.array(rows_of[by, level]).T
        counts, majors = (np.bincount(rows, weights, len(readings.listed)) for weights in (None, major))
        means = readings.values(counts.tolist()).case_means()
        for condition in alphabetical(means.by_condition):
            own = readings.checks.having("condition", [condition])
            totals = {"passages": counts[own].sum(), "major": int(majors[own].sum())}
            mean = mean_of(means.alone(condition), measured)
            yield {"by": by, "level": level, "condition": condition} | totals | mean
