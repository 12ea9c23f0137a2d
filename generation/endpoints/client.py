"""Many requests to one endpoint at once, each tried again until it is answered.

The body of an error is never passed on, because some services quote the key in it.
"""

import json
import random
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.utils import parsedate_to_datetime
from queue import SimpleQueue
from typing import Any, NamedTuple, Self
from urllib.parse import parse_qsl, urlsplit

from analysis.errors import InputError
from generation.endpoints.replies import FILTERED, Reply, read_completion

MOST_REPLY_BYTES = 4 << 20
MOST_FAULTS = 6  # of one request: errors of the server, and replies that never come
MOST_WAITS = 50  # of one request, for being told to slow down
FIRST_PAUSE, LONGEST_PAUSE, LONGEST_RETRY_AFTER = 0.5, 30, 3600  # seconds
_CODE = re.compile(r"[a-z]+(?:_[a-z]+){1,5}")


@dataclass(frozen=True)
class Endpoint:
    name: str
    url: str = field(repr=False)  # the part before /chat/completions
    key: str = field(default="", repr=False)
    at_once: int = 16
    timeout: float = 600

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2]


class Request(NamedTuple):
    number: int  # the caller's own, which comes back with the outcome
    model: str
    messages: list[dict[str, str]]
    settings: dict[str, Any] = {}


class Failure(NamedTuple):
    """Of one request. A fault that every request would meet is an InputError instead."""

    cause: str


Outcome = tuple[int, Reply | Failure | Exception]


class _TryAgain(Exception):
    def __init__(self, cause: str, *, busy: bool = False, after: float | None = None) -> None:
        self.cause, self.busy, self.after = cause, busy, after


class Session:
    """`add` requests, and read `outcomes`: a number with its Reply or Failure, or with an error that stops all."""

    def __init__(self, endpoint: Endpoint, outcomes: "SimpleQueue[Outcome]") -> None:
        import openai

        address = urlsplit(endpoint.url)
        self.endpoint, self.outcomes = endpoint, outcomes
        self._client = openai.OpenAI(
            base_url=address._replace(query="").geturl(),
            default_query=dict(parse_qsl(address.query)),
            api_key=endpoint.key or "none",  # Given no key, the library would send the one in OPENAI_API_KEY.
            timeout=endpoint.timeout,
            max_retries=0,  # Its own retries ignore a long Retry-After, and do not hold the other requests back.
            http_client=openai.DefaultHttpxClient(follow_redirects=False),  # Cases go only where the admin was told.
        )
        self._waiting: SimpleQueue[Request | None] = SimpleQueue()
        self._closed = threading.Event()
        self._not_before = 0.0
        self._wants_completion_tokens: set[str] = set()  # models that refuse `max_tokens` by that name
        for _ in range(endpoint.at_once):
            threading.Thread(target=self._work, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._client.close()

    def add(self, request: Request) -> None:
        self._waiting.put(request)

    def stop(self) -> None:
        """Sends nothing more. A request that is on its way may still give its reply."""
        self._closed.set()
        for _ in range(self.endpoint.at_once):
            self._waiting.put(None)

    def _work(self) -> None:
        while (request := self._waiting.get()) is not None:
            try:
                outcome: Reply | Failure | Exception = self._answer(request)
            except Exception as error:
                outcome = error
            self.outcomes.put((request.number, outcome))

    def _answer(self, request: Request) -> Reply | Failure | Exception:
        faults = waits = 0
        while not self._pause_until(self._not_before):
            try:
                return self._ask(request)
            except _TryAgain as again:
                waits, faults = (waits + 1, faults) if again.busy else (waits, faults + 1)
                if faults == MOST_FAULTS or waits == MOST_WAITS:
                    return Failure(f"The endpoint {again.cause}, in {faults + waits} tries.")
                backoff = min(FIRST_PAUSE * 2 ** (faults + waits - 1), LONGEST_PAUSE) * random.uniform(0.75, 1)
                if again.after is None:
                    self._pause_until(time.monotonic() + backoff)
                else:  # It speaks for the whole endpoint, so every request waits.
                    self._not_before = max(self._not_before, time.monotonic() + again.after)
        return Stopped()

    def _pause_until(self, moment: float) -> bool:
        """True if the session was stopped meanwhile."""
        while not self._closed.is_set() and (seconds := max(moment, self._not_before) - time.monotonic()) > 0:
            self._closed.wait(seconds)
        return self._closed.is_set()

    def _ask(self, request: Request) -> Reply | Failure:
        import openai

        settings = dict(request.settings)
        if request.model in self._wants_completion_tokens and "max_tokens" in settings:
            settings["max_completion_tokens"] = settings.pop("max_tokens")
        completions: Any = self._client.chat.completions.with_streaming_response
        body = bytearray()
        try:
            with completions.create(model=request.model, messages=request.messages, extra_body=settings) as reply:
                for chunk in reply.iter_bytes():
                    body += chunk
                    if len(body) > MOST_REPLY_BYTES:
                        return Failure(f"The endpoint sent a reply of over {MOST_REPLY_BYTES >> 20} MB.")
        except openai.APIStatusError as error:
            return self._refusal(request, settings, error)
        except Exception as error:  # A connection that breaks in mid-reply raises the HTTP library's own errors.
            raise _TryAgain(f"could not be reached ({type(error).__name__})") from None
        try:
            return replace(read_completion(json.loads(self._without_key(body))), settings=settings)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise _TryAgain("did not send a chat completion") from None

    def _without_key(self, body: bytearray) -> bytearray:
        """A short key, such as a local server's "none", is no secret, and may well be a word of the answer."""
        return body.replace(self.endpoint.key.encode(), b"[key]") if len(self.endpoint.key) >= 16 else body

    def _refusal(self, request: Request, settings: dict[str, Any], error: Any) -> Reply | Failure:
        status, said, name = error.status_code, str(error.body), self.endpoint.name
        if status in (408, 409, 429) or status >= 500:
            if "insufficient_quota" in said:
                raise InputError(f"The account behind the endpoint {name} has no credit left.")
            after = _retry_after(error.response.headers.get("retry-after", ""))
            raise _TryAgain(f"answered with status {status}", busy=status == 429, after=after)
        if FILTERED in said:
            return Reply("", finish_reason=FILTERED, settings=settings)
        if status not in (400, 413, 422):
            raise InputError(
                f"The endpoint {name} answered with status {status}. Check its address and key, and that it has the"
                f" model {request.model!r}."
            )
        if "max_tokens" in settings and "max_completion_tokens" in said and "support" in said:
            self._wants_completion_tokens.add(request.model)
            return self._ask(request)
        # A case that is too long is refused with a word about max_tokens, but the others may fit.
        if "context" not in said and (refused := [setting for setting in settings if setting in said]):
            raise InputError(f"The model {request.model!r} refuses that {refused[0]}. Change it, or leave it empty.")
        code = error.code if isinstance(error.code, str) and _CODE.fullmatch(error.code) else ""
        return Failure(f"The endpoint refused this case with status {status}{code and f' ({code})'}.")


class Stopped(Exception):
    """The session was stopped before this request was answered."""


def _retry_after(header: str) -> float | None:
    """The header gives seconds, or a date."""
    for read in (float, lambda date: parsedate_to_datetime(date).timestamp() - time.time()):
        with suppress(ValueError):
            seconds = read(header)
            return min(seconds, LONGEST_RETRY_AFTER) if seconds > 0 else None
    return None
