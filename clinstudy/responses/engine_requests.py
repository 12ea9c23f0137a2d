"""From a response's row to the engine's requests, and from the engine's results back to the row's fields."""

import json
from dataclasses import replace
from typing import Any

from analysis.canonical import sha256
from analysis.errors import InputError
from analysis.scores import DOMINANCE, IMPORTED, text_scores, trace_scores
from analysis.selection import select_best
from analysis.spec import Spec
from analysis.tables import valid_text
from analysis.traces import Trace
from clinstudy.core import files
from clinstudy.models import Response
from clinstudy.responses.prompts import messages_for, with_role
from clinstudy.responses.stations import Station, centers_named
from clinstudy.studies.sources import with_sources
from generation import engine


def case_seed(study_seed: str, case_key: str) -> str:
    """Shared by a case's conditions, so that their responses differ by the condition and not by luck."""
    return sha256(f"{study_seed}:{case_key}")[:16]


class Attempt:
    """One response on its way through the engine. A best-of-k condition makes k requests."""

    def __init__(self, response: Response, spec: Spec, station: Station) -> None:
        self.response, self.spec, self.station = response, spec, station
        self.condition = next(condition for condition in spec.conditions if condition.name == response.condition)
        centers = spec.centers_of(self.condition)
        self.recorder, self.hashes = station.recorder(centers, tuple(spec.probe_signs))
        steer = self.condition.steer
        self.steering = centers_named(centers).steering(steer.label or spec.target, steer.dose) if steer else None
        self.results: dict[object, engine.Response | engine.Failure] = {}
        try:
            self.requests = {request.key: request for request in self._requests()}
        except files.StorageError:
            raise
        except InputError as error:  # A conversation that the model's template refuses fails alone.
            key = object()
            self.requests = {key: engine.Request(key, "")}
            station.ready[key] = engine.Failure(key, "bad_request", str(error))
        else:
            for request in self.requests.values():
                station.engine.add(request)

    @property
    def replays(self) -> bool:
        return self.response.imported or bool(self.response.trace_key)

    def _requests(self) -> list[engine.Request]:
        row, model, settings = self.response, self.station.model, self.spec.model
        if row.imported:
            # What was sent to an endpoint already holds the case's sources.
            sources = [] if "endpoint" in row.origin else row.case.sources
            prompt = model.render(with_role(with_sources(json.loads(row.prompt), sources), ""))
            return [engine.replay_request(model, object(), prompt, row.text, None, self.recorder)]
        if row.trace_key:
            tokens = Trace.from_bytes(files.get(row.trace_key, row.trace_sha256)).token_ids.tolist()
            return [engine.replay_request(model, object(), row.prompt, tokens, self.steering, self.recorder)]
        prompt = model.render(messages_for(row.case, self.spec.role_of(self.condition)))
        seed = case_seed(settings.seed, row.case.key)
        return [
            engine.Request(
                object(),
                prompt,
                seed=f"{seed}/{candidate}" if candidate else seed,
                max_tokens=min(settings.max_tokens, settings.ceiling),
                temperature=settings.temperature,
                steering=self.steering,
                recorder=self.recorder,
            )
            for candidate in range(self.condition.best_of)
        ]

    def advance(self) -> bool:
        """Takes its results from the station, and says whether all are in. A capped one goes on at twice the cap."""
        for key in [key for key in self.requests if key in self.station.ready]:
            result, request = self.station.ready.pop(key), self.requests[key]
            ceiling = self.spec.model.ceiling
            if isinstance(result, engine.Response) and result.capped and request.max_tokens < ceiling:
                so_far = result.trace.token_ids.tolist()
                self.requests[key] = replace(request, generated=so_far, max_tokens=min(2 * request.max_tokens, ceiling))
                self.station.engine.add(self.requests[key])
            else:
                self.results[key] = result
        return len(self.results) == len(self.requests)

    def cancel(self) -> None:
        for key in self.requests:
            self.station.cancel(key)

    def outcome(self) -> dict[str, Any]:
        """The row's new fields. The trace is in storage before any row names it."""
        candidates = []
        for key, request in self.requests.items():
            result = self.results[key]
            if isinstance(result, engine.Failure):
                return {"state": Response.State.FAILED, "error": result.message}
            candidates.append((request, result, trace_scores(result.trace, self.spec.target, self.spec.probe_signs)))
        choice = select_best([scores.get(DOMINANCE) for *_, scores in candidates], self.condition.abstain_below)
        request, result, scores = candidates[0 if choice.abstained else choice.best or 0]
        written: dict[str, Any] = {"text": self.response.text}
        if not self.replays:
            written = {
                "text": valid_text(result.text),
                "prompt": request.prompt,
                "seed": request.seed,
                "capped": result.capped,
            }
        imported = {name: score for name, score in self.response.scores.items() if name == IMPORTED}
        trace = files.put("traces", result.trace.to_bytes())
        return written | {
            "state": Response.State.DONE,
            "error": "",
            "model": self.spec.model_of(self.condition),
            "scores": scores | text_scores(written["text"]) | imported,
            "hashes": self.hashes,
            "trace_key": trace.key,
            "trace_sha256": trace.sha256,
        }
