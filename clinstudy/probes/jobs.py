"""A model worker's part: writing pairs, fitting a probe, and answering in the monitor."""

from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from analysis.errors import InputError
from analysis.scores import PROBE_PREFIX
from clinstudy.models import Job
from clinstudy.models.probes import Probe, Turn
from clinstudy.probes import chats, drafts, endpoint
from clinstudy.probes.readings import CENTER_PREFIX, Reading
from clinstudy.probes.trackers import trackers_for
from clinstudy.queue.runner import Cancelled, Progress
from clinstudy.responses import probe_lookup
from clinstudy.responses.stations import Station, centers_named, station_for
from generation import progress as reporting
from generation.engine import Failure, Request, Response, Steering
from generation.probes import writing
from generation.probes.build import build_probe
from generation.probes.pairs import PROMPT, RESPONSE
from generation.probes.reading import trace_message

LOADING = "Loading the model"


def _steps(station: Station, requests: Sequence[Request], first: bool = False) -> Generator[list[Response], None, None]:
    """The responses that each step finishes. The engine is shared, so only these requests' results are taken."""
    waiting = {request.key for request in requests}
    try:
        for request in requests:
            station.engine.add(request, first=first)
        while waiting:
            if waiting.isdisjoint(station.ready):
                station.step()
            finished = []
            for key in waiting & station.ready.keys():
                waiting.remove(key)
                if isinstance(result := station.ready.pop(key), Failure):
                    raise InputError(result.message)
                finished.append(result)
            yield finished
    finally:
        for key in waiting:
            station.cancel(key)


def _write_locally(model_id: str, conversations: Sequence[writing.Messages]) -> writing.Texts:
    station = station_for(model_id)
    batch = object()
    requests = [
        Request((batch, index), station.model.render(messages), str(index), writing.MOST_TOKENS, temperature=0.7)
        for index, messages in enumerate(conversations)
    ]
    with closing(_steps(station, requests)) as steps:
        for finished in steps:
            yield {response.key[1]: response.text for response in finished}


def written(probe: Probe, writer: str, count: int, progress: reporting.Progress) -> dict[str, Any]:
    """A described probe's `pairs` and `origin`."""
    remote = endpoint.require() if writer == drafts.ENDPOINT else None
    write = remote.write if remote else partial(_write_locally, probe.model)
    pairs = writing.write_pairs(probe.description, probe.kind, write, count, progress)
    return {"pairs": pairs, "origin": f"Model-written, by {remote.model if remote else probe.model}"[:400]}


def validated(probe: Probe, progress: reporting.Progress) -> dict[str, Any]:
    progress(LOADING, 0, 1)
    station = station_for(probe.model)
    progress = station.exclusively(progress)
    progress(LOADING, 1, 1)
    return drafts.fit_fields(build_probe(station.model, drafts.pairs_of(probe), probe.kind, progress))


def _draft(job: Job) -> Probe:
    if probe := Probe.objects.filter(pk=job.params["probe"], revision=job.params["revision"]).first():
        return probe
    raise InputError("The probe was changed or deleted meanwhile.")


def write_pairs(job: Job, progress: Progress) -> dict[str, Any]:
    probe = _draft(job)
    fields = written(probe, job.params["writer"], job.params["count"], progress)
    drafts.unchanged(probe).update(revision=probe.revision + 1, **fields)
    return {"pairs": len(fields["pairs"])}


def fit(job: Job, progress: Progress) -> dict[str, Any]:
    probe = _draft(job)
    drafts.unchanged(probe).update(**validated(probe, progress))
    return {}


def _steering(station: Station, turn: Turn) -> Steering:
    if turn.steer.startswith(CENTER_PREFIX):
        return centers_named(turn.chat.centers).steering(turn.steer.removeprefix(CENTER_PREFIX), turn.dose)
    probe = probe_lookup.find_live(station.model, turn.steer.removeprefix(PROBE_PREFIX))
    return probe_lookup.fitted(probe).steering(turn.dose)


def answer(job: Job, progress: Progress) -> dict[str, Any]:
    row = Turn.objects.filter(job=job)
    turn = row.select_related("chat").first()
    if turn is None:
        raise Cancelled
    chat = turn.chat
    progress(LOADING, 0, 1)
    station = station_for(chat.model)
    progress("Writing", 0, 1)
    recorder, reading = trackers_for(station.model, chat.centers, PROMPT)
    if recorder.reads_states:
        row.update(reading=reading(turn.message, trace_message(station.model, recorder, turn.message)))
    recorder, reading = trackers_for(station.model, chat.centers, RESPONSE)
    prompt = station.model.render(chats.conversation(turn))
    seed = f"turn {turn.pk}"
    requests = [
        Request(object(), prompt, seed, chat.max_tokens, chat.temperature, steering=steering, recorder=recorder)
        for steering in [None, *([_steering(station, turn)] if turn.steer else [])]
    ]
    answers: dict[object, Reading] = {request.key: {"text": ""} for request in requests}
    with closing(_steps(station, requests, first=True)) as steps:
        for finished in steps:
            answers |= {r.key: reading(r.text, r.trace) | {"capped": r.capped} for r in finished}
            if finished or progress.due():
                progress("Writing", 0, 1)
                unfinished = filter(None, (station.engine.so_far(request.key) for request in requests))
                answers |= {r.key: reading(r.text, r.trace) for r in unfinished}
                row.update(answers=list(answers.values()))
    return {}
