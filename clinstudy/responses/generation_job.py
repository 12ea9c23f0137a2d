"""A worker's share of a study's generation: lease responses as the batch has room, and store each exactly once."""

import logging
from typing import Any

from django.db import InterfaceError, OperationalError, transaction
from django.db.models import F, QuerySet

from analysis.errors import InputError
from clinstudy.core import files
from clinstudy.core.states import DRAFT, editing, lock
from clinstudy.models import Job, Response, Study
from clinstudy.queue import leases
from clinstudy.queue.runner import Cancelled, Progress
from clinstudy.responses import stations
from clinstudy.responses.engine_requests import Attempt
from clinstudy.responses.generation import UNFINISHED, State, claimable, local_responses

log = logging.getLogger(__name__)
# A response that has been through this many crashes is tried alone, so that its neighbours are not blamed for it.
SUSPECT = 2
STEP = "Generating responses"


def run(job: Job, progress: Progress) -> dict[str, Any] | None:
    assert job.study is not None
    study = job.study
    while condition := claimable(study).order_by("id").values_list("condition", flat=True).first():
        study.refresh_from_db()
        progress(STEP, 0, 1)
        model_id = study.spec.model_of(next(c for c in study.spec.conditions if c.name == condition))
        share = Share(study, stations.station_for(model_id), model_id)
        try:
            share.work(progress)
        except (Cancelled, InputError, OperationalError, InterfaceError):
            share.give_back(attempts=F("attempts") - 1)
            raise
        except Exception as error:
            log.exception("The batch failed")
            crashed = share.give_back(error=f"{type(error).__name__}: {error}"[:1000])
            stations.forget()
            if not crashed:
                raise
    rows = local_responses(study)
    if rows.filter(state__in=UNFINISHED).exists():
        return None
    return {"failed": rows.filter(state=State.FAILED).count()}


class Share:
    """The responses of one model that this worker has in its batch."""

    def __init__(self, study: Study, station: stations.Station, model_id: str) -> None:
        self.study, self.station, self.model_id = study, station, model_id
        self.attempts: list[Attempt] = []

    def work(self, progress: Progress) -> None:
        self._fill()
        while self.attempts:
            self.station.step()
            finished = [attempt for attempt in self.attempts if attempt.advance()] if self.station.ready else []
            for attempt in finished:
                self._store(attempt)
                self.attempts.remove(attempt)
            if progress.due():
                progress(STEP, 0, 1)  # `generation.status` counts the rows, for all the workers together
                self.station.resume()
            if finished:
                self._fill()

    def give_back(self, **changes: Any) -> int:
        for attempt in self.attempts:
            attempt.cancel()
        return self._held().update(state=State.WAITING, worker="", **changes)

    def _held(self) -> QuerySet[Response]:
        return Response.objects.filter(state=State.RUNNING, worker=leases.me())

    def _fill(self) -> None:
        while not self.attempts or self.station.engine.has_room:
            if self.attempts and self.attempts[0].response.attempts > SUSPECT:
                return
            response = self._claim()
            if response is None:
                return
            self.attempts.append(Attempt(response, self.study.spec, self.station))

    def _claim(self) -> Response | None:
        with transaction.atomic():
            lock(self.study, DRAFT)  # It also brings the spec up to date, so the response is made to the current one.
            spec = self.study.spec
            conditions = [c.name for c in spec.conditions if spec.model_of(c) == self.model_id]
            free = claimable(self.study).filter(condition__in=conditions)
            while response := (
                (free.filter(attempts__lt=SUSPECT) if self.attempts else free)
                .select_related("case")
                .order_by("id")
                .first()
            ):
                if response.attempts < leases.MAX_ATTEMPTS:
                    response.state = State.RUNNING
                    response.worker = leases.me()
                    response.lease_until = leases.until()
                    response.attempts += 1
                    response.save(update_fields=["state", "worker", "lease_until", "attempts"])
                    return response
                cause = response.error or "The worker died, perhaps for lack of memory."
                response.state, response.error = State.FAILED, f"Set aside after {response.attempts} attempts. {cause}"
                response.save(update_fields=["state", "error"])
        return None

    def _store(self, attempt: Attempt) -> None:
        outcome = attempt.outcome()
        with editing(self.study):
            # If the lease has passed on, the other worker's copy is the one that counts.
            stored = self._held().filter(pk=attempt.response.pk).update(worker="", **outcome)
        # No two rows share a trace file, so the unused one can be deleted: the old trace if ours was stored, else ours.
        unused = attempt.response.trace_key if stored else outcome.get("trace_key")
        if unused and "trace_key" in outcome:
            files.delete(unused)
