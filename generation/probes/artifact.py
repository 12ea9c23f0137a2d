"""A fitted probe, and the file that holds it. Opening one needs no torch."""

import json
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import numpy as np
from safetensors.numpy import load, save

from analysis.errors import InputError
from generation.probes.direction import Direction
from generation.probes.pairs import RESPONSE
from generation.probes.results import Validation

if TYPE_CHECKING:
    from generation.engine import Probe, Steering

FORMAT = 1


@dataclass(frozen=True)
class FittedProbe:
    """A direction and a validation for each kind of text that the probe scores."""

    fingerprint: str  # of the model
    directions: dict[str, Direction]
    validations: dict[str, Validation]

    def reader(self, name: str, kind: str = RESPONSE) -> "Probe":
        from generation.engine import Probe

        weight, bias = self.directions[kind].linear()
        return Probe(name, self.validations[kind]["layer"], weight.astype(np.float32), float(bias))

    def steering(self, dose: float) -> "Steering":
        """A dose of 1 is the distance from the negative texts' mean state to the positive texts'."""
        import torch

        from generation.engine import Steering

        vector = torch.tensor(dose * self.directions[RESPONSE].difference, dtype=torch.float32)
        return Steering(self.validations[RESPONSE]["layer"], vector)

    def to_bytes(self) -> bytes:
        about = {"format": FORMAT, "model": self.fingerprint, "validations": self.validations}
        tensors: dict[str, np.ndarray] = {"about": np.frombuffer(json.dumps(about, allow_nan=False).encode(), np.uint8)}
        for kind, direction in self.directions.items():
            tensors |= {f"{kind}.{part}": np.ascontiguousarray(array) for part, array in vars(direction).items()}
        return save(tensors)

    @classmethod
    def from_bytes(cls, data: bytes) -> "FittedProbe":
        tensors = load(data)
        about = json.loads(tensors["about"].tobytes())
        if about["format"] > FORMAT:
            raise InputError("This probe was fitted by a newer clinstudy. Upgrade to use it.")
        directions = {
            kind: Direction(*(tensors[f"{kind}.{part.name}"] for part in fields(Direction)))
            for kind in about["validations"]
        }
        return cls(about["model"], directions, about["validations"])
