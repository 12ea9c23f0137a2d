"""One pass's input: the tokens of all its segments end to end, and indexes that say what belongs to whom."""

from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from generation.engine.cache import Cache
from generation.engine.scheduler import Segment
from generation.engine.sequences import Sequence


class Fields(NamedTuple):
    """Views of one int64 buffer, so that one copy takes them all to a GPU."""

    # For each token.
    tokens: Any
    positions: Any
    slots: Any
    steered_layers: Any  # -1 for none
    table_starts: Any  # where its sequence's block table begins in `block_tables`
    write_pages: Any
    write_offsets: Any
    # For each token that chooses a response token.
    choosers: Any
    given: Any  # -1 to sample
    seeds: Any
    indexes: Any
    temperatures: Any  # the bits of a float64
    # For each segment.
    starts: Any
    counts: Any
    segment_slots: Any
    # For linear attention's convolution, into its recent inputs by segment followed by this pass's inputs.
    taps: Any
    kept: Any
    # Last, because only its length varies between passes of one size.
    block_tables: Any


@dataclass(frozen=True)
class Size:
    tokens: int
    choices: int
    segments: int


class Batch:
    def __init__(self, segments: list[Segment], cache: Cache, size: Size | None = None) -> None:
        """With `size`, pad to it, so that a captured graph can run the pass."""
        self.segments = segments
        self.decodes = sum(count == 1 for _, count in segments)  # They come first.
        self.steered = any(sequence.request.steering for sequence, _ in segments)
        self.traced = any(sequence.recorder.reads_states for sequence, _ in segments)
        self.host, self.choosing_sequences = _lay_out(segments, cache, size)
        self.all_choose = len(self.choosing_sequences) == len(self.host.tokens) and size is None
        self.buffer = torch.from_numpy(np.concatenate(self.host))
        self._fields: dict[torch.device, Fields] = {}
        self.memo: dict[Any, Any] = {}  # for what layers of one kind would each work out again

    def on(self, device: torch.device) -> Fields:
        if device not in self._fields:
            self.view(self.buffer.to(device))
        return self._fields[device]

    def view(self, buffer: Tensor) -> None:
        """Take the fields from this copy of the buffer, which may have room for more pages."""
        ends = list(accumulate(len(array) for array in self.host[:-1]))
        self._fields[buffer.device] = Fields(*buffer.tensor_split(ends))


def _lay_out(segments: list[Segment], cache: Cache, size: Size | None) -> tuple[Fields, list[Sequence]]:
    sequences = [sequence for sequence, _ in segments]
    facts = [
        (
            count,
            sequence.cached_tokens,
            sequence.slot,
            len(sequence.block_table),
            sequence.prompt_tokens - 1,
            sequence.next_choice,
            sequence.seed,
        )
        + (sequence.request.steering.layer if sequence.request.steering else -1,)
        for sequence, count in segments
    ]
    counts, cached, slots, page_counts, first_choice, next_choice, seeds, layers = np.array(facts, np.int64).T
    starts = np.cumsum(counts) - counts
    owner = np.repeat(np.arange(len(sequences)), counts)
    within = np.arange(len(owner)) - starts[owner]
    positions = cached[owner] + within
    block_tables = np.fromiter(chain([0], *(sequence.block_table for sequence in sequences)), np.int64)
    table_starts = (1 + np.cumsum(page_counts) - page_counts)[owner]

    choosers = np.flatnonzero(positions >= next_choice[owner])
    choosing_sequences = [sequences[index] for index in owner[choosers].tolist()]
    chosen_at = (positions[choosers] + 1).tolist()
    given = [
        sequence.ids[at] if at < len(sequence.ids) else -1
        for sequence, at in zip(choosing_sequences, chosen_at, strict=True)
    ]
    temperatures = np.array([sequence.request.temperature for sequence in choosing_sequences], np.float64)

    size = size or Size(len(owner), max(1, len(choosers)), len(sequences))
    taps, kept = _convolution_indexes(cache.taps, size.segments, owner, within, starts, counts)
    token_ids = (sequence.ids[sequence.cached_tokens :][:count] for sequence, count in segments)
    fields = Fields(
        tokens=_padded(list(chain.from_iterable(token_ids)), size.tokens),
        positions=_padded(positions, size.tokens),
        slots=_padded(slots[owner], size.tokens, cache.batch_size),
        steered_layers=_padded(np.where(positions >= first_choice[owner], layers[owner], -1), size.tokens, -1),
        table_starts=_padded(table_starts, size.tokens),
        write_pages=_padded(block_tables[table_starts + positions // cache.page_tokens], size.tokens),
        write_offsets=_padded(positions % cache.page_tokens, size.tokens),
        choosers=_padded(choosers, size.choices),
        given=_padded(given, size.choices),
        seeds=_padded(seeds[owner[choosers]], size.choices),
        indexes=_padded((positions - first_choice[owner])[choosers], size.choices),
        temperatures=_padded(temperatures.view(np.int64), size.choices),
        starts=_padded(starts, size.segments),
        counts=_padded(counts, size.segments),
        segment_slots=_padded(slots, size.segments, cache.batch_size),
        taps=_padded(taps, size.tokens * cache.taps),
        kept=_padded(kept, size.segments * max(0, cache.taps - 1)),
        block_tables=block_tables,
    )
    return fields, choosing_sequences


def _convolution_indexes(
    taps: int, segments: int, owner: np.ndarray, within: np.ndarray, starts: np.ndarray, counts: np.ndarray
) -> tuple[Any, Any]:
    """Where each token's inputs are, oldest first, and which inputs each segment keeps for its next pass."""
    if not taps:
        return [], []
    history = taps - 1

    def locate(segment: np.ndarray, offset: np.ndarray) -> np.ndarray:
        return (offset + np.where(offset < 0, (segment + 1) * history, segments * history + starts[segment])).ravel()

    return (
        locate(owner[:, None], within[:, None] + np.arange(-history, 1)),
        locate(np.arange(len(counts))[:, None], counts[:, None] + np.arange(-history, 0)),
    )


def _padded(values: Any, length: int, fill: int = 0) -> np.ndarray:
    array = np.full(length, fill, np.int64)
    array[: len(values)] = values
    return array
