"""What the model did at each token of a response, and the file that stores it."""

import json
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from analysis.errors import InputError

FORMAT = 1


@dataclass(frozen=True)
class Firings:
    """One dictionary's active features. Token t owns entries starts[t]:starts[t + 1]."""

    starts: NDArray[np.int32]  # (tokens + 1,)
    features: NDArray[np.int32]
    values: NDArray[np.float32]

    def head(self, tokens: int) -> "Firings":
        end = self.starts[tokens]
        return Firings(self.starts[: tokens + 1], self.features[:end], self.values[:end])


@dataclass(frozen=True)
class Trace:
    """Row t describes the state that chose response token t, read after any steering."""

    token_ids: NDArray[np.int32]  # (tokens,)
    offsets: NDArray[np.int32]  # (tokens, 2): start and end in the response's code points
    logprobs: NDArray[np.float32]  # (tokens,): at temperature 1
    projections: NDArray[np.float32]  # (tokens, layers, labels)
    labels: tuple[str, ...] = ()  # empty when no centers were used
    peak_layer: int = 0
    firings: dict[int, Firings] = field(default_factory=dict)  # by layer
    probes: dict[str, NDArray[np.float32]] = field(default_factory=dict)  # by name, each (tokens,)
    made_by: dict[str, str] = field(default_factory=dict)  # the engine's path, device and precision, if recorded

    def head(self, tokens: int) -> "Trace":
        """The trace of the first tokens alone."""
        return replace(
            self,
            token_ids=self.token_ids[:tokens],
            offsets=self.offsets[:tokens],
            logprobs=self.logprobs[:tokens],
            projections=self.projections[:tokens],
            firings={layer: fired.head(tokens) for layer, fired in self.firings.items()},
            probes={name: scores[:tokens] for name, scores in self.probes.items()},
        )

    def tensors(self) -> dict[str, np.ndarray]:
        named: dict[str, np.ndarray] = {
            "token_ids": self.token_ids,
            "offsets": self.offsets,
            "logprobs": self.logprobs,
            "projections": self.projections,
        }
        for layer, fired in self.firings.items():
            named |= {f"firings.{layer}.{part}": array for part, array in vars(fired).items()}
        return named | {f"probes.{name}": scores for name, scores in self.probes.items()}

    def is_finite(self) -> bool:
        return all(np.isfinite(array).all() for array in self.tensors().values())

    def to_bytes(self) -> bytes:
        about = {"format": FORMAT, "labels": self.labels, "peak_layer": self.peak_layer}
        if self.made_by:
            about["made_by"] = self.made_by
        tensors = {name: np.ascontiguousarray(array) for name, array in self.tensors().items()}
        return save(tensors | {"about": np.frombuffer(json.dumps(about).encode(), np.uint8)})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Trace":
        try:
            named = load(data)
            about = json.loads(named["about"].tobytes())
            if about["format"] > FORMAT:
                raise InputError("This trace was written by a newer clinstudy. Upgrade to open it.")
            layers = sorted({int(name.split(".")[1]) for name in named if name.startswith("firings.")})
            return cls(
                token_ids=named["token_ids"],
                offsets=named["offsets"],
                logprobs=named["logprobs"],
                projections=named["projections"],
                labels=tuple(about["labels"]),
                peak_layer=about["peak_layer"],
                firings={
                    layer: Firings(*(named[f"firings.{layer}.{part}"] for part in ("starts", "features", "values")))
                    for layer in layers
                },
                probes={n.removeprefix("probes."): named[n] for n in sorted(named) if n.startswith("probes.")},
                made_by=about.get("made_by", {}),
            )
        except (SafetensorError, KeyError, ValueError) as error:
            raise InputError(f"This is not a trace file: {error}") from error
