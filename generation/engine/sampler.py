"""Draw tokens with randomness that depends only on a seed and the token's index in the response.

The Gumbel-max trick is applied twice: to choose a group of consecutive ids by its total probability, then an id in it.
That is exact, and needs hundreds of random numbers for a token in place of one for each id. Unlike a search of the
cumulative distribution, it rarely changes its choice when rounding moves the probabilities a little.
"""

import hashlib

import torch
from torch import Tensor
from torch.nn.functional import pad

GROUP = 256
DRAWS_PER_TOKEN = 1 << 16  # Enough for a vocabulary of 16 million.

# SplitMix64 (Steele, Lea and Flood), with its constants as signed integers.
GAMMA = 0x9E3779B97F4A7C15 - (1 << 64)
MIXERS = ((30, 0xBF58476D1CE4E5B9 - (1 << 64)), (27, 0x94D049BB133111EB - (1 << 64)), (31, 1))


def seed_number(seed: str) -> int:
    return int.from_bytes(hashlib.sha256(seed.encode(errors="surrogatepass")).digest()[:8], signed=True)


def gumbel_noise(seeds: Tensor, indexes: Tensor, count: int) -> Tensor:
    """(rows, count) standard Gumbel values, from the same random bits on every device."""
    draws = indexes[:, None] * DRAWS_PER_TOKEN + torch.arange(1, count + 1, device=seeds.device)
    bits = draws * GAMMA + seeds[:, None]
    for shift, factor in MIXERS:
        bits = (bits ^ _shifted(bits, shift)) * factor
    uniform = (_shifted(bits, 12).double() + 0.5) / (1 << 52)
    return uniform.log_().neg_().log_().neg_().float()


def _shifted(bits: Tensor, shift: int) -> Tensor:
    return (bits >> shift) & ((1 << 64 - shift) - 1)


def sample(
    logits: Tensor, temperatures: Tensor, seeds: Tensor, indexes: Tensor, given: Tensor
) -> tuple[Tensor, Tensor]:
    """Each row's token, which is `given` unless that is -1, and its log-probability at temperature 1."""
    rows, vocabulary = logits.shape
    logprobs = logits.log_softmax(-1, dtype=torch.float32)
    if vocabulary % GROUP:
        logprobs = pad(logprobs, (0, -vocabulary % GROUP), value=-torch.inf)
    groups = logprobs.view(rows, -1, GROUP)
    random = (temperatures > 0)[:, None]
    sharpness = 1 / torch.where(random, temperatures[:, None], 1).clamp(min=1e-6).float()
    noise = gumbel_noise(seeds, indexes, GROUP + groups.shape[1]) * random

    peaks = groups.amax(-1)
    peak = peaks.amax(-1, keepdim=True)
    # The clamp keeps exp off its slow path for results that underflow. What it adds is far too small ever to be drawn.
    masses = (logprobs - peak).mul_(sharpness).clamp_(min=-80).exp_().view_as(groups).sum(-1)
    group = (torch.where(random, masses.log_(), peaks) + noise[:, GROUP:]).argmax(-1)
    members = groups.gather(1, group[:, None, None].expand(-1, 1, GROUP))[:, 0]
    member = ((members - peak) * sharpness + noise[:, :GROUP]).argmax(-1)

    drawn = (group * GROUP + member).clamp_(max=vocabulary - 1)  # A row of NaN may point into the padding.
    tokens = torch.where(given >= 0, given, drawn)
    return tokens, logprobs.gather(1, tokens[:, None])[:, 0]
