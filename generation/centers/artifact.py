"""Fitted concept centers, and the folder that holds them. Opening one needs no torch."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors.numpy import load_file

from analysis.errors import InputError
from generation.centers.about import About
from generation.files import file_hash, value_hash

if TYPE_CHECKING:
    from generation.engine import Probe, Recorder, Steering
    from generation.models import LoadedModel

FORMAT = 1
ABOUT = "centers.json"
DIRECTIONS = "directions.safetensors"


def dictionary_file(layer: int) -> str:
    return f"dictionary-{layer}.safetensors"


@dataclass(frozen=True, eq=False)
class Centers:
    folder: Path
    about: About
    model_id: str
    labels: tuple[str, ...]
    peak_layer: int
    steering_layer: int
    dictionary_layers: tuple[int, ...]  # those whose dictionary is in the folder
    scores: dict[str, float]  # held-out macro AUCs at the peak layer, by reader
    hashes: dict[str, Any]
    directions: np.ndarray  # (layers, labels, model width): SAE ones in about["sae_layers"], elsewhere raw
    raw_directions: np.ndarray

    @classmethod
    def load(cls, folder: str | Path) -> "Centers":
        folder = Path(folder)
        if not (folder / ABOUT).is_file():
            raise InputError(f"{folder} holds no concept centers. Make them with `clinstudy centers fit`.")
        try:
            return cls._read(folder)
        except (KeyError, TypeError, ValueError, FileNotFoundError) as error:
            raise InputError(f"The concept centers in {folder} are damaged ({error}). Fit them again.") from error

    @classmethod
    def _read(cls, folder: Path) -> "Centers":
        about = json.loads((folder / ABOUT).read_bytes())
        if about["format"] > FORMAT:
            raise InputError(f"The concept centers in {folder} come from a newer clinstudy. Upgrade to open them.")
        layers = tuple(int(layer) for layer in about["dictionaries"])
        files = {name: file_hash(folder / name) for name in (DIRECTIONS, *map(dictionary_file, layers))}
        for name, digest in files.items():
            if digest != about["files"][name]:
                raise ValueError(f"{name} has changed")
        arrays = load_file(folder / DIRECTIONS)
        return cls(
            folder=folder,
            about=about,
            model_id=about["model"]["id"],
            labels=tuple(about["labels"]),
            peak_layer=about["peak_layer"],
            steering_layer=about["steering_layer"],
            dictionary_layers=layers,
            scores=about["scores"],
            hashes={
                "model": about["model"]["fingerprint"],
                "dictionaries": {str(layer): files[dictionary_file(layer)] for layer in layers},
                "centers": value_hash(about),
            },
            directions=arrays["directions"],
            raw_directions=arrays["raw_directions"],
        )

    @property
    def files(self) -> list[Path]:
        """All that a copy of these centers needs."""
        return [self.folder / name for name in (ABOUT, DIRECTIONS, *map(dictionary_file, self.dictionary_layers))]

    def check_model(self, model: "LoadedModel") -> None:
        if model.fingerprint != self.hashes["model"]:
            other = "other weights of that name" if model.id == self.model_id else model.id
            raise InputError(f"These concept centers were fitted for {self.model_id}, not for {other}. Fit new ones.")

    def recorder(self, model: "LoadedModel", probes: Sequence["Probe"] = ()) -> "Recorder":
        """Loads the dictionaries, which may take gigabytes. An engine's cache makes way, and is then sized anew."""
        from generation.dictionaries import Dictionary
        from generation.engine import Recorder

        self.check_model(model)
        model.spare_memory.reclaim()
        encoders = {
            layer: Dictionary.load(self.folder / dictionary_file(layer), model.device).encode
            for layer in self.dictionary_layers
        }
        return Recorder(self.directions, self.labels, self.peak_layer, encoders, probes)

    def contrast_norm(self, layer: int) -> float:
        """The unit of a dose: the median, over labels, of the raw difference of means."""
        return float(np.median(np.linalg.norm(self.raw_directions[layer], axis=1)))

    def steering(self, label: str, dose: float) -> "Steering":
        if label not in self.labels:
            raise InputError(f"These concept centers have no {label!r}. Choose one of: {', '.join(self.labels)}.")
        return self.steering_along(self.directions[self.steering_layer, self.labels.index(label)], dose)

    def steering_along(self, direction: np.ndarray, dose: float) -> "Steering":
        import torch

        from generation.engine import Steering

        unit = torch.nn.functional.normalize(torch.tensor(direction, dtype=torch.float32), dim=0)
        return Steering(self.steering_layer, unit * dose * self.contrast_norm(self.steering_layer))
