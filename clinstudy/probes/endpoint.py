"""An OpenAI-compatible service that writes pairs. Only the server's environment can name one; there is no default."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

from analysis.errors import InputError
from generation.probes.writing import Messages, Texts

AT_ONCE, TIMEOUT_SECONDS, MOST_REPLY_BYTES = 4, 120, 1 << 20


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    key: str = field(repr=False)

    def write(self, conversations: Sequence[Messages]) -> Texts:
        import httpx

        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        pool = ThreadPoolExecutor(AT_ONCE)
        with httpx.Client(headers=headers, timeout=TIMEOUT_SECONDS) as client:
            try:
                asked = {pool.submit(self._ask, client, each): index for index, each in enumerate(conversations)}
                while asked:
                    done, _ = wait(asked, timeout=0.25, return_when=FIRST_COMPLETED)
                    yield {asked.pop(reply): reply.result() for reply in done}
            finally:
                pool.shutdown(wait=False, cancel_futures=True)

    def _ask(self, client: Any, messages: Messages) -> str:
        """A refusal's body is never shown, because some services quote the key in it."""
        import httpx

        address, body = f"{self.url.rstrip('/')}/chat/completions", b""
        try:
            with client.stream("POST", address, json={"model": self.model, "messages": messages}) as reply:
                if reply.status_code != 200:
                    raise _fault(f"answered with status {reply.status_code}")
                for chunk in reply.iter_bytes():
                    body += chunk
                    if len(body) > MOST_REPLY_BYTES:
                        raise _fault(f"sent a reply of over {MOST_REPLY_BYTES >> 20} MB")
            return (json.loads(body)["choices"][0]["message"]["content"] or "").strip()
        except InputError:
            raise
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise _fault(f"could not be reached ({type(error).__name__})") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise _fault("did not send a chat completion") from None


def _fault(what: str) -> InputError:
    return InputError(f"The endpoint that writes pairs {what}. Check CLINSTUDY_WRITER_URL, _MODEL and _KEY.")


def configured() -> Endpoint | None:
    url, model, key = (os.environ.get(f"CLINSTUDY_WRITER_{name}", "").strip() for name in ("URL", "MODEL", "KEY"))
    return Endpoint(url, model, key) if url and model else None


def require() -> Endpoint:
    if endpoint := configured():
        return endpoint
    raise InputError("No endpoint is set up to write pairs. Set CLINSTUDY_WRITER_URL and CLINSTUDY_WRITER_MODEL.")
