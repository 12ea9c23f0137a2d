"""The check of the fast path against stock transformers, and the slower paths that take over."""

from dataclasses import replace

import pytest
import torch

from analysis.traces import Trace
from generation.engine import Engine, attention, recurrent, replay_request, shortcuts
from generation.models import load_model
from tests.generation.plain_loop import Instruments, assert_trace_is_true, mixed_requests, plain_tokens
from tests.tiny_models import ARCHITECTURES, tiny_folder, tiny_model


def assert_right_by(path, model):
    instruments, requests = Instruments(model), mixed_requests(model)
    requests.append(replay_request(model, len(requests), [7, 8, 9] * 200, [5, 6] * 10, requests[1].steering))
    engine = Engine(model, instruments.recorder, 3)
    results = list(engine.generate(requests))
    assert (engine.path.name, len(results)) == (path, len(requests))
    for result in results:
        trace = Trace.from_bytes(result.trace.to_bytes())
        assert trace.token_ids.tolist() == plain_tokens(model, requests[result.key])
        assert_trace_is_true(model, instruments, requests[result.key], trace)
        assert trace.made_by == {"path": path, "device": model.device_name, "precision": "float32"}
    return engine.path.warning


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_right_fast_path_passes(architecture, dtype):
    engine = Engine(load_model(tiny_folder(architecture), device="cpu", dtype=dtype))
    assert (engine.path.name, engine.path.warning) == ("fast", "")


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_wrong_attention_leads_to_the_plain_path(architecture, monkeypatch, caplog):
    right = attention.attend
    monkeypatch.setattr(attention, "attend", lambda batch, query, *rest: right(batch, query * 1.05, *rest))
    warning = assert_right_by("plain", load_model(tiny_folder(architecture), device="cpu"))
    assert "runs by the slower plain path" in warning and "states differ from those of transformers" in warning
    assert warning in caplog.text


def test_a_wrong_delta_rule_is_found_in_16_bits(monkeypatch):
    right = recurrent.delta_rule
    monkeypatch.setattr(recurrent, "delta_rule", lambda *given: right(*given[:-1], torch.zeros_like(given[-1])))
    assert Engine(load_model(tiny_folder("qwen3_5"), device="cpu", dtype=torch.bfloat16)).path.name == "plain"


def test_a_fast_path_that_cannot_be_built_leads_to_the_portable_one(monkeypatch):
    def fail(*_):
        raise RuntimeError("Failed to find C compiler.")

    monkeypatch.setattr(shortcuts, "_short_norm", fail)
    warning = assert_right_by("portable", load_model(tiny_folder(), device="cpu"))
    assert warning.endswith("The fast path failed its check: Failed to find C compiler.")


def test_a_trace_that_names_no_path_keeps_its_bytes():
    model = tiny_model()
    older = replace(Engine(model).replay("the knee", " hurts").trace, made_by={}).to_bytes()
    assert b"made_by" not in older and Trace.from_bytes(older).to_bytes() == older


@pytest.mark.parametrize("architecture", ["llama", "qwen3_5"])
def test_releasing_the_cache_at_any_step_changes_no_result(architecture):
    model = tiny_model(architecture)
    instruments, requests = Instruments(model), mixed_requests(model)
    engine, results, steps = Engine(model, instruments.recorder, 3), [], 0
    for request in requests:
        engine.add(request)
    while engine.busy:
        results += engine.step()
        if (steps := steps + 1) % 7 == 0:
            assert engine.release() and not engine.release()
            assert engine._scheduler.cache.pages == 1
    assert (len(results), engine.batch_size) == (len(requests), 3)
    for result in results:
        assert result.trace.token_ids.tolist() == plain_tokens(model, requests[result.key])
        assert_trace_is_true(model, instruments, requests[result.key], result.trace)
