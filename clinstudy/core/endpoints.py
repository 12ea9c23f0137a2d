"""The endpoints that the operator has set up. Only the environment names one, so no key is ever stored."""

import os
import re
from urllib.parse import urlsplit

from analysis.errors import InputError
from clinstudy.core import environment
from generation.endpoints import Endpoint

_ADDRESS_VARIABLE = re.compile(r"CLINSTUDY_ENDPOINT_([A-Z0-9_]{1,40})_URL")
MOST_AT_ONCE = 512


def endpoint_names() -> list[str]:
    found = (_ADDRESS_VARIABLE.fullmatch(variable) for variable, value in os.environ.items() if value.strip())
    return sorted(match[1].lower() for match in found if match)


def endpoint_named(name: str) -> Endpoint:
    if name not in endpoint_names():
        known = ", ".join(endpoint_names()) or "none"
        raise InputError(
            f"No endpoint named {name!r} is set up here (there are: {known}). Whoever runs this installation can set"
            f" CLINSTUDY_ENDPOINT_{name.upper()}_URL and _KEY."
        )
    return from_environment(name, f"CLINSTUDY_ENDPOINT_{name.upper()}")


def from_environment(name: str, prefix: str) -> Endpoint:
    url = environment.parsed(f"{prefix}_URL", _address, "an http or https address, without a user or password")
    at_once = environment.whole(f"{prefix}_AT_ONCE", Endpoint.at_once)
    timeout = environment.whole(f"{prefix}_TIMEOUT", int(Endpoint.timeout))
    if not 1 <= at_once <= MOST_AT_ONCE or timeout < 1:
        raise InputError(f"{prefix}_AT_ONCE must be from 1 to {MOST_AT_ONCE}, and {prefix}_TIMEOUT at least 1.")
    return Endpoint(name, url, os.environ.get(f"{prefix}_KEY", "").strip(), at_once, timeout)


def _address(text: str) -> str:
    parts = urlsplit(text.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
        raise ValueError
    return parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions")).geturl()
