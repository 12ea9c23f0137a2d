"""Compare a short batch through the engine with stock transformers, on the model's own device."""

from collections.abc import Callable, Iterable
from itertools import cycle, islice

import torch
from torch import Tensor

from generation.engine.plain import stock_pass
from generation.engine.recorder import Recorder
from generation.engine.requests import Failure, Request, Response, Result, Steering
from generation.models import LoadedModel

TEXT = "A woman of 64 has had pain in her left knee for two years. It is worse on stairs, and rest eases it. "
RESPONSE_TOKENS = 5
DIRECTIONS = 32
LONG_PROMPT = 70  # more than a page of the cache
FLOAT32_TOLERANCE = 1e-3
# 16-bit results differ by rounding, which grows with the root of the depth. This is the allowance for one layer, in
# steps between neighbouring numbers. docs/engine.md has the measurements behind it.
ROUNDING_STEPS = 4

Generate = Callable[[list[Request]], Iterable[Result]]


def disagreement(model: LoadedModel, generate: Generate) -> str:
    """How the engine's results differ from stock transformers'. Empty if they agree to rounding."""
    for name, share in shares_of_tolerance(model, generate).items():
        if not share <= 1:
            return f"its {name} differ from those of transformers by {share:.3g} times the tolerance"
    return ""


def shares_of_tolerance(model: LoadedModel, generate: Generate) -> dict[str, float]:
    """The largest difference in each kind of result, where 1 is the most that rounding can explain."""
    random = torch.Generator().manual_seed(0)
    directions = torch.randn(len(model.blocks), DIRECTIONS, model.width, generator=random)
    directions = torch.nn.functional.normalize(directions, dim=-1)
    recorder = Recorder(directions, [str(number) for number in range(DIRECTIONS)])
    requests = _requests(model, recorder, Steering(len(model.blocks) // 2, directions[0, 0]))
    shares = []
    for result in list(generate(requests)):
        if isinstance(result, Failure):
            raise RuntimeError(result.message)
        shares.append(_compare(model, requests[result.key], result, directions))
    return dict(zip(("states", "log-probabilities", "choices"), torch.stack(shares).amax(0).tolist(), strict=True))


def _requests(model: LoadedModel, recorder: Recorder, steering: Steering) -> list[Request]:
    """Uneven lengths, a shared opening, steering, greedy and random choices, and on a GPU a full sliding window."""
    window = getattr(model.config, "sliding_window", None) or 0
    longest = LONG_PROMPT + (window if model.device.type == "cuda" else 0)
    ids = list(islice(cycle(model.encode_text(TEXT)), max(1, min(longest, model.context_length - RESPONSE_TOKENS))))
    return [
        Request(
            key,
            prompt,
            max_tokens=RESPONSE_TOKENS,
            temperature=temperature,
            steering=steered,
            recorder=recorder,
            ignore_eos=True,
        )
        for key, (prompt, temperature, steered) in enumerate(
            [(ids, 0.0, None), (ids[:20], 1.0, steering), (ids[:3], 0.0, None)]
        )
    ]


def _compare(model: LoadedModel, request: Request, response: Response, directions: Tensor) -> Tensor:
    trace, prompt = response.trace, list(map(int, request.prompt))
    tokens = trace.token_ids.tolist()
    logits, states = stock_pass(model, prompt + tokens[:-1], len(tokens), request.steering, len(prompt) - 1)
    tolerances = _tolerances(model)

    expected = states.float().cpu() @ directions.mT  # (layers, tokens, directions)
    errors = torch.from_numpy(trace.projections).transpose(0, 1) - expected
    state_share = (errors.norm(dim=(1, 2)) / expected.norm(dim=(1, 2)) / tolerances).max()

    # A logit's error is in proportion to the logits' spread.
    logprobs = logits.float().cpu().log_softmax(-1)
    allowed = tolerances[-1] * logprobs.std(-1).mean().clamp(min=1)
    of_tokens = logprobs[range(len(tokens)), tokens]
    logprob_error = (torch.from_numpy(trace.logprobs) - of_tokens).abs().mean()
    behind_likeliest = (logprobs.amax(-1) - of_tokens).mean() if request.temperature == 0 else torch.zeros(())
    return torch.stack([state_share, logprob_error / allowed, behind_likeliest / allowed])


def _tolerances(model: LoadedModel) -> Tensor:
    """For each layer, relative to the size of its states."""
    depth = len(model.blocks)
    if model.dtype.itemsize >= 4:
        return torch.full((depth,), FLOAT32_TOLERANCE)
    return ROUNDING_STEPS * torch.finfo(model.dtype).eps * torch.arange(1, depth + 1).sqrt()
