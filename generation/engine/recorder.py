"""Reduce block outputs, on their device, to the few numbers that a trace keeps."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from analysis.errors import InputError
from analysis.traces import Firings, Trace
from generation.models import LoadedModel
from generation.products import quick_products
from generation.states import check_layers

ENCODE_TOKENS = 1024  # Dense codes are large: 330 MB for this many tokens of an 80,000-wide dictionary.


@dataclass(frozen=True, eq=False)
class Probe:
    """Scores a token as `h @ weight + bias`, where h is block `layer`'s output."""

    name: str
    layer: int
    weight: Any  # (width,) tensor or array
    bias: float = 0.0


@dataclass(frozen=True, eq=False)
class Reading:
    """What a recorder saw at some tokens."""

    projections: NDArray[np.float32]  # (tokens, layers, labels)
    firings: dict[int, Firings]
    probes: NDArray[np.float32]  # (tokens, probes)

    def at(self, tokens: NDArray[np.intp]) -> "Reading":
        firings = {}
        for layer, fired in self.firings.items():
            counts = fired.starts[tokens + 1] - fired.starts[tokens]
            starts = np.concatenate([[0], counts.cumsum()], dtype=np.int32)
            taken = np.repeat(fired.starts[tokens] - starts[:-1], counts) + np.arange(starts[-1])
            firings[layer] = Firings(starts, fired.features[taken], fired.values[taken])
        return Reading(self.projections[tokens], firings, self.probes[tokens])


class Recorder:
    def __init__(
        self,
        directions: Any = None,  # (layers, labels, width) tensor or array, of any length
        labels: Sequence[str] = (),
        peak_layer: int = 0,
        encoders: Mapping[int, Callable[[Tensor], Tensor]] | None = None,  # float32 (n, width) -> dense codes
        probes: Sequence[Probe] = (),
    ) -> None:
        self.labels, self.peak_layer = tuple(labels), peak_layer
        self.encoders = dict(encoders or {})
        directions = torch.empty(0, 0, 0) if directions is None else torch.as_tensor(directions).detach().float()
        if directions.ndim != 3 or directions.shape[1] != len(self.labels):
            raise InputError(f"Directions of shape {tuple(directions.shape)} do not fit {len(self.labels)} labels.")
        self._units = torch.nn.functional.normalize(directions, dim=-1, eps=1e-30).mT.contiguous()
        self._set_probes(probes)

    @property
    def reads_states(self) -> bool:
        return bool(self.labels or self.encoders or self.probes)

    def with_probes(self, probes: Sequence[Probe]) -> "Recorder":
        """The same recorder with other probes. It shares the dictionaries, which may take gigabytes."""
        other = copy.copy(self)
        other._set_probes(probes)
        return other

    def _set_probes(self, probes: Sequence[Probe]) -> None:
        self.probes = tuple(probes)
        self._weights = [torch.as_tensor(probe.weight).detach().float() for probe in self.probes]
        self._biases = np.array([probe.bias for probe in self.probes], np.float32)

    def check(self, model: LoadedModel) -> None:
        """Refuse a model that these tensors cannot have been made for."""
        layers, width, _ = self._units.shape
        if self.labels and (layers, width) != (len(model.blocks), model.width):
            raise InputError(
                f"The directions have {layers} layers of width {width}; "
                f"{model.id} has {len(model.blocks)} of width {model.width}."
            )
        check_layers(model, [self.peak_layer, *self.encoders, *(probe.layer for probe in self.probes)])
        for probe, weight in zip(self.probes, self._weights, strict=True):
            if weight.shape != (model.width,):
                raise InputError(f"The probe {probe.name} was not made for {model.id}, whose width is {model.width}.")

    @torch.no_grad()
    def read(self, states: Tensor) -> Reading:
        """Read (layers, tokens, width) outputs of all the blocks."""
        tokens, exact = states.shape[1], states.dtype == torch.float32
        states = states.float()
        projections, scores = states.new_empty(tokens, 0, 0), states.new_empty(tokens, 0)
        if self.labels:
            self._units = self._units.to(states.device)
            projections = (states @ self._units).transpose(0, 1).contiguous()
        if self.probes:
            self._weights = [weight.to(states.device) for weight in self._weights]
            scores = torch.stack([states[p.layer] @ w for p, w in zip(self.probes, self._weights, strict=True)], dim=1)
        with _tensor_cores(states.is_cuda and not exact), quick_products(states.device):
            firings = {layer: _firings(encode, states[layer]) for layer, encode in self.encoders.items()}
        return Reading(projections.cpu().numpy(), firings, scores.cpu().numpy() + self._biases)

    def trace(self, token_ids: Sequence[int], offsets: Any, logprobs: Any, readings: Sequence[Reading]) -> Trace:
        """Join the consecutive readings of one response."""
        layers, _, labels = self._units.shape
        if not readings:
            nothing = Firings(np.zeros(1, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))
            projections = np.empty((len(token_ids), layers, labels), np.float32)
            scores = np.empty((len(token_ids), len(self.probes)), np.float32)
            readings = [Reading(projections, dict.fromkeys(self.encoders, nothing), scores)]
        scores = np.concatenate([reading.probes for reading in readings])
        return Trace(
            token_ids=np.array(token_ids, np.int32),
            offsets=np.array(offsets, np.int32).reshape(-1, 2),
            logprobs=np.array(logprobs, np.float32),
            projections=np.concatenate([reading.projections for reading in readings]),
            labels=self.labels,
            peak_layer=self.peak_layer,
            firings={layer: _join([reading.firings[layer] for reading in readings]) for layer in self.encoders},
            probes={probe.name: scores[:, column].copy() for column, probe in enumerate(self.probes)},
        )


@contextmanager
def _tensor_cores(wanted: bool) -> Iterator[None]:
    """TF32 is finer than the bfloat16 states, and encodes with a wide dictionary several times faster than float32."""
    if not wanted:
        yield
        return
    before, torch.backends.cuda.matmul.allow_tf32 = torch.backends.cuda.matmul.allow_tf32, True
    try:
        yield
    finally:
        torch.backends.cuda.matmul.allow_tf32 = before


def _firings(encode: Callable[[Tensor], Tensor], states: Tensor) -> Firings:
    parts = []
    for chunk in states.split(ENCODE_TOKENS):
        codes = encode(chunk)
        fired = codes.nonzero()
        values = codes[fired[:, 0], fired[:, 1]].float().cpu().numpy()
        tokens, features = fired.T.int().cpu().numpy()
        parts.append(Firings(np.searchsorted(tokens, np.arange(len(chunk) + 1)).astype(np.int32), features, values))
    return _join(parts)


def _join(parts: Sequence[Firings]) -> Firings:
    starts, total = [np.zeros(1, np.int32)], 0
    for part in parts:
        starts.append(part.starts[1:] + total)
        total += len(part.features)
    return Firings(
        np.concatenate(starts),
        np.concatenate([part.features for part in parts]),
        np.concatenate([part.values for part in parts]),
    )
