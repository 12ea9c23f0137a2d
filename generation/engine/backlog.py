"""Hold the states of several passes, because recorders are far faster on many tokens at once."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from generation.engine.recorder import Recorder
from generation.engine.sequences import Sequence
from generation.models import LoadedModel

MOST_BYTES = {"cpu": 16 << 20, "cuda": 1 << 30}  # as float32
MOST_TOKENS = 16384
NEARLY_ALL = 0.9  # Reading a few tokens that nobody wants costs less than copying the others.


class Backlog:
    def __init__(self, model: LoadedModel) -> None:
        token_bytes = 4 * len(model.blocks) * model.width
        self._capacity = min(MOST_TOKENS, MOST_BYTES.get(model.device.type, MOST_BYTES["cpu"]) // token_bytes)
        self._states: list[Tensor] = []
        self._places: dict[Sequence, list[int]] = defaultdict(list)
        self._tokens = 0
        self.stuck: list[Sequence] = []  # whose recorder raised

    @property
    def full(self) -> bool:
        return self._tokens >= self._capacity

    def add(self, states: Tensor, sequences: list[Sequence | None]) -> None:
        """Keep (layers, tokens, width) states, of which `sequences` names the owners."""
        self._states.append(states)
        for place, sequence in enumerate(sequences, self._tokens):
            if sequence is not None and sequence.recorder.reads_states:
                self._places[sequence].append(place)
        self._tokens += states.shape[1]

    def forget(self, sequence: Sequence) -> None:
        self._places.pop(sequence, None)

    def flush(self) -> None:
        """Give each sequence its readings. If a recorder raises, its sequences' states are still here."""
        by_recorder: dict[Recorder, list[Sequence]] = defaultdict(list)
        for sequence in self._places:
            by_recorder[sequence.recorder].append(sequence)
        for recorder, sequences in by_recorder.items():
            self.stuck = sequences
            self._states = [torch.cat(self._states, dim=1)]
            states, places = (
                self._states[0],
                np.sort(np.concatenate([self._places[sequence] for sequence in sequences])),
            )
            if len(places) < NEARLY_ALL * self._tokens:
                states = states.index_select(1, torch.from_numpy(places).to(states.device))
            else:
                places = np.arange(self._tokens)
            reading = recorder.read(states)
            for sequence in sequences:
                sequence.readings.append(reading.at(np.searchsorted(places, self._places.pop(sequence))))
        self._states, self._tokens, self.stuck = [], 0, []
