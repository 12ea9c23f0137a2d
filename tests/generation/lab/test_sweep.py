import pytest
import torch

from analysis.errors import InputError
from benchmarks.sweep import hooked_pass
from generation.lab import sweep as sweep_module
from generation.lab.sweep import sweep
from generation.states import read_states
from tests.tiny_models import ARCHITECTURES, SLIDING_WINDOW, tiny_model

ANSWERS = [40, 7, 300, 41, 99]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("length", [2, SLIDING_WINDOW, 3 * SLIDING_WINDOW])
def test_equals_a_hooked_pass_for_each_variant(architecture, length, monkeypatch):
    monkeypatch.setattr(sweep_module, "ATTENTION_ROWS", 4)
    monkeypatch.setattr(sweep_module, "RECURRENT_ROWS", 3)
    model, generator = tiny_model(architecture), torch.Generator().manual_seed(length)
    prompt = torch.randint(4, 390, (length,), generator=generator).tolist()
    layers = [2, 0, 3, 0, 1, 0, 2, 1]
    vectors = torch.randn(len(layers), model.width, generator=generator)

    states, baseline, variants = sweep(model, prompt, ANSWERS, layers, vectors)

    expected = torch.stack([hooked_pass(model, prompt, ANSWERS, *pair) for pair in zip(layers, vectors, strict=True)])
    torch.testing.assert_close(variants, expected, atol=1e-5, rtol=0)
    torch.testing.assert_close(baseline, hooked_pass(model, prompt, ANSWERS, 0, vectors[0] * 0), atol=1e-5, rtol=0)
    torch.testing.assert_close(states, next(read_states(model, [prompt]))[1][:, -1], atol=1e-4, rtol=1e-4)
    assert (variants - baseline).abs().amax(1).min() > 1e-3


def test_refuses_a_prompt_beyond_the_context():
    with pytest.raises(InputError, match="has 4097 tokens"):
        sweep(tiny_model(), [5] * 4097, ANSWERS)
