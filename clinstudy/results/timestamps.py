"""Asking an RFC 3161 authority to stamp a receipt. Only the fingerprint leaves the server."""

import socket
from http.client import HTTPException
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from django.conf import settings
from django.db import transaction

from analysis.bundle.records import CLOSING, SEAL
from analysis.canonical import sha256
from analysis.errors import InputError
from clinstudy.core import audit
from clinstudy.core.states import lock
from clinstudy.models import Study
from clinstudy.results.closing_record import closing_bytes, receipt
from clinstudy.results.seal_record import manifest_bytes

ACTION = "timestamped"
MAX_PER_RECEIPT, MAX_BYTES, TIMEOUT_SECONDS = 5, 200_000, 15


def add_timestamp(study: Study, kind: str, url: str, actor: str, root_certificate: bytes = b"") -> dict[str, Any]:
    """A reply is kept only if its signature can be checked, so a bundle never carries one that fails."""
    from rfc3161_client import HashAlgorithm, TimestampRequestBuilder

    from analysis.bundle.timestamps import check_timestamp

    fingerprint = receipt(study, kind)["fingerprint"]
    _next_number(study, kind)
    if len(root_certificate) > MAX_BYTES:
        raise InputError(f"A certificate file has at most {MAX_BYTES // 1000} kB.")
    content = {SEAL: manifest_bytes, CLOSING: closing_bytes}[kind](study)
    query = TimestampRequestBuilder().data(content).hash_algorithm(HashAlgorithm.SHA256).build()
    reply = _post(url.strip(), query.as_bytes())
    stamp = check_timestamp(reply, fingerprint, root_certificate, query.nonce)
    with transaction.atomic():
        lock(study)
        stem = f"timestamps/{kind}-{_next_number(study, kind)}"
        stored = {f"{stem}.tsr": reply, f"{stem}.pem": stamp.root_pem}
        for name, data in stored.items():
            study.records.create(name=name, content=data)
        details = {"receipt": kind, "authority": stamp.authority, "stamped_at": stamp.time.isoformat("T", "seconds")}
        audit.record(study, actor, ACTION, **details, files={name: sha256(data) for name, data in stored.items()})
    return details


def timestamps(study: Study) -> list[dict[str, Any]]:
    """Each with its `receipt`, `authority`, `stamped_at` and `files`."""
    return list(study.events.filter(action=ACTION).order_by("number").values_list("details", flat=True))


def _next_number(study: Study, kind: str) -> int:
    number = 1 + sum(each["receipt"] == kind for each in timestamps(study))
    if number > MAX_PER_RECEIPT:
        raise InputError(f"This receipt already has {MAX_PER_RECEIPT} timestamps, which is the limit.")
    return number


class _NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *_: Any) -> None:
        return None


def _require_public(host: str) -> None:
    """On a shared server, a study's admin is not its operator, and may not send requests into its own network."""
    if settings.HTTPS and host not in settings.INTERNAL_AUTHORITIES:
        addresses = {found[4][0] for found in socket.getaddrinfo(host, None)}
        if not all(ip_address(address).is_global for address in addresses):
            raise InputError("That address is internal. The operator can allow it in CLINSTUDY_INTERNAL_AUTHORITIES.")


def _post(url: str, query: bytes) -> bytes:
    """No part of a failed reply is shown, so the form cannot be used to read from the server's own network."""
    try:
        if urlsplit(url).scheme not in ("http", "https"):
            raise ValueError(url)
        _require_public(urlsplit(url).hostname or "")
        request = Request(url, query, {"Content-Type": "application/timestamp-query"})
        with build_opener(_NoRedirects).open(request, timeout=TIMEOUT_SECONDS) as response:
            return response.read(MAX_BYTES)
    except ValueError as error:
        raise InputError("Give the authority's full address, starting with https:// or http://.") from error
    except (OSError, HTTPException) as error:
        raise InputError("No timestamp came from that address. Check it, and that this server may reach it.") from error
