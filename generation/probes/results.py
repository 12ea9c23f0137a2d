"""What validating a probe gives. It is stored as JSON, in the probe's file and in its row."""

from typing import TypedDict


class Summary(TypedDict):
    auroc: float
    ci_low: float
    ci_high: float
    recall_at_1: float | None  # None with too few pairs to say
    recall_at_5: float | None


class Baseline(Summary):
    lead_low: float  # the interval of the probe's AUROC minus this baseline's
    lead_high: float


class Validation(Summary):
    baselines: dict[str, Baseline]
    p_shuffled: float
    beats_chance: bool
    layer: int
    threshold: float
    pairs: int
    topics: int
    templates: int
