"""What a model worker keeps loaded between jobs: one model with its engine, and the centers that it reads with."""

import gc
from collections.abc import Hashable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from django.conf import settings

from clinstudy.jobs.centers import unpacked
from generation.centers import Centers
from generation.engine import Engine, Failure, Probe, Recorder, Response
from generation.models import load_model

_loaded: dict[str, "Station"] = {}


class Station:
    """One engine for all the jobs of this worker. Whoever steps it leaves the others' results in `ready`."""

    def __init__(self, model_id: str) -> None:
        self.model = load_model(model_id)
        self.ready: dict[Hashable, Response | Failure] = {}
        self._recorders: dict[tuple[str, tuple[str, ...]], tuple[Recorder, dict[str, Any]]] = {}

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
        if (centers, probes) not in self._recorders:
            hashes: dict[str, Any] = {"model": self.model.fingerprint}
            readers: list[Probe] = []
            if probes:
                from clinstudy.probes.registry import for_model

                readers, hashes["probes"] = for_model(self.model, probes)
            if centers:
                recorder = centers_named(centers).recorder(self.model, readers)
                hashes |= centers_named(centers).hashes
            else:
                recorder = Recorder(probes=readers)
            self._recorders[centers, probes] = recorder, hashes
        return self._recorders[centers, probes]


def station_for(model_id: str) -> Station:
    if model_id not in _loaded:
        forget()  # Two models may not fit.
        _loaded[model_id] = Station(model_id)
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
