"""How far the raters of one response marked the same things in it, or in its sources."""

from collections import Counter, defaultdict
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from analysis.questions.span.readings import Mark, Reading, Readings
from analysis.stats.coefficients import GROUP_COEFFICIENTS, group_features, group_from_sums
from analysis.stats.resampling import percentile_interval, resample_sums, resampling_units, sum_by
from analysis.stats.votes import Row, interval_fields

FLEISS = GROUP_COEFFICIENTS.index("fleiss")
NO_KAPPA = "Kappa needs the sentences to be known, and some but not all of them marked."


def agreement(readings: Readings, kind: str) -> list[Row]:
    """One row, pooled over the responses that two or more raters checked; or none. Cases are resampled."""
    text = readings.checks.text
    by_response = defaultdict(list)
    for case, condition, reading in zip(text["case"].texts(), text["condition"].texts(), readings.listed, strict=True):
        by_response[case, condition].append(reading)
    shared = {response: by_response[response] for response in sorted(by_response) if len(by_response[response]) > 1}
    if not shared:
        return []
    units = resampling_units(np.unique([case for case, _ in shared], return_inverse=True)[1])
    features = np.array([[*_overlaps(own, kind), *_sentence_features(own, kind)] for own in shared.values()])
    sums = sum_by(units, units.max() + 1, features)
    total = sums.sum(0)
    row: Row = {"responses": len(shared), "sentences": int(total[2])}
    for name, statistic in (("kappa", _kappa), ("f1", _f1)):
        interval = percentile_interval(resample_sums(sums, statistic)) if len(sums) > 1 else None
        row |= {name: float(statistic(total))} | interval_fields(interval, name)
    return [row | {"note": NO_KAPPA if np.isnan(row["kappa"]) else ""}]


def _overlaps(readings: list[Reading], kind: str) -> tuple[float, float]:
    """Each rater's marks are held against each other rater's: how many are met, and how many there are.

    Both are divided by the number of other raters, so that a mark weighs the same however many checked its response.
    """
    pairs = permutations([reading.marks[kind] for reading in readings], 2)
    met = [any(_overlap(mark, other) for other in theirs) for ours, theirs in pairs for mark in ours]
    return sum(met) / (len(readings) - 1), len(met) / (len(readings) - 1)


def _overlap(mark: Mark, other: Mark) -> bool:
    one, two = mark.offsets, other.offsets
    return one.source == two.source and one.start < two.end and two.start < one.end


def _sentence_features(readings: list[Reading], kind: str) -> NDArray:
    """Summed over the sentences, each of which every rater either marked or did not."""
    sentences = readings[0].sentences[kind] if readings[0].sentences else 0
    markers = Counter(
        sentence
        for reading in readings
        for sentence in {number for mark in reading.marks[kind] for number in mark.sentences if number <= sentences}
    )
    how_often = np.bincount(np.array(list(markers.values()), dtype=int), minlength=len(readings) + 1)
    how_often[0] = sentences - len(markers)
    marked = np.arange(len(readings) + 1)
    return how_often @ group_features(np.column_stack([marked, len(readings) - marked]))


def _kappa(sums: NDArray) -> NDArray:
    return group_from_sums(sums[..., None, 2:])[..., FLEISS]


def _f1(sums: NDArray) -> NDArray:
    """With every two raters taken both ways round, precision equals recall, and so both equal F1."""
    return sums[..., 0] / np.where(sums[..., 1] > 0, sums[..., 1], np.nan)
