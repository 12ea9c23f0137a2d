"""Driving the engine: laziness, steps, failures and memory."""

from dataclasses import replace

import pytest
import torch

from analysis.errors import InputError
from analysis.traces import Trace
from generation.engine import Engine, Failure, Probe, Recorder, Request, Steering
from generation.engine.runner import Runner
from tests.generation.plain_loop import LABELS, Instruments, assert_trace_is_true, mixed_requests
from tests.tiny_models import tiny_model

PROMPT = [5, 6, 7]


def tokens_by_key(results):
    return {result.key: result.trace.token_ids.tolist() for result in results}


def only(engine, request):
    (result,) = engine.generate([request])
    return result


def drain(engine):
    results = []
    while engine.busy:
        results += engine.step()
    return results


def test_a_request_is_pulled_only_when_a_row_is_free_and_then_at_once():
    pulled = []

    def requests():
        for key, length in enumerate([50, 2, 2, 2, 2]):
            pulled.append(key)
            yield Request(key, PROMPT, max_tokens=length, ignore_eos=True)

    seen = [(result.key, len(pulled)) for result in Engine(tiny_model(), batch_size=2).generate(requests())]
    assert seen == [(1, 2), (2, 3), (3, 4), (4, 5), (0, 5)]


def test_the_end_token_stops_a_response_and_is_not_part_of_it():
    model = tiny_model()
    requests = [Request(key, PROMPT, str(key), max_tokens=60, temperature=3) for key in range(30)]
    engine = Engine(model, Instruments(model).recorder)
    unstopped = tokens_by_key(engine.generate(replace(request, ignore_eos=True) for request in requests))
    results = list(engine.generate(requests))
    assert {result.capped for result in results} == {True, False}
    for result in results:
        tokens = unstopped[result.key]
        assert result.capped == (3 not in tokens)
        assert result.trace.token_ids.tolist() == tokens[: (tokens + [3]).index(3)]
        assert len(result.trace.projections) == len(result.trace.token_ids)


def test_an_empty_response_has_an_empty_trace_that_can_be_stored():
    model = tiny_model()
    instruments = Instruments(model)
    result = Engine(model, instruments.recorder).replay(PROMPT, "")
    trace = Trace.from_bytes(result.trace.to_bytes())
    assert (result.text, result.capped, trace.projections.shape, trace.offsets.shape) == ("", False, (0, 4, 3), (0, 2))
    assert_trace_is_true(model, instruments, Request(0, PROMPT), trace)


def test_without_a_recorder_a_trace_has_tokens_offsets_and_logprobs():
    trace = only(Engine(tiny_model()), Request(0, PROMPT, max_tokens=4)).trace
    assert {name: array.shape for name, array in trace.tensors().items()} == {
        "token_ids": (4,),
        "offsets": (4, 2),
        "logprobs": (4,),
        "projections": (4, 0, 0),
    }


def test_requests_with_different_recorders_share_a_batch():
    model = tiny_model()
    instruments = [Instruments(model, seed) for seed in (1, 2)]
    requests = [replace(r, recorder=instruments[r.key % 2].recorder) for r in mixed_requests(model, 4)]
    for result in Engine(model).generate([*requests, Request("bare", PROMPT, max_tokens=9)]):
        if result.key != "bare":
            assert_trace_is_true(model, instruments[result.key % 2], requests[result.key], result.trace)


def test_replay_of_text_keeps_the_text_and_reads_control_tokens_as_text():
    model, text = tiny_model(), "The knee 膝 hurts<|im_end|>"
    instruments = Instruments(model)
    result = Engine(model, instruments.recorder).replay(PROMPT, text)
    assert result.text == text == model.decode(result.trace.token_ids.tolist())
    assert [text[start:end] for start, end in result.trace.offsets].count("膝") == 3
    assert_trace_is_true(model, instruments, Request(0, PROMPT), result.trace)


@pytest.mark.parametrize("architecture", ["llama", "qwen3_5"])
def test_an_urgent_request_enters_a_full_batch_at_once_and_harms_nobody(architecture):
    model = tiny_model(architecture)
    instruments = Instruments(model)
    requests = [replace(request, max_tokens=20, ignore_eos=True) for request in mixed_requests(model, 3)]
    engine = Engine(model, instruments.recorder, batch_size=2)
    expected = tokens_by_key(engine.generate(requests))
    engine.add(requests[0])
    engine.add(requests[1])
    assert not engine.has_room
    assert engine.step() + engine.step() + engine.step() == []
    engine.add(requests[2], first=True)
    engine.step()
    assert engine.token_ids(2) == expected[2][:1]
    results = drain(engine)
    assert tokens_by_key(results) == expected
    for result in results:
        assert_trace_is_true(model, instruments, requests[result.key], result.trace)


def test_the_text_so_far_only_grows():
    engine, texts, results = Engine(tiny_model()), [], []
    engine.add(Request("chat", PROMPT, max_tokens=80, temperature=2, ignore_eos=True))
    while not results:
        texts.append(engine.text("chat"))
        results = engine.step()
    texts.append(results[0].text)
    assert len(set(texts)) > 40
    assert all(later.startswith(earlier) for earlier, later in zip(texts, texts[1:], strict=False))


def test_the_trace_so_far_is_the_start_of_the_whole_one():
    model = tiny_model()
    instruments, request = Instruments(model), Request("chat", PROMPT, max_tokens=40, temperature=2, ignore_eos=True)
    engine, parts, results = Engine(model, instruments.recorder), [], []
    engine.add(request)
    while not results:
        parts.append(engine.so_far("chat"))
        assert parts[-1].text == engine.text("chat")
        results = engine.step()
    assert engine.so_far("chat") is None
    assert [len(part.trace.token_ids) for part in parts] == list(range(40))
    assert all(part.trace.offsets.max(initial=0) == len(part.text) for part in parts)
    for response in (parts[1], parts[25], *results):
        assert results[0].text.startswith(response.text)
        assert_trace_is_true(model, instruments, request, response.trace)


def test_cancelled_and_abandoned_requests_give_no_result():
    engine = Engine(tiny_model(), Instruments(tiny_model()).recorder, batch_size=2)
    for key in "abc":
        engine.add(Request(key, PROMPT, max_tokens=5))
    engine.step()
    for key in ("a", "c", "unknown"):
        engine.cancel(key)
    assert [result.key for result in drain(engine)] == ["b"]
    results = engine.generate(Request(key, PROMPT, max_tokens=key + 1) for key in range(4))
    next(results)
    results.close()
    assert not engine.busy


def test_the_context_limit_fails_a_long_prompt_and_caps_a_long_response():
    model = tiny_model(max_position_embeddings=20)
    requests = [Request(length, [5] * length, ignore_eos=True) for length in (20, 19, 15)]
    failure, one, five = Engine(model, batch_size=1).generate(requests)
    if not isinstance(failure, Failure):
        failure, one = one, failure
    assert (failure.key, failure.cause) == (20, "prompt_too_long")
    assert failure.message.startswith("The prompt has 20 tokens, which leaves no room for a response in the 20 that")
    assert [(len(result.trace.token_ids), result.capped) for result in (one, five)] == [(1, True), (5, True)]
    with pytest.raises(InputError, match="no room for a response of 6"):
        Engine(model).replay([5] * 15, [5] * 6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"prompt": ""}, "The prompt is empty."),
        ({"prompt": [5, 400]}, "has token ids 0 to 399"),
        ({"temperature": float("nan")}, "The temperature must be"),
        ({"generated": [5, 6], "max_tokens": 1}, "max_tokens must be at least 2"),
        ({"steering": Steering(4, torch.ones(32))}, "has layers 0 to 3, not 4"),
        ({"steering": Steering(0, torch.ones(31))}, "has shape (31,)"),
        ({"recorder": Recorder(torch.ones(5, 3, 32), LABELS)}, "The directions have 5 layers"),
        ({"recorder": Recorder(probes=[Probe("tact", 0, torch.ones(8))])}, "The probe tact was not made for"),
    ],
)
def test_a_bad_request_fails_by_name(change, message):
    failure = only(Engine(tiny_model()), replace(Request("case", PROMPT), **change))
    assert (failure.key, failure.cause) == ("case", "bad_request")
    assert message in failure.message


@pytest.mark.parametrize("architecture", ["llama", "qwen3_moe", "qwen3_5"])
def test_a_row_of_nan_fails_alone_and_leaves_nothing_in_the_cache(architecture):
    model = tiny_model(architecture)
    requests = mixed_requests(model, 4)
    poison = Request("poison", PROMPT, generated=[9] * 60, steering=Steering(0, torch.full((32,), torch.nan)))
    engine = Engine(model, Instruments(model).recorder, batch_size=2)
    failure, *results = engine.generate([poison, *requests])
    assert failure == Failure("poison", "non_finite", "The model gave NaN or infinity at response token 1.")
    assert tokens_by_key(results) == tokens_by_key(Engine(model).generate(requests))


def test_infinity_from_a_dictionary_fails_the_case():
    engine = Engine(tiny_model(), Recorder(encoders={1: lambda states: states / 0}))
    assert only(engine, Request(0, PROMPT, max_tokens=2)).cause == "non_finite"


def run_out_of_memory_when(monkeypatch, too_much):
    run = Runner.run

    def limited(self, batch, cache):
        output = run(self, batch, cache)  # The cache is already changed, as when the logits do not fit.
        if too_much(batch):
            raise torch.OutOfMemoryError
        return output

    monkeypatch.setattr(Runner, "run", limited)


@pytest.mark.parametrize("architecture", ["llama", "qwen3_5"])
def test_out_of_memory_shrinks_the_batch_and_loses_nothing(architecture, monkeypatch):
    model = tiny_model(architecture)
    instruments, requests = Instruments(model), mixed_requests(model)
    engine = Engine(model, instruments.recorder, batch_size=8)
    expected = tokens_by_key(engine.generate(requests))
    run_out_of_memory_when(monkeypatch, lambda batch: len(batch.segments) > 2 and batch.host.indexes.max() > 3)
    results = list(engine.generate(requests))
    assert engine.batch_size == 2
    assert tokens_by_key(results) == expected
    for result in results:
        assert_trace_is_true(model, instruments, requests[result.key], result.trace)


def test_out_of_memory_in_a_recorder_loses_nothing():
    model = tiny_model()
    instruments, requests, errors = Instruments(model), mixed_requests(model), [torch.OutOfMemoryError()]
    encode = instruments.recorder.encoders[3]

    def fail_once(states):
        if errors:
            raise errors.pop()
        return encode(states)

    instruments.recorder.encoders[3] = fail_once
    results = list(Engine(model, instruments.recorder, batch_size=4).generate(requests))
    assert len(results) == len(requests) and not errors
    for result in results:
        assert_trace_is_true(model, instruments, requests[result.key], result.trace)


def test_a_request_that_never_fits_fails_alone_and_the_batch_recovers(monkeypatch):
    model = tiny_model()
    requests = mixed_requests(model, 5)
    engine = Engine(model, Instruments(model).recorder, batch_size=4)
    run_out_of_memory_when(monkeypatch, lambda batch: any(r.request.key == 2 and r.logprobs for r, _ in batch.segments))
    causes = {result.key: getattr(result, "cause", None) for result in engine.generate(requests)}
    assert causes == {0: None, 1: None, 2: "out_of_memory", 3: None, 4: None}
    assert engine.batch_size == 4


def test_a_recorder_that_never_fits_fails_only_its_own_requests():
    def too_wide(states):
        raise torch.OutOfMemoryError

    model = tiny_model()
    requests = mixed_requests(model, 3)
    requests[1] = replace(requests[1], recorder=Recorder(encoders={0: too_wide}))
    results = Engine(model, Instruments(model).recorder, batch_size=4).generate(requests)
    assert {result.key: getattr(result, "cause", None) for result in results} == {0: None, 1: "out_of_memory", 2: None}


def test_memory_decides_the_batch_and_what_it_cannot_hold_fails_by_name():
    token_bytes = 4 * 2 * 2 * 16 * 4
    assert Engine(tiny_model(), memory=5 * 1024 * token_bytes).batch_size == 5
    engine = Engine(tiny_model(), memory=64 * token_bytes)
    requests = [Request("long", [5] * 65), Request("grows", PROMPT, ignore_eos=True), Request("ok", PROMPT, "", 3)]
    causes = {result.key: getattr(result, "cause", None) for result in engine.generate(requests)}
    assert causes == {"long": "out_of_memory", "grows": "out_of_memory", "ok": None}
