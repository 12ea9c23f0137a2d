import pytest
import torch
from scipy import stats

from generation.engine import Engine, Request
from generation.engine.sampler import DRAWS_PER_TOKEN, gumbel_noise, sample, seed_number
from tests.generation.plain_loop import forward
from tests.tiny_models import tiny_model

DRAWS = 8000
LOGITS = 2 * torch.randn(600, generator=torch.Generator().manual_seed(0))


def draw(logits, temperature, seeds, indexes):
    rows = len(seeds)
    numbers = torch.tensor([seed_number(seed) for seed in seeds])
    given = torch.full((rows,), -1)
    return sample(logits.expand(rows, -1), torch.full((rows,), temperature), numbers, torch.tensor(indexes), given)[0]


def fit(tokens, logits):
    """The chi-square test's p, with rare tokens pooled."""
    expected = logits.double().softmax(-1) * len(tokens)
    observed, rare = torch.bincount(tokens, minlength=len(logits)).double(), expected < 5
    return stats.chisquare(*(torch.cat([n[~rare], n[rare].sum()[None]]) for n in (observed, expected))).pvalue


@pytest.mark.parametrize("temperature", [0.5, 1.0, 2.0])
@pytest.mark.parametrize("varied", ["seed", "index"])
def test_draws_follow_the_whole_distribution(temperature, varied):
    seeds, indexes = (
        ([str(n) for n in range(DRAWS)], [7] * DRAWS) if varied == "seed" else (["s"] * DRAWS, range(DRAWS))
    )
    tokens = draw(LOGITS, temperature, seeds, indexes)
    assert fit(tokens, LOGITS / temperature) > 0.01
    assert fit(tokens, LOGITS / (1.25 * temperature)) < 1e-3  # The test has power.


def test_successive_draws_are_independent():
    halves = (draw(torch.zeros(512), 1.0, ["s"] * DRAWS, range(DRAWS)) // 128).view(-1, 2)
    assert stats.chisquare(torch.bincount(halves[:, 0] * 4 + halves[:, 1])).pvalue > 0.01


def test_the_engines_first_tokens_follow_the_models_distribution():
    model = tiny_model()
    requests = (Request(n, [5, 6], str(n), max_tokens=1, ignore_eos=True) for n in range(2000))
    tokens = torch.tensor([int(result.trace.token_ids[0]) for result in Engine(model).generate(requests)])
    assert fit(tokens, forward(model, [5, 6], [])[0][0] / 0.5) > 0.01


def test_randomness_does_not_depend_on_the_prompt():
    requests = [Request(n, [5] * n, "shared", max_tokens=12, temperature=1e6) for n in (1, 30)]
    first, second = Engine(tiny_model()).generate(requests)
    assert first.trace.token_ids.tolist() == second.trace.token_ids.tolist()
    assert len(set(first.trace.token_ids)) > 8


@pytest.mark.parametrize("temperature", [0.0, 1e-30])
def test_no_temperature_takes_the_likeliest_token(temperature):
    assert set(draw(LOGITS, temperature, list("abcdef"), range(6)).tolist()) == {int(LOGITS.argmax())}


def test_the_random_bits_are_splitmix64s():
    """Stored seeds must give the same responses in every later release."""
    state, expected = (seed_number("s") + 3 * DRAWS_PER_TOKEN * 0x9E3779B97F4A7C15) % 2**64, []
    for _ in range(4):
        state = bits = (state + 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        expected.append(stats.gumbel_r.ppf((((bits ^ bits >> 31) >> 12) + 0.5) / 2**52))
    assert gumbel_noise(torch.tensor([seed_number("s")]), torch.tensor([3]), 4)[0].tolist() == pytest.approx(expected)
