"""A request while the engine works on it."""

import math
from dataclasses import dataclass, field

import torch

from analysis.errors import InputError
from generation.engine.recorder import Reading, Recorder
from generation.engine.requests import Failure, Request
from generation.engine.sampler import seed_number
from generation.models import LoadedModel
from generation.states import check_layers


@dataclass(eq=False, slots=True)
class Sequence:
    request: Request
    recorder: Recorder
    ids: list[int]  # the prompt, then the response as far as it is known
    prompt_tokens: int
    limit: int  # of response tokens
    seed: int
    urgent: bool = False

    # The trace so far, which outlives the sequence's place in the cache.
    logprobs: list[float] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    ended: bool = False  # by the model

    # Its place in the cache.
    slot: int = -1
    block_table: list[int] = field(default_factory=list)  # its pages, in order
    cached_tokens: int = 0

    @property
    def response(self) -> list[int]:
        return self.ids[self.prompt_tokens :]

    @property
    def next_choice(self) -> int:
        """The position that chooses the first response token not yet traced."""
        return self.prompt_tokens - 1 + len(self.logprobs)

    @property
    def input_tokens(self) -> int:
        """How many of its tokens the model must read. The last of a full response chooses nothing, so is left out."""
        return min(len(self.ids), self.prompt_tokens - 1 + self.limit)


def new_sequence(model: LoadedModel, request: Request, recorder: Recorder, vocabulary: int) -> Sequence | Failure:
    prompt = model.encode(request.prompt) if isinstance(request.prompt, str) else list(map(int, request.prompt))
    ids = prompt + list(map(int, request.generated))
    try:
        _check(model, request, prompt)
        recorder.check(model)
        if not 0 <= min(ids) <= max(ids) < vocabulary:
            raise InputError(f"{model.id} has token ids 0 to {vocabulary - 1}, not {min(ids)} to {max(ids)}.")
    except InputError as error:
        return Failure(request.key, "bad_request", str(error))
    room = model.context_length - len(prompt)
    if room < max(1, len(request.generated)):
        response = f"a response of {len(request.generated):,}" if len(request.generated) else "a response"
        return Failure(
            request.key,
            "prompt_too_long",
            f"The prompt has {len(prompt):,} tokens, which leaves no room for {response} "
            f"in the {model.context_length:,} that {model.id} reads.",
        )
    return Sequence(request, recorder, ids, len(prompt), min(request.max_tokens, room), seed_number(request.seed))


def _check(model: LoadedModel, request: Request, prompt: list[int]) -> None:
    if not prompt:
        raise InputError("The prompt is empty.")
    if not 0 <= request.temperature < math.inf:
        raise InputError(f"The temperature must be zero or more, not {request.temperature}.")
    if request.max_tokens < len(request.generated):
        raise InputError(f"max_tokens must be at least {len(request.generated)}, not {request.max_tokens}.")
    if steering := request.steering:
        check_layers(model, [steering.layer])
        if (shape := tuple(torch.as_tensor(steering.vector).shape)) != (model.width,):
            raise InputError(f"The steering vector has shape {shape}; {model.id} has width {model.width}.")
