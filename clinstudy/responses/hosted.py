"""Responses from hosted models: what would be sent where, and the job that asks for them. It needs no torch."""

import json
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from analysis.scores import text_scores
from analysis.spec import Condition, Spec
from clinstudy.core.endpoints import endpoint_named
from clinstudy.core.states import editing
from clinstudy.models import Case, Job, Response, Study
from clinstudy.queue.runner import Progress
from clinstudy.responses.prompts import Messages, messages_for
from generation.endpoints import Failure, Outcome, Reply, Request, Session, Stopped
from generation.endpoints.replies import CUT_OFF

State = Response.State
STEP = "Requesting responses"
CHARACTERS_A_TOKEN = 4  # in English, roughly
POLL_SECONDS, LAST_WAIT_SECONDS = 0.25, 30


@dataclass(frozen=True)
class Destination:
    """Where case texts would go, for the admin to agree to."""

    condition: str
    endpoint: str
    host: str
    model: str
    requests: int
    input_tokens: int  # an estimate
    most_output_tokens: int | None  # None if the condition sets no cap

    def __str__(self) -> str:
        cap = "with no cap on the replies"
        if self.most_output_tokens:
            cap = f"and at most {self.most_output_tokens:,} back"
        return (
            f"{self.condition}: {self.requests:,} cases go to {self.host} ({self.endpoint}), for the model"
            f" {self.model}. That is about {self.input_tokens:,} tokens, {cap}."
        )


def unanswered(study: Study) -> QuerySet[Response]:
    """A reply is stored like an imported response, so that a local model can replay it in the same way."""
    names = [condition.name for condition in study.spec.conditions if condition.hosted]
    return Response.objects.filter(case__study=study, case__dropped="", condition__in=names, imported=False)


def destinations(study: Study) -> list[Destination]:
    """For every response that a hosted condition still lacks, failed ones included."""
    found = []
    for condition in study.spec.conditions:
        if not (hosted := condition.hosted):
            continue
        answered = Response.objects.filter(case__study=study, condition=condition.name, imported=True)
        cases = study.cases.filter(dropped="").exclude(pk__in=answered.values("case")).only("messages", "sources")
        lengths = [_characters(messages_for(case, study.spec.role_of(condition))) for case in cases.iterator()]
        if lengths:
            where = endpoint_named(hosted.endpoint)
            tokens = int(float(f"{sum(lengths) / CHARACTERS_A_TOKEN:.2g}"))
            most = hosted.max_tokens and hosted.max_tokens * len(lengths)
            found.append(Destination(condition.name, where.name, where.host, hosted.model, len(lengths), tokens, most))
    return found


def _characters(messages: Messages) -> int:
    return sum(len(message["content"]) for message in messages)


def request_responses(job: Job, progress: Progress) -> None:
    """A response stays waiting until its reply is stored, so after a kill the job simply runs again."""
    assert job.study is not None
    with ExitStack() as stack:
        requests = _Requests(job.study, stack)
        try:
            while requests.top_up():
                progress(STEP, 0, 1)  # `generation.status` counts the rows
                requests.store_arrivals()
                if requests.error:
                    raise requests.error
        except Exception:
            requests.finish_those_under_way()
            raise


class _Requests:
    def __init__(self, study: Study, stack: ExitStack) -> None:
        self.study, self.stack = study, stack
        self.sessions: dict[str, Session] = {}
        self.outcomes: SimpleQueue[Outcome] = SimpleQueue()
        self.asked: dict[int, tuple[str, Messages]] = {}  # by the response's id: the endpoint, and what was sent
        self.error: Exception | None = None

    def top_up(self) -> bool:
        """Keeps a second round queued behind each endpoint's requests. False once nothing is left to wait for."""
        busy = Counter(endpoint for endpoint, _ in self.asked.values())
        for endpoint, conditions in _by_endpoint(self.study.spec).items():
            session = self._session(endpoint, conditions)
            if session and (room := 2 * session.endpoint.at_once - busy[endpoint]) >= session.endpoint.at_once / 2:
                waiting = self._waiting(conditions).exclude(pk__in=list(self.asked))
                for row in waiting.select_related("case").defer("case__rubric").order_by("pk")[:room]:
                    self._send(session, row.pk, row.case, conditions[row.condition])
        return bool(self.asked)

    def _waiting(self, conditions: Iterable[str]) -> QuerySet[Response]:
        return unanswered(self.study).filter(state=State.WAITING, condition__in=list(conditions))

    def _session(self, endpoint: str, conditions: Iterable[str]) -> Session | None:
        if endpoint not in self.sessions and self._waiting(conditions).exists():
            self.sessions[endpoint] = self.stack.enter_context(Session(endpoint_named(endpoint), self.outcomes))
        return self.sessions.get(endpoint)

    def _send(self, session: Session, response: int, case: Case, condition: Condition) -> None:
        assert condition.hosted is not None
        messages = messages_for(case, self.study.spec.role_of(condition))
        self.asked[response] = session.endpoint.name, messages
        session.add(Request(response, condition.hosted.model, messages, condition.hosted.sampling))

    def store_arrivals(self) -> None:
        """In one transaction. Opening it also reads the spec again, so that `top_up` follows a change."""
        arrived: list[Outcome] = []
        with suppress(Empty):
            arrived.append(self.outcomes.get(timeout=POLL_SECONDS))
            while True:
                arrived.append(self.outcomes.get_nowait())
        if not arrived:
            return
        sent = {response: self.asked.pop(response) for response, _ in arrived}
        with editing(self.study):
            for response, outcome in arrived:
                # A row that a change to the design has deleted, or that an import has filled, is not found.
                row = Response.objects.filter(pk=response, imported=False, state=State.WAITING)
                if isinstance(outcome, Reply):
                    row.update(**_answered(outcome, *sent[response]))
                elif isinstance(outcome, Failure):
                    row.update(state=State.FAILED, error=outcome.cause)
                elif not isinstance(outcome, Stopped):
                    self.error = self.error or outcome

    def finish_those_under_way(self) -> None:
        """They are paid for, so their replies are kept even though the job has been stopped."""
        for session in self.sessions.values():
            session.stop()
        give_up = time.monotonic() + LAST_WAIT_SECONDS
        while self.asked and time.monotonic() < give_up:
            self.store_arrivals()


def _by_endpoint(spec: Spec) -> dict[str, dict[str, Condition]]:
    found: dict[str, dict[str, Condition]] = {}
    for condition in spec.conditions:
        if condition.hosted:
            found.setdefault(condition.hosted.endpoint, {})[condition.name] = condition
    return found


def _answered(reply: Reply, endpoint: str, messages: Messages) -> dict[str, Any]:
    return {
        "state": State.DONE,
        "error": "",
        "imported": True,
        "prompt": json.dumps(messages, ensure_ascii=False),
        "text": reply.text,
        "reasoning": reply.reasoning,
        "capped": reply.finish_reason == CUT_OFF,
        "scores": text_scores(reply.text),
        "origin": reply.origin(timezone.now().isoformat(timespec="seconds")) | {"endpoint": endpoint},
    }
