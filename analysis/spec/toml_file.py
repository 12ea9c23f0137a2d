"""The spec as a TOML file."""

import tomllib

import tomli_w

from analysis.errors import InputError
from analysis.spec.design import Spec, parse_spec

MAX_BYTES = 2**20


def read_spec(content: bytes, name: str) -> Spec:
    if len(content) > MAX_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_BYTES >> 20} MB for a spec.")
    try:
        values = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text. Save it with the encoding UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{name} is not valid TOML: {error}.") from error
    return parse_spec(values, name)


def write_spec(spec: Spec) -> str:
    return tomli_w.dumps(spec.model_dump(exclude_none=True))
