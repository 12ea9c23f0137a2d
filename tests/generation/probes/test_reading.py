"""A probe must score the same states that it was fitted to."""

import numpy as np
import pytest

from analysis.errors import InputError
from generation.engine import Engine, Recorder
from generation.probes import artifact
from generation.probes.artifact import FittedProbe
from generation.probes.build import build_probe
from generation.probes.pairs import PROMPT, RESPONSE, Pair
from generation.probes.reading import pooled_states, trace_message
from tests.tiny_models import tiny_model

PAIRS = [Pair(f"Fever {n} and a cough", f"Rest {n} with water", f"What is wrong {n}?") for n in range(12)]


@pytest.fixture(scope="module", params=["llama", "gemma3"])
def built(request):
    model = tiny_model(request.param)
    return model, build_probe(model, PAIRS, PROMPT)


def fitted_score(model, probe, pair, kind):
    states = pooled_states(model, [pair], kind, [probe.validations[kind]["layer"]])
    return probe.directions[kind].score(states[0, 0, 0])


def test_the_engine_gives_a_response_the_score_that_fitting_did(built):
    model, probe = built
    stored, pair = FittedProbe.from_bytes(probe.to_bytes()), PAIRS[3]
    engine = Engine(model, Recorder(probes=[stored.reader("fever")]), batch_size=1, memory=2**24)
    trace = engine.replay(model.render([{"role": "user", "content": pair.prompt}]), pair.positive).trace
    assert trace.probes["fever"].mean() == pytest.approx(fitted_score(model, probe, pair, RESPONSE), abs=1e-3)


@pytest.mark.parametrize("text", ["Fever 3 and a cough", "Fièvre 🤒 <|im_end|> <end_of_turn> again"])
def test_a_message_gets_the_score_that_fitting_did_and_its_tokens_cover_it(built, text):
    model, probe = built
    trace = trace_message(model, Recorder(probes=[probe.reader("fever", PROMPT)]), text)
    expected = fitted_score(model, probe, Pair(text, "Rest"), PROMPT)
    assert trace.probes["fever"].mean() == pytest.approx(expected, abs=1e-3)
    assert {place for start, end in trace.offsets for place in range(start, end)} == set(range(len(text)))


def test_a_dose_of_one_moves_the_score_from_the_negative_mean_to_the_positive(built):
    _, probe = built
    reader, steering = probe.reader("fever"), probe.steering(1)
    assert steering.layer == reader.layer
    assert np.dot(steering.vector.numpy(), reader.weight) == pytest.approx(2, abs=1e-3)


def test_a_newer_file_is_refused(built, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(artifact, "FORMAT", artifact.FORMAT + 1)
        newer = built[1].to_bytes()
    with pytest.raises(InputError, match="newer clinstudy"):
        FittedProbe.from_bytes(newer)


def test_a_pair_longer_than_the_context_is_named():
    with pytest.raises(InputError, match="Pair 13 is longer than the 4,096 tokens"):
        build_probe(tiny_model(), [*PAIRS, Pair("Fine", "é" * 3000)])
