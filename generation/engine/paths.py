"""The three ways to run a pass, and the choice of the quickest that gives right results here."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal
from weakref import WeakKeyDictionary

from generation.checkpoints import first_line
from generation.engine.plain import PlainRunner
from generation.engine.runner import Runner
from generation.models import LoadedModel
from generation.notices import slow_paths

log = logging.getLogger(__name__)

# fast: with kernels, CUDA graphs and packed weights. portable: batched, in torch's own operations.
# plain: stock transformers, one sequence at a time.
PathName = Literal["fast", "portable", "plain"]
CHECKED: tuple[PathName, ...] = ("fast", "portable")


@dataclass(frozen=True)
class Path:
    name: PathName
    warning: str = ""  # why a quicker one is not used


_chosen: WeakKeyDictionary[LoadedModel, Path] = WeakKeyDictionary()


def new_runner(model: LoadedModel, path: PathName) -> Runner | PlainRunner:
    return PlainRunner(model) if path == "plain" else Runner(model, fast=path == "fast")


def choose_path(model: LoadedModel, fault_of: Callable[[PathName], str]) -> Path:
    """The first path in which `fault_of` finds nothing wrong. Each loaded model is checked once."""
    if model not in _chosen:
        _chosen[model] = _first_right_path(model, fault_of)
    slow_paths.pop(model.id, None)
    if warning := _chosen[model].warning:
        slow_paths[model.id] = warning
        log.warning("%s", warning)
    return _chosen[model]


def _first_right_path(model: LoadedModel, fault_of: Callable[[PathName], str]) -> Path:
    faults = []
    chosen: PathName = "plain"
    for path in CHECKED:
        try:
            fault = fault_of(path)
        except Exception as error:  # A compiler, a driver or a library may fail in any way, and the next path may not.
            log.debug("The %s path raised", path, exc_info=True)
            fault = first_line(error)[:200].rstrip(".")
        if not fault:
            chosen = path
            break
        faults.append(f"The {path} path failed its check: {fault}.")
    if not faults:
        return Path(chosen)
    return Path(chosen, " ".join([f"{model.id} runs by the slower {chosen} path on {model.device_name}.", *faults]))
