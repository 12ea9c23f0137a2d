"""What a model worker keeps loaded between jobs: one model with its engine, and the centers that it reads with."""

import gc
from collections.abc import Hashable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from django.conf import settings

from clinstudy.core.center_sets import unpacked
from clinstudy.responses.probe_lookup import for_model
from generation import notices
from generation.centers import Centers
from generation.engine import Engine, Failure, Probe, Recorder, Response
from generation.models import load_model
from generation.progress import Progress

_loaded: dict[str, "Station"] = {}


class Station:
    """The owner of this worker's memory: a model, one set of dictionaries, and one engine for all jobs.

    Whoever steps the engine leaves the others' results in `ready`.
    """

    def __init__(self, model_id: str) -> None:
        self.model = load_model(model_id)
        self.ready: dict[Hashable, Response | Failure] = {}
        self._centers, self._of_centers = "", Recorder()
        self._by_probes: dict[tuple[str, ...], tuple[Recorder, dict[str, Any]]] = {}

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.model, batch_size=settings.BATCH_SIZE)

    def step(self) -> None:
        self.ready.update((result.key, result) for result in self.engine.step())

    def cancel(self, key: Hashable) -> None:
        self.engine.cancel(key)
        self.ready.pop(key, None)

    def recorder(self, centers: str, probes: tuple[str, ...] = ()) -> tuple[Recorder, dict[str, Any]]:
        """With the hashes of all that it reads with, for the seal. Centers and probes never change under a name."""
        if centers != self._centers:
            self._drop_dictionaries()
            self._of_centers = centers_named(centers).recorder(self.model) if centers else Recorder()
            self._centers = centers
        if probes not in self._by_probes:
            hashes: dict[str, Any] = {"model": self.model.fingerprint}
            readers: list[Probe] = []
            if probes:
                readers, hashes["probes"] = for_model(self.model, probes)
            if centers:
                hashes |= centers_named(centers).hashes
            self._by_probes[probes] = self._of_centers.with_probes(readers), hashes
        return self._by_probes[probes]

    def _drop_dictionaries(self) -> None:
        self._centers, self._of_centers, self._by_probes = "", Recorder(), {}

    def resume(self) -> None:
        """Call it after a pause in a job, since a chat may have loaded another model meanwhile."""
        if list(_loaded.values()) != [self]:
            forget()
            _loaded[self.model.id] = self

    def exclusively(self, progress: Progress) -> Progress:
        """Frees all but the weights, for a job such as a fit. The `progress` it returns does so again after chats."""

        def free() -> None:
            self.resume()
            self._drop_dictionaries()
            if "engine" in vars(self):
                self.engine.release()

        def report(step: str, done: int, total: int) -> None:
            progress(step, done, total)
            free()

        free()
        return report


def station_for(model_id: str) -> Station:
    if model_id not in _loaded:
        # Unload the previous model first, since two may not fit in memory.
        forget()
        _loaded[model_id] = Station(model_id)
    elif model_id in notices.slow_paths:
        notices.LOGGER.warning("%s", notices.slow_paths[model_id])
    return _loaded[model_id]


def forget() -> None:
    _loaded.clear()
    _load_centers.cache_clear()
    gc.collect()


def centers_named(name: str) -> Centers:
    return _load_centers(unpacked(name))


@lru_cache(maxsize=2)
def _load_centers(folder: Path) -> Centers:
    return Centers.load(folder)
