"""What the experiments share: the fit, the centers, the engine, and a journal that lets each resume."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from analysis.errors import InputError
from generation.centers.artifact import Centers
from generation.centers.build import CACHE, write_centers
from generation.centers.corpus import Corpus, Note, read_corpus
from generation.centers.fit import Fit
from generation.centers.needs import require_room
from generation.engine import Engine, Failure, Recorder, Request, Response
from generation.files import value_hash
from generation.lab.catalog import LabSettings
from generation.models import LoadedModel, load_model
from generation.progress import Progress


class Sample(NamedTuple):
    texts: list[str]
    classes: np.ndarray


class Lab:
    def __init__(
        self,
        notes_path: Path,
        model: LoadedModel | str | Path,
        folder: Path,
        settings: LabSettings,
        key: str,
        progress: Progress,
        engine: Engine | None = None,
    ) -> None:
        self.notes_path, self.folder, self.settings = notes_path, folder, settings
        self.key, self.progress = key, progress
        self.cache = folder / CACHE
        self.swept_layer: int | None = None  # the causal sweep's choice, once there is one
        self._model, self._engine = model, engine

    @cached_property
    def corpus(self) -> Corpus:
        return self.read_corpus(self.notes_path, self.settings.fit.diagnoses)

    def read_corpus(self, path: str | Path, diagnoses: str | Path | None = None) -> Corpus:
        chosen = self.settings.fit
        corpus = read_corpus(path, diagnoses, per_label=chosen.per_label, seed=chosen.seed, progress=self.progress)
        if not self.settings.shuffle_labels:
            return corpus
        generator = self.generator("shuffle")

        def shuffled(notes: list[Note]) -> list[Note]:
            order = generator.permutation(len(notes))
            return [note._replace(label=notes[other].label) for note, other in zip(notes, order, strict=True)]

        return replace(corpus, selection=shuffled(corpus.selection), evaluation=shuffled(corpus.evaluation))

    @property
    def labels(self) -> tuple[str, ...]:
        return self.corpus.labels

    @cached_property
    def model(self) -> LoadedModel:
        return self._model if isinstance(self._model, LoadedModel) else load_model(self._model)

    @cached_property
    def fit(self) -> Fit:
        corpus = self.corpus  # a bad file is refused before the model loads
        fit = Fit(self.model, corpus, self.settings.fit, self.cache, self.progress)
        # One for each studied layer that has none, the peak and steering layers included, and a second at the peak.
        studied = min((self.settings.layers or fit.depth) + 2, fit.depth)
        without = int(fit.steering_layer not in fit.published) if fit.published else studied
        require_room(fit, trained=without + 1)
        return fit

    @cached_property
    def engine(self) -> Engine:
        return self._engine or Engine(self.model)

    @cached_property
    def layers(self) -> list[int]:
        """The layers that are studied, each with a dictionary."""
        fit = self.fit
        pool = list(fit.published or range(fit.depth))
        places = np.linspace(0, len(pool) - 1, min(self.settings.layers or len(pool), len(pool))).round()
        return sorted({fit.peak_layer, fit.steering_layer, *(pool[int(place)] for place in places)})

    def centers(self) -> Centers:
        """The centers in the lab's folder, which a study can use. They are written if they are not up to date."""
        folder, key = self.folder / "centers", value_hash(self.key, self.settings.layers, self.swept_layer)
        with suppress(InputError):
            if (centers := Centers.load(folder)).about["fit"] == key:
                return centers
        layer = self.fit.steering_layer if self.swept_layer is None else self.swept_layer
        return write_centers(self.fit, folder, key, layer, tuple(self.layers))

    def projector(self, centers: Centers) -> Recorder:
        """A recorder of projections alone, since no experiment reads the firings of generated tokens."""
        return Recorder(centers.directions, centers.labels, centers.peak_layer)

    def generator(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.settings.fit.seed, *purpose.encode()])

    def sample(self, notes: Sequence[Note], per_label: int) -> Sample:
        """The first notes of each label, which lie in a random order already, cut to fit a prompt."""
        seen: Counter[str] = Counter()
        chosen = []
        for note in notes:
            seen[note.label] += 1
            if seen[note.label] <= per_label:
                chosen.append(note)
        limit = self.settings.prompt_tokens or self.fit.settings.max_tokens or self.model.context_length
        limit = min(limit, 3 * self.model.context_length // 4)  # the rest is for the question and the answer
        texts = [self.model.decode(self.model.encode_text(note.text, opening=False)[:limit]) for note in chosen]
        return Sample(texts, self.corpus.classes(chosen))

    def others(self, classes: np.ndarray, purpose: str) -> np.ndarray:
        """For each note, a label other than its own."""
        return (classes + self.generator(purpose).integers(1, len(self.labels), len(classes))) % len(self.labels)

    def each(self, step: str, key: Any, count: int, compute: Callable[[int], Any]) -> list[Any]:
        """`compute` of every index, with what an interrupted run of the same `key` has finished left as it is."""
        return self._journalled(step, key, count, lambda missing: ((index, compute(index)) for index in missing))

    def generate(self, step: str, key: Any, requests: Sequence[Request], keep: Callable[[Response], Any]) -> list[Any]:
        """What `keep` takes from each response. The text itself is never stored: it may repeat the note."""

        def run(missing: list[int]) -> Iterator[tuple[int, Any]]:
            for result in self.engine.generate(replace(requests[index], key=index) for index in missing):
                if isinstance(result, Failure):
                    raise InputError(f"{step}, request {result.key + 1}: {result.message}")
                yield result.key, keep(result)
            self.engine.release()  # The next step may be a sweep or a dictionary's training.

        return self._journalled(step, key, len(requests), run)

    def _journalled(
        self, step: str, key: Any, count: int, run: Callable[[list[int]], Iterable[tuple[int, Any]]]
    ) -> list[Any]:
        path = self.cache / f"fit-{self.fit.key}" / f"{value_hash(self.key, step, key)[:24]}.jsonl"
        path.parent.mkdir(exist_ok=True)
        with path.open("a+b") as journal:
            journal.seek(0)
            lines = [line for line in journal if line.endswith(b"\n")]  # a kill may have cut the last one short
            journal.truncate(sum(map(len, lines)))
            done = dict(map(json.loads, lines))
            self.progress(step, len(done), count)
            if missing := [index for index in range(count) if index not in done]:
                for index, value in run(missing):
                    journal.write(json.dumps([index, value]).encode() + b"\n")
                    journal.flush()
                    done[index] = value
                    self.progress(step, len(done), count)
        return [done[index] for index in range(count)]
