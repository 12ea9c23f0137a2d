"""The content of `centers.json`. docs/models.md describes each key."""

from typing import Any, TypedDict


class ModelIdentity(TypedDict):
    id: str
    fingerprint: str


class CorpusCounts(TypedDict):
    selection: dict[str, int]  # notes, by label
    evaluation: dict[str, int]
    left_out: dict[str, int]
    skipped: dict[str, int]  # rows, by reason
    tokens: int
    shortened: int  # notes that were longer than the limit


class SavedDictionary(TypedDict):
    source: str
    architecture: str
    width: int
    top_features: dict[str, list[int]]  # by label


class About(TypedDict):
    format: int
    fit: str
    model: ModelIdentity
    labels: tuple[str, ...] | list[str]
    peak_layer: int
    steering_layer: int
    sae_layers: list[int]
    non_finite_layers: list[int]
    peak_chosen_by: str
    layer_scores: dict[str, float]
    scores: dict[str, float]  # by reader
    label_scores: dict[str, dict[str, float]]  # by label, then reader
    corpus: CorpusCounts
    settings: dict[str, Any]  # the fields of FitSettings that decide the result
    dictionaries: dict[str, SavedDictionary]  # by layer
    files: dict[str, str]  # their hashes
