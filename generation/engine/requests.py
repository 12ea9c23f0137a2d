"""What goes into the engine, and what comes out."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from torch import Tensor

from analysis.traces import Trace
from generation.engine.recorder import Recorder
from generation.models import LoadedModel

Cause = Literal["prompt_too_long", "non_finite", "out_of_memory", "bad_request"]


@dataclass(frozen=True, eq=False)
class Steering:
    """`vector` is added, as it is, to block `layer`'s output at every position that chooses a response token."""

    layer: int
    vector: Tensor  # (width,)


@dataclass(frozen=True, eq=False)
class Request:
    key: Hashable  # comes back on the result
    prompt: str | Sequence[int]  # as rendered, or its token ids
    seed: str = ""
    max_tokens: int = 2048  # of the whole response, `generated` included
    temperature: float = 0.5  # 0 takes the likeliest token
    generated: Sequence[int] = ()  # the response so far, which is traced too
    steering: Steering | None = None
    recorder: Recorder | None = None  # in place of the engine's
    ignore_eos: bool = False
    replays: bool = False  # `generated` is the whole response
    text: str | None = None  # what a replay's ids were made from, which its offsets then refer to


@dataclass(frozen=True, eq=False)
class Response:
    key: Any
    text: str
    trace: Trace
    capped: bool  # stopped by `max_tokens` or the model's context, not by the model


@dataclass(frozen=True)
class Failure:
    key: Any
    cause: Cause
    message: str


Result = Response | Failure


def replay_request(
    model: LoadedModel,
    key: Hashable,
    prompt: str | Sequence[int],
    response: str | Sequence[int],
    steering: Steering | None = None,
    recorder: Recorder | None = None,
) -> Request:
    """A request that samples nothing and traces the given response, as text or as stored token ids."""
    text = response if isinstance(response, str) else None
    ids = model.encode_text(response, opening=False) if isinstance(response, str) else response
    return Request(
        key, prompt, max_tokens=len(ids), generated=ids, steering=steering, recorder=recorder, replays=True, text=text
    )
