"""The engine's tokens and traces against a plain loop."""

from dataclasses import replace
from functools import cache

import pytest
import torch
import transformers

from generation.engine import Engine, Request, replay_request
from generation.models import load_model
from generation.packing import can_pack
from tests.generation.plain_loop import Instruments, assert_trace_is_true, forward, mixed_requests, plain_tokens
from tests.tiny_models import ARCHITECTURES, SLIDING_WINDOW, tiny_config, tiny_model, tiny_tokenizer


@cache
def expected(architecture):
    model = tiny_model(architecture)
    requests = mixed_requests(model)
    return requests, [plain_tokens(model, request) for request in requests]


def assert_all_true(model, engine, instruments, requests, tokens):
    assert engine.path.name == "fast"
    results = {result.key: result for result in engine.generate(requests)}
    assert len(results) == len(requests)
    for request in requests:
        result = results[request.key]
        assert result.trace.token_ids.tolist() == tokens[request.key]
        assert result.text == model.decode(tokens[request.key])
        assert result.capped == (len(tokens[request.key]) == request.max_tokens)
        assert_trace_is_true(model, instruments, request, result.trace)


@pytest.mark.parametrize(("batch_size", "order"), [(1, 1), (3, -1), (None, 1)])
@pytest.mark.parametrize("architecture", [*ARCHITECTURES, "qwen2"])
def test_tokens_and_traces_equal_a_plain_loop(architecture, batch_size, order):
    model, (requests, tokens) = tiny_model(architecture), expected(architecture)
    assert max(map(len, tokens)) > SLIDING_WINDOW
    instruments = Instruments(model)
    assert_all_true(model, Engine(model, instruments.recorder, batch_size), instruments, requests[::order], tokens)


@pytest.mark.parametrize("architecture", ["llama", "qwen3_5", "gemma3"])
def test_a_cache_too_small_for_the_batch_changes_nothing(architecture):
    model, (requests, tokens) = tiny_model(architecture), expected(architecture)
    instruments = Instruments(model)
    engine = Engine(model, instruments.recorder, 4, memory=100_000 if architecture == "qwen3_5" else 270_000)
    assert engine.batch_size == 4
    assert_all_true(model, engine, instruments, requests, tokens)


@pytest.mark.parametrize("architecture", ["llama", "qwen3_5", "gemma3"])
def test_prompts_and_replays_longer_than_a_pass(architecture):
    model = tiny_model(architecture)
    instruments = Instruments(model)
    ids = torch.randint(4, 400, (900,), generator=torch.Generator().manual_seed(0)).tolist()
    steering = expected(architecture)[0][3].steering
    requests = [Request(0, ids[:700], max_tokens=5), replay_request(model, 1, ids[:300], ids[300:], steering)]
    results = {result.key: result for result in Engine(model, instruments.recorder).generate(requests)}
    assert results[1].trace.token_ids.tolist() == ids[300:]
    assert not results[1].capped
    for request in requests:
        assert_trace_is_true(model, instruments, request, results[request.key].trace)


@pytest.mark.parametrize("architecture", ["llama", "qwen3_5"])
def test_a_continued_response_equals_an_unbroken_one(architecture):
    model, (requests, tokens) = tiny_model(architecture), expected(architecture)
    instruments = Instruments(model)
    continued = [replace(r, generated=tokens[r.key][: len(tokens[r.key]) // 2]) for r in requests]
    assert_all_true(model, Engine(model, instruments.recorder), instruments, continued, tokens)


@pytest.mark.parametrize("architecture", ["llama", "gemma3"])
def test_one_very_long_row_among_many_short_ones(architecture):
    model = tiny_model(architecture)
    instruments = Instruments(model)
    ids = torch.randint(4, 400, (1200,), generator=torch.Generator().manual_seed(0)).tolist()
    requests = [
        Request(key, ids[key : key + (1100, 9, 40, 400)[min(key, 1 + key % 3)]], max_tokens=8) for key in range(14)
    ]
    for result in Engine(model, instruments.recorder).generate(requests):
        assert_trace_is_true(model, instruments, requests[result.key], result.trace)


def test_a_request_steered_differently_shares_only_the_unsteered_prompt():
    model = tiny_model()
    instruments, steered = Instruments(model), expected("llama")[0][1]
    prompt = list(range(4, 44))
    engine = Engine(model, instruments.recorder)
    engine.add(Request("donor", prompt, max_tokens=30, steering=steered.steering, ignore_eos=True))
    for _ in range(5):
        engine.step()
    requests = [Request(0, prompt, max_tokens=4), Request(1, prompt + engine.token_ids("donor"), max_tokens=4)]
    results = {result.key: result for result in engine.generate(requests)}
    for request in requests:
        assert_trace_is_true(model, instruments, request, results[request.key].trace)


@pytest.mark.parametrize("architecture", [*ARCHITECTURES, "qwen2"])
def test_packed_sixteen_bit_weights_give_the_traces_of_stock_float32_layers(architecture):
    model = tiny_model(architecture, stored_as=torch.bfloat16)
    stock = load_model(model.folder, device="cpu", dtype=torch.float32)
    instruments, requests = Instruments(model), mixed_requests(model, 3)
    engine = Engine(model, instruments.recorder)
    if can_pack():
        assert not isinstance(engine._runner._module.lm_head, torch.nn.Linear)
    assert_all_true(stock, engine, instruments, requests, [plain_tokens(stock, request) for request in requests])


def test_the_model_itself_is_left_as_it_was():
    model = tiny_model("qwen3_5", stored_as=torch.bfloat16)
    before = forward(model, [5, 6, 7], [8])
    list(Engine(model).generate(mixed_requests(model, 2)))
    torch.testing.assert_close(forward(model, [5, 6, 7], [8]), before, rtol=0, atol=0)


@pytest.mark.parametrize("architecture", ["gemma3", "qwen3_5"])
def test_checkpoints_that_hold_a_vision_tower_too(architecture, tmp_path):
    text = tiny_config(architecture, 400)
    if architecture == "gemma3":
        vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
        config = transformers.Gemma3Config(text_config=text, vision_config=vision)
    else:
        vision = {"hidden_size": 16, "intermediate_size": 16, "depth": 1, "num_heads": 2, "out_hidden_size": 32}
        config = transformers.Qwen3_5Config(text_config=text, vision_config=vision)
    torch.manual_seed(0)
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(tmp_path)
    tiny_tokenizer().save_pretrained(tmp_path)
    model = load_model(tmp_path, device="cpu")
    instruments, requests = Instruments(model), mixed_requests(model, 3)
    tokens = [plain_tokens(model, request) for request in requests]
    assert_all_true(model, Engine(model, instruments.recorder), instruments, requests, tokens)


def test_a_real_models_traces_equal_an_unbatched_forward_pass():
    model = load_model("HuggingFaceTB/SmolLM2-135M-Instruct", device="cpu")
    instruments = Instruments(model)
    questions = ["My knee hurts when I run. What could it be?", "Say 'thank you' in Chinese.", "Name one bone."]
    requests = [
        Request(key, model.render([{"role": "user", "content": question}]), "seed", max_tokens=10 + 4 * key)
        for key, question in enumerate(questions)
    ]
    results = list(Engine(model, instruments.recorder, batch_size=2).generate(requests))
    assert len(results) == 3
    stock = load_model(model.id, device="cpu", dtype=torch.float32)
    for result in results:
        assert result.text == model.decode(result.trace.token_ids.tolist()) != ""
        assert_trace_is_true(stock, instruments, requests[result.key], result.trace)
