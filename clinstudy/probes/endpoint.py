"""The hosted model that writes pairs. Only the server's environment can name one; there is no default."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from analysis.errors import InputError
from clinstudy.core.endpoints import from_environment
from generation.endpoints import Failure, Outcome, Request, Session
from generation.probes.writing import Messages, Texts

PREFIX = "CLINSTUDY_WRITER"
POLL_SECONDS = 0.25


@dataclass(frozen=True)
class HostedWriter:
    model: str

    def write(self, conversations: Sequence[Messages]) -> Texts:
        """A request that fails gives an empty text, so that it costs its own pair and no other."""
        outcomes: SimpleQueue[Outcome] = SimpleQueue()
        left, failures = len(conversations), []
        with Session(from_environment("that writes pairs", PREFIX), outcomes) as session:
            for index, messages in enumerate(conversations):
                session.add(Request(index, self.model, messages))
            while left:
                try:
                    index, outcome = outcomes.get(timeout=POLL_SECONDS)
                except Empty:
                    yield {}  # so that the caller can notice a cancellation
                    continue
                if isinstance(outcome, Exception):
                    raise outcome
                left -= 1
                if isinstance(outcome, Failure):
                    failures.append(outcome.cause)
                if 2 * len(failures) > len(conversations):
                    raise InputError(f"{failures[-1]} Check {PREFIX}_URL, _MODEL and _KEY.")
                yield {index: "" if isinstance(outcome, Failure) else outcome.text}


def configured() -> HostedWriter | None:
    url, model = (os.environ.get(f"{PREFIX}_{name}", "").strip() for name in ("URL", "MODEL"))
    return HostedWriter(model) if url and model else None


def require() -> HostedWriter:
    if writer := configured():
        return writer
    raise InputError(f"No endpoint is set up to write pairs. Set {PREFIX}_URL and {PREFIX}_MODEL.")
