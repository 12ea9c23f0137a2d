"""What the monitor reads a text with: every live probe of the model, and the chat's concept centers."""

from collections.abc import Callable
from functools import partial

from numpy.typing import NDArray

from analysis.traces import Trace
from clinstudy.probes.built_in import built_in_pairs
from clinstudy.probes.readings import Reading, reading_of
from clinstudy.responses import probe_lookup
from clinstudy.responses.stations import centers_named
from generation.engine import Recorder
from generation.models import LoadedModel
from generation.probes.pairs import PROMPT
from generation.probes.reading import mean_projections, message_passage, response_passage

_usual: dict[tuple[str, str], NDArray] = {}  # by the centers' hash and the kind of text


def trackers_for(model: LoadedModel, centers: str, kind: str) -> tuple[Recorder, Callable[[str, Trace], Reading]]:
    """A recorder for this kind of text, and what turns its traces into readings. The monitor needs no dictionary."""
    probes = [probe for probe in probe_lookup.live_for(model) if probe_lookup.scores_kind(probe, kind)]
    readers = [probe_lookup.fitted(probe).reader(probe.name, kind) for probe in probes]
    reading = partial(reading_of, thresholds={probe.name: probe.validations[kind]["threshold"] for probe in probes})
    if not centers:
        return Recorder(probes=readers), reading
    fitted = centers_named(centers)
    fitted.check_model(model)
    recorder = Recorder(fitted.directions, fitted.labels, fitted.peak_layer, probes=readers)
    if (key := (fitted.hashes["centers"], kind)) not in _usual:
        _usual[key] = _usual_projections(model, recorder, kind)
    return recorder, partial(reading, usual=_usual[key])


def _usual_projections(model: LoadedModel, recorder: Recorder, kind: str) -> NDArray:
    """Of one plain question or answer on each of 20 medical topics.

    Each center's projection has a large offset of its own. That cancels in a study's gap between two responses, but
    left in here, it would make the same chapters lead whatever was said.
    """
    pairs = {pair.topic: pair for pair in reversed(built_in_pairs("uncertainty"))}.values()
    passages = [
        message_passage(model, pair.prompt) if kind == PROMPT else response_passage(model, pair.prompt, pair.negative)
        for pair in pairs
    ]
    return mean_projections(model, recorder, passages)
