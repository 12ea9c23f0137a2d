"""The kernels and graphs. These tests need a CUDA GPU."""

import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import pytest
import torch
import transformers

from generation.engine import Engine, Failure, Request, Steering, replay_request
from generation.models import LoadedModel, load_model
from generation.states import read_states
from tests.generation.plain_loop import Instruments, assert_trace_is_true, forward, mixed_requests, plain_tokens
from tests.tiny_models import ARCHITECTURES, tiny_folder, tiny_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
MEMORY = 64 << 20


def run_and_check(model, batch_size, path="fast"):
    """The plain loop runs on the CPU."""
    reference = load_model(model.folder, device="cpu")
    instruments, requests = Instruments(model), mixed_requests(model)
    ids = torch.randint(4, 400, (2500,), generator=torch.Generator().manual_seed(0)).tolist()
    requests.append(replay_request(model, len(requests), ids[:2200], ids[2200:], requests[1].steering))
    engine = Engine(model, instruments.recorder, batch_size, memory=MEMORY)
    assert engine.path.name == path, engine.path.warning
    tokens = [plain_tokens(reference, request) for request in requests]
    for order in (1, 1, -1):  # The second round only replays graphs.
        results = list(engine.generate(requests[::order]))
        assert len(results) == len(requests)
        for result in results:
            assert result.trace.token_ids.tolist() == tokens[result.key]
            assert_trace_is_true(reference, instruments, requests[result.key], result.trace, 2e-4)
    return engine


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_float32_equals_a_plain_loop(architecture):
    engine = run_and_check(load_model(tiny_folder(architecture), dtype=torch.float32), 3)
    assert engine.graphs or architecture == "qwen3_moe"


def test_head_sizes_that_the_kernels_cannot_take():
    assert not run_and_check(load_model(tiny_folder(head_dim=24), dtype=torch.float32), 3).graphs


@pytest.mark.parametrize("architecture", ["llama", "qwen3_5"])
def test_a_model_spread_over_two_devices(architecture):
    """With one GPU, the CPU stands in for the second."""
    folder, second = tiny_folder(architecture), "cuda:1" if torch.cuda.device_count() > 1 else "cpu"
    places = {"model.embed_tokens": "cuda:0", "model.rotary_emb": "cuda:0", "model.norm": second, "lm_head": second}
    places |= {f"model.layers.{layer}": "cuda:0" if layer < 2 else second for layer in range(4)}
    module = transformers.AutoModelForCausalLM.from_pretrained(folder).requires_grad_(False)
    module = pytest.importorskip("accelerate").dispatch_model(module, places, main_device="cpu")
    assert {block.mlp.up_proj.weight.device for block in module.model.layers} == set(map(torch.device, places.values()))
    run_and_check(LoadedModel("spread", module, tiny_model(architecture).tokenizer, folder), 3)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_bfloat16_is_the_default_is_graphed_and_errs_no_more_than_the_stock_model(architecture):
    sizes = {"hidden_size": 128, "head_dim": 256 if architecture == "qwen3_5" else 128, "initializer_range": 0.04}
    if architecture == "qwen3_5":
        sizes |= {"linear_key_head_dim": 128, "linear_value_head_dim": 128}
    folder = tiny_folder(architecture, stored_as=torch.bfloat16, **sizes)
    model, reference = load_model(folder), load_model(folder, device="cpu")
    assert (model.dtype, model.device.type) == (torch.bfloat16, "cuda")
    assert model.fingerprint == reference.fingerprint
    instruments, requests = Instruments(model), mixed_requests(model, 12)
    engine = Engine(model, instruments.recorder, 5, memory=MEMORY)
    ours = stock = 0
    for result in engine.generate(requests):
        request, tokens = requests[result.key], result.trace.token_ids.tolist()
        true, rounded = (
            instruments.recorder.read(forward(m, request.prompt, tokens, request.steering)[1][:, :-1]).projections
            for m in (reference, model)
        )
        ours += abs(result.trace.projections - true).sum()
        stock += abs(rounded - true).sum()
    assert 0 < ours < 1.5 * stock
    assert engine.graphs, engine.path.warning


def test_a_wrong_kernel_is_found_and_the_portable_path_is_right(monkeypatch):
    from generation.engine import kernels  # It needs Triton.

    right = kernels.attend
    monkeypatch.setattr(kernels, "attend", lambda batch, query, *rest: right(batch, query * 1.05, *rest))
    assert not run_and_check(load_model(tiny_folder("qwen3_5"), dtype=torch.float32), 3, "portable").graphs


def test_without_a_c_compiler_the_portable_path_takes_over(tmp_path):
    script = "import sys; from generation.engine import Engine; from generation.models import load_model; "
    script += "print(Engine(load_model(sys.argv[1]), memory=1 << 26).replay('the knee', ' hurts').trace.made_by)"
    env = os.environ | {"CC": str(tmp_path / "absent"), "TRITON_CACHE_DIR": str(tmp_path)}
    ran = subprocess.run(
        [sys.executable, "-c", script, tiny_folder("qwen3_5")], env=env, capture_output=True, text=True
    )
    assert "'path': 'portable'" in ran.stdout and "The fast path failed its check" in ran.stderr, ran.stderr


@contextmanager
def memory_limited_to(more_bytes):
    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + more_bytes) / total)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.parametrize("architecture", ["gemma3", "qwen3_5"])
def test_a_text_too_long_for_the_memory_takes_the_cache_and_is_read_in_pieces(architecture, caplog):
    model = load_model(tiny_folder(architecture, intermediate_size=1 << 16), dtype=torch.float32)
    ids = torch.randint(4, 400, (4000,), generator=torch.Generator().manual_seed(0)).tolist()
    ((_, whole),) = read_states(model, [ids])
    engine = Engine(model, memory=MEMORY)
    with memory_limited_to(600 << 20):
        ((_, pieces),) = read_states(model, [ids])
    assert "shorter passes" in caplog.text and not engine.release()
    torch.testing.assert_close(pieces, whole, atol=1e-3, rtol=1e-3)


def test_a_poisoned_row_leaves_the_others_and_its_successors_alone():
    model = load_model(tiny_folder("qwen3_5"), dtype=torch.float32)
    requests = mixed_requests(model)
    poison = Request("poison", [5, 6, 7], steering=Steering(0, torch.full((model.width,), torch.nan)))
    results = {result.key: result for result in Engine(model, None, 2, memory=MEMORY).generate([poison, *requests])}
    assert isinstance(results.pop("poison"), Failure)
    for request in requests:
        assert results[request.key].trace.token_ids.tolist() == plain_tokens(tiny_model("qwen3_5"), request)


def test_really_running_out_of_memory_loses_no_request():
    model = load_model(tiny_folder(intermediate_size=1 << 16), dtype=torch.float32)
    requests = [replace(request, max_tokens=4) for request in mixed_requests(model, 32, longest=200)]
    expected = {r.key: r.trace.token_ids.tolist() for r in Engine(model, None, 32, memory=MEMORY).generate(requests)}
    engine = Engine(model, None, 32, memory=MEMORY)
    with memory_limited_to(600 << 20):
        assert {result.key: result.trace.token_ids.tolist() for result in engine.generate(requests)} == expected
    assert engine.batch_size < 32
