"""Canonical JSON (RFC 8785) and the hashes built on it."""

import hashlib
from typing import Any

import rfc8785


def canonical(value: Any) -> bytes:
    return rfc8785.dumps(value)


def sha256(data: bytes | str) -> str:
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()


def digest(value: Any) -> str:
    return sha256(canonical(value))


def salted(salt: str, data: bytes | str) -> str:
    """Stands in for content that may be erased: without the salt, not even a short text can be guessed from it."""
    return sha256(salt.encode() + (data.encode() if isinstance(data, str) else data))
