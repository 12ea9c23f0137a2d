"""Canonical JSON (RFC 8785) and the hashes built on it."""

import hashlib
from collections.abc import Iterable
from typing import Any

import msgspec
import rfc8785

_encode = msgspec.json.Encoder(order="sorted").encode


def canonical(value: Any) -> bytes:
    """msgspec is many times faster than the rfc8785 library, and writes the same bytes for ordinary values."""
    try:
        return _encode(_ordinary(value))
    except UnicodeError:
        # The text holds half of a surrogate pair. rfc8785 raises the proper error for that.
        return rfc8785.dumps(value)


def _ordinary(value: Any) -> Any:
    """The value with whole floats as integers. Any part where msgspec would differ is written by the library."""
    kind = type(value)
    if kind is dict and all(type(key) is str and key.isascii() for key in value):  # other keys sort in another order
        return {key: item if type(item) is str else _ordinary(item) for key, item in value.items()}
    if kind is list:
        return [_ordinary(item) for item in value]
    if value is None or kind is str or kind is bool or (kind is int and abs(value) < 2**53):
        return value
    if kind is float and (value == 0 or 1e-4 <= abs(value) < 2**53):  # others are written with an exponent
        return int(value) if value.is_integer() else value
    return msgspec.Raw(rfc8785.dumps(value))


def sha256(data: bytes | str) -> str:
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()


def sha256_of_pieces(pieces: Iterable[bytes]) -> str:
    found = hashlib.sha256()
    for piece in pieces:
        found.update(piece)
    return found.hexdigest()


def digest(value: Any) -> str:
    return sha256(canonical(value))


def salted(salt: str, data: bytes | str) -> str:
    """Stands in for content that may be erased: without the salt, not even a short text can be guessed from it."""
    return sha256(salt.encode() + (data.encode() if isinstance(data, str) else data))
