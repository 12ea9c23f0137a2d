"""Hold the states of several passes, because recorders are far faster on many tokens at once."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from generation.engine.recorder import Recorder
from generation.engine.rows import Row
from generation.models import LoadedModel

MOST_BYTES = {"cpu": 16 << 20, "cuda": 1 << 30}  # as float32
MOST_TOKENS = 16384
NEARLY_ALL = 0.9  # Reading a few tokens that nobody wants costs less than copying the others.


class Backlog:
    def __init__(self, model: LoadedModel) -> None:
        token_bytes = 4 * len(model.blocks) * model.width
        self._capacity = min(MOST_TOKENS, MOST_BYTES.get(model.device.type, MOST_BYTES["cpu"]) // token_bytes)
        self._states: list[Tensor] = []
        self._places: dict[Row, list[int]] = defaultdict(list)
        self._tokens = 0
        self.stuck: list[Row] = []  # whose recorder raised

    @property
    def full(self) -> bool:
        return self._tokens >= self._capacity

    def add(self, states: Tensor, rows: list[Row | None]) -> None:
        """Keep (layers, tokens, width) states, of which `rows` names the owners."""
        self._states.append(states)
        for place, row in enumerate(rows, self._tokens):
            if row is not None and row.recorder.reads_states:
                self._places[row].append(place)
        self._tokens += states.shape[1]

    def forget(self, row: Row) -> None:
        self._places.pop(row, None)

    def flush(self) -> None:
        """Give each row its readings. If a recorder raises, its rows' states are still here."""
        by_recorder: dict[Recorder, list[Row]] = defaultdict(list)
        for row in self._places:
            by_recorder[row.recorder].append(row)
        for recorder, rows in by_recorder.items():
            self.stuck = rows
            self._states = [torch.cat(self._states, dim=1)]
            states, places = self._states[0], np.sort(np.concatenate([self._places[row] for row in rows]))
            if len(places) < NEARLY_ALL * self._tokens:
                states = states.index_select(1, torch.from_numpy(places).to(states.device))
            else:
                places = np.arange(self._tokens)
            reading = recorder.read(states)
            for row in rows:
                row.readings.append(reading.at(np.searchsorted(places, self._places.pop(row))))
        self._states, self._tokens, self.stuck = [], 0, []
