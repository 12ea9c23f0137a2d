"""A model's states over a list of texts, read once and kept on disk.

Each note's average is kept at every layer. Token states are far larger, so a pass keeps them only at the layers that
are asked for and fit the disk budget. The model reads the texts again when another layer is needed. If not even one
layer fits, token states go straight from the model to whatever uses them.
"""

import copy
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from analysis.errors import InputError
from generation.dictionaries import Dictionary
from generation.files import replacing, value_hash
from generation.models import LoadedModel
from generation.progress import Progress, silent
from generation.states import pool_states

CHUNK_TOKENS = 4096  # the most work that an interruption loses
SINK_NORM = 10


def content_mask(states: Tensor) -> Tensor:
    """False for attention sinks: the first token, and any with over ten times the median norm."""
    norms = states.norm(dim=-1)  # (..., tokens)
    keep = norms <= SINK_NORM * norms[..., 1:].median(dim=-1, keepdim=True).values
    keep[..., 0] = False
    return keep


class Activations:
    def __init__(
        self,
        model: LoadedModel,
        texts: Sequence[str],
        cache: Path,
        *,
        max_tokens: int,
        budget: float = 0,
        name: str = "notes",
        progress: Progress = silent,
    ) -> None:
        self.model, self.name, self._progress = model, name, progress
        self.ids: list[np.ndarray] = []
        self.shortened = 0
        limit = min(max_tokens, model.context_length)
        identity = hashlib.sha256(f"{model.fingerprint} {model.dtype}".encode())
        for text in texts:
            ids = model.encode_text(text)
            if len(ids) < 2:  # the first token is left out, so it must not be the only one
                ids = model.encode_text("\n") + ids
            self.shortened += len(ids) > limit
            self.ids.append(np.array(ids[:limit], np.int32))
            identity.update(np.append(self.ids[-1], -1).tobytes())
        self.key = identity.hexdigest()[:24]
        self.tokens = sum(map(len, self.ids))
        self.layer_bytes = self.tokens * model.width * model.dtype.itemsize  # of one layer's token states
        self.layers_in_budget = int(min(budget / max(self.layer_bytes, 1), len(model.blocks)))
        self._folder = cache / f"states-{self.key}"
        order = sorted(range(len(texts)), key=lambda index: -len(self.ids[index]))
        chunk_of = np.cumsum([len(self.ids[index]) for index in order]) // CHUNK_TOKENS
        self._chunks = np.split(np.array(order), np.flatnonzero(np.diff(chunk_of)) + 1)
        self._notes = list(range(len(texts)))  # those that a `subset` shows

    def subset(self, notes: Sequence[int]) -> "Activations":
        """A view of some of the notes, in the order given, on the same files."""
        view = copy.copy(self)
        view._notes, view.key = [self._notes[note] for note in notes], value_hash(self.key, list(notes))[:24]
        return view

    def read(self, layers: Iterable[int] = (), also: Iterable[int] = ()) -> None:
        """Makes sure of the averages, and of token states at `layers` if they fit. A pass fills up with `also`."""
        layers = list(layers)[: self.layers_in_budget]
        parts: list[int | str] = ["mean", *layers]
        missing = [
            number
            for number in range(len(self._chunks))
            if not all(self._file(number, part).exists() for part in parts)
        ]
        if not missing:
            return
        kept = list(dict.fromkeys([*layers, *also]))[: self.layers_in_budget]
        self._make_room(kept)
        done = len(self.ids) - sum(len(self._chunks[number]) for number in missing)
        for number in missing:
            self._progress(f"Reading {self.name}", done, len(self.ids))
            self._store_chunk(number, kept)
            done += len(self._chunks[number])
        self._progress(f"Reading {self.name}", done, len(self.ids))

    def means(self, layer: int) -> np.ndarray:
        """Each note's average state, (notes, model width)."""
        self.read()
        means = np.empty((len(self.ids), self.model.width), np.float32)
        for number, chunk in enumerate(self._chunks):
            with safe_open(self._file(number, "mean"), "np") as file:
                means[chunk] = file.get_tensor(str(layer))
        return means[self._notes]

    def states(self, layer: int) -> Iterator[tuple[int, Tensor]]:
        """Each note's index and its token states without the sinks, in no useful order."""
        if self.layers_in_budget:
            self.read([layer])
        places = {str(note): place for place, note in enumerate(self._notes)}
        for number, chunk in enumerate(self._chunks):
            if self.layers_in_budget:
                by_note = load_file(self._file(number, layer))
            elif any(str(note) in places for note in chunk):
                by_note = self._read_chunk(number, [layer])[layer]
                self._progress(f"Reading {self.name} at layer {layer}", number + 1, len(self._chunks))
            else:
                continue
            yield from ((places[note], by_note[note]) for note in sorted(by_note) if note in places)

    def sample(self, layer: int, max_bytes: float, seed: int) -> Tensor:
        """Token states of all notes, thinned evenly if they would take more than `max_bytes`."""
        share = max_bytes / self.layer_bytes
        generator = torch.Generator().manual_seed(seed)
        return torch.cat([s[torch.rand(len(s), generator=generator) < share] for _, s in self.states(layer)])

    def codes(self, layer: int, dictionary: Dictionary, pooling: str) -> np.ndarray:
        """Each note's sparse code, (notes, features)."""
        if pooling == "states":
            parts = torch.from_numpy(self.means(layer)).split(512)
            return np.concatenate([dictionary.encode(part).cpu().numpy() for part in parts])
        codes = np.empty((len(self._notes), dictionary.width), np.float32)
        for index, states in self.states(layer):
            total = torch.stack([dictionary.encode(part).sum(0) for part in states.split(512)]).sum(0)
            codes[index] = total.cpu().numpy() / len(states)
        return codes

    def _file(self, chunk: int, part: int | str) -> Path:
        return self._folder / str(part) / f"{chunk}.safetensors"

    def _make_room(self, kept: Sequence[int]) -> None:
        others = [layer for layer in range(len(self.model.blocks)) if layer not in kept]
        stored = [layer for layer in others if self._file(0, layer).exists()]
        for layer in stored[: max(len(stored) + len(kept) - self.layers_in_budget, 0)]:
            for number in range(len(self._chunks)):
                self._file(number, layer).unlink(missing_ok=True)

    def _store_chunk(self, number: int, kept: Sequence[int]) -> None:
        for layer, by_note in self._read_chunk(number, kept).items():
            self._write(number, layer, by_note)

    def _read_chunk(self, number: int, kept: Sequence[int]) -> dict[int, dict[str, Tensor]]:
        """Token states at the `kept` layers, by layer and note. A chunk's first reading also stores its averages."""
        chunk = self._chunks[number]
        first_pass = not self._file(number, "mean").exists()
        layers = list(range(len(self.model.blocks)) if first_pass else kept)
        means = torch.empty(len(layers), len(chunk), self.model.width)
        tokens: dict[int, dict[str, Tensor]] = {layer: {} for layer in kept}

        def average(place: int, layer: int, states: Tensor) -> Tensor:
            content = content_mask(states)
            if layer in tokens:
                tokens[layer][str(chunk[place])] = states[content].to("cpu", self.model.dtype)
            return content.float() @ states / content.sum()

        for place, by_layer in pool_states(self.model, [self.ids[note].tolist() for note in chunk], average, layers):
            means[:, place] = torch.stack(by_layer)
        if not means.isfinite().all():
            raise InputError(f"{self.model.id} gives states that are not finite, in {self.model.dtype}.")
        if first_pass:
            self._write(number, "mean", {str(layer): means[layer].clone() for layer in layers})
        return tokens

    def _write(self, number: int, part: int | str, tensors: dict[str, Tensor]) -> None:
        with replacing(self._file(number, part)) as partial:
            save_file(tensors, partial)
