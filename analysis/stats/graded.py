"""Graded preferences: the mean signed strength in each comparison, its distribution, and agreement on it."""

import math
from collections import defaultdict
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from analysis.judgments import Judgments
from analysis.plan import comparison_name
from analysis.stats.means import signed_strengths
from analysis.stats.scale_reliability import numeric_inter_rater, numeric_reliability
from analysis.stats.scales import distribution_rows, points_of, tested_mean
from analysis.stats.votes import Row


def graded_tables(table: Judgments, included: NDArray[np.bool_]) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = defaultdict(list)
    pairs = {comparison_name(*pair): pair for pair in combinations(table.conditions, 2)}
    for question in table.questions if table.strength is not None else []:
        values = signed_strengths(table, question, included)
        if not len(values):
            continue
        asked, means = {"question": question}, values.case_means()
        for name in means.by_condition:
            row = asked | {"comparison": name, "first": pairs[name][0], "second": pairs[name][1], "measure": "strength"}
            found["differences"].append(row | tested_mean(means.alone(name), 1, math.inf))
        points = sorted({sign * point + 0.0 for point in points_of(values) for sign in (1, -1)} | {0.0})
        labels = {point: {-1: "for the second", 0: "tie", 1: "for the first"}[np.sign(point)] for point in points}
        for row in distribution_rows(values, labels):
            found["distributions"].append(asked | {"comparison": row.pop("condition")} | row)
        found["scale_reliability"] += [asked | row for row in numeric_reliability(values, points, ordinal=True)]
        found["scale_inter_rater"] += [asked | row for row in numeric_inter_rater(values)]
    return found
