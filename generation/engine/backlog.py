"""Hold the states of several passes, because recorders are far faster on many tokens at once."""

from collections import defaultdict

import torch
from torch import Tensor

from generation.engine.recorder import Recorder
from generation.engine.rows import Row
from generation.models import LoadedModel

MOST_BYTES = {"cpu": 16 << 20, "cuda": 1 << 30}  # as float32
MOST_TOKENS = 16384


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
            places = torch.tensor([place for row in rows for place in self._places[row]], device=self._states[0].device)
            reading, start = recorder.read(self._states[0].index_select(1, places)), 0
            for row in rows:
                stop = start + len(self._places.pop(row))
                row.readings.append(reading.part(start, stop))
                start = stop
        self._states, self._tokens, self.stuck = [], 0, []
