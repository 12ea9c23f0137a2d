"""What the engine must equal: transformers' own forward pass, one request at a time, with nothing of the engine's."""

import numpy as np
import torch

from generation.engine import Probe, Recorder, Request, Steering
from generation.engine.sampler import sample, seed_number

LABELS = ("blood", "injury", "skin")


class Instruments:
    """Seeded directions, two dictionaries and two probes for a model."""

    def __init__(self, model, seed=0):
        random = torch.Generator().manual_seed(seed)
        depth, width = len(model.blocks), model.width
        self.directions = torch.randn(depth, len(LABELS), width, generator=random)
        self.dictionaries = {layer: torch.randn(width, 24, generator=random) for layer in (1, depth - 1)}
        self.probes = [Probe(f"probe {n}", n, torch.randn(width, generator=random), bias=n - 0.5) for n in (0, 2)]
        encoders = {layer: lambda h, w=w: (h @ w.to(h.device)).relu() for layer, w in self.dictionaries.items()}
        self.recorder = Recorder(self.directions, LABELS, 2, encoders, self.probes)


def mixed_requests(model, count=7, seed=0, longest=70):
    """Uneven lengths, shared openings, several temperatures, and steering at the first, a middle and the last block."""
    random = np.random.default_rng(seed)
    opening = random.integers(4, 400, 40).tolist()
    requests = []
    for key in range(count):
        prompt = opening[: random.choice([0, 20, 40])] + random.integers(4, 400, random.integers(1, longest)).tolist()
        vector = torch.tensor(random.normal(size=model.width), dtype=torch.float32)
        steering = Steering((0, 2, len(model.blocks) - 1)[key // 2 % 3], vector) if key % 2 else None
        length, temperature = int(random.integers(1, 40)), (0.5, 1.0, 0.0)[key % 3]
        requests.append(Request(key, prompt, f"seed {key}", length, temperature, steering=steering))
    return requests


@torch.no_grad()
def forward(model, prompt, response, steering=None):
    """Logits and (layers, tokens, width) block outputs from the prompt's last token on, in one uncached pass."""
    states, start = [], len(prompt) - 1

    def hook(block, inputs, output):
        if steering and len(states) == steering.layer:
            output[0, start:] += steering.vector.to(output)
        states.append(output[0, start:].float().cpu())

    handles = [block.register_forward_hook(hook) for block in model.blocks]
    try:
        logits = model.module(torch.tensor([[*prompt, *response]], device=model.device), use_cache=False).logits
    finally:
        for handle in handles:
            handle.remove()
    return logits[0, start:].float().cpu(), torch.stack(states)


def plain_tokens(model, request):
    response = list(request.generated)
    while len(response) < request.max_tokens:
        logits, _ = forward(model, request.prompt, response, request.steering)
        facts = (request.temperature, seed_number(request.seed), len(response), -1)
        token = sample(logits[-1:], *(torch.tensor([fact]) for fact in facts))[0].item()
        if token in model.eos_ids and not request.ignore_eos:
            break
        response.append(token)
    return response


def dense(firings, width):
    codes = np.zeros((len(firings.starts) - 1, width), np.float32)
    codes[np.repeat(np.arange(len(codes)), np.diff(firings.starts)), firings.features] = firings.values
    return codes


def assert_trace_is_true(model, instruments, request, trace, tolerance=2e-5):
    """Each number is within `tolerance` of the plain pass's, relative to the largest at its layer."""
    prompt = model.encode(request.prompt) if isinstance(request.prompt, str) else request.prompt
    tokens = trace.token_ids.tolist()
    logits, states = forward(model, prompt, tokens, request.steering)
    logits, states = logits[:-1], states[:, :-1]

    def assert_close(actual, expected):
        assert actual.dtype == np.float32 and actual.shape == expected.shape
        scale = float(expected.abs().max()) if len(tokens) else 0
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * max(1, scale))

    assert_close(trace.logprobs / 10, logits.log_softmax(-1)[range(len(tokens)), tokens] / 10)
    assert (trace.labels, trace.peak_layer) == (LABELS, 2)
    for layer, directions in enumerate(instruments.directions):
        assert_close(trace.projections[:, layer], states[layer] @ directions.T / directions.norm(dim=1))
    assert trace.firings.keys() == instruments.dictionaries.keys()
    for layer, weights in instruments.dictionaries.items():
        assert_close(dense(trace.firings[layer], weights.shape[1]), (states[layer] @ weights).relu())
        assert trace.firings[layer].values.all()
    assert list(trace.probes) == [probe.name for probe in instruments.probes]
    for probe in instruments.probes:
        assert_close(trace.probes[probe.name], states[probe.layer] @ probe.weight + probe.bias)
