"""What can be chosen about a fit, and the presets that choose it for the source paper's models."""

import tomllib
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from analysis.errors import InputError

TRAIN = "train"
POOLINGS = ("codes", "states")
CPU_TOKENS, GPU_TOKENS = 128, 2048
PRESETS = tomllib.loads(files(__package__).joinpath("presets.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class FitSettings:
    """None takes the model's preset if it has one, and otherwise a default that suits the corpus and the device."""

    diagnoses: str | Path | None = None  # MIMIC-IV's diagnoses_icd table, joined to the notes on hadm_id
    per_label: int = 1000
    max_tokens: int | None = None  # read from the start of each note
    dictionary: str | None = None  # a SAELens folder, RELEASE:ID with an optional {layer}, or "train"
    pooling: str | None = None  # average each token's "codes", or encode the average of the "states"
    width: int | None = None  # of a trained dictionary
    k: int | None = None
    steering_layer: int | None = None
    seed: int = 0
    cache_gb: float = 4  # disk for the token states that one pass over half of the notes keeps
    keep_cache: bool = False

    def __post_init__(self) -> None:
        least = {"per_label": 4, "max_tokens": 2, "width": 16, "k": 1, "steering_layer": 0, "seed": 0, "cache_gb": 0}
        for name, minimum in least.items():
            if (value := getattr(self, name)) is not None and not value >= minimum:
                raise InputError(f"The setting {name} must be at least {minimum}, not {value}.")
        if self.pooling not in (None, *POOLINGS):
            raise InputError(f"The setting pooling must be codes or states, not {self.pooling!r}.")

    def resolved(self, model_id: str, *, gpu: bool) -> "FitSettings":
        """These settings with the dictionary, the pooling and the token limit filled in."""
        preset: dict[str, Any] = {name.lower(): values for name, values in PRESETS.items()}.get(model_id.lower(), {})
        tokens = GPU_TOKENS if gpu else CPU_TOKENS
        defaults: dict[str, Any] = {"dictionary": TRAIN, "pooling": "codes", "max_tokens": tokens}
        # A preset's pooling goes with its dictionary. A dictionary trained here has seen only single tokens.
        if self.dictionary in (None, preset.get("dictionary")):
            defaults |= preset
        return replace(self, **{name: value for name, value in defaults.items() if getattr(self, name) is None})
