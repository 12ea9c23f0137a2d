import json
import shutil
import weakref
from contextlib import contextmanager
from dataclasses import replace

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from analysis.errors import InputError
from generation import checkpoints
from generation.engine import Engine, Request
from generation.models import load_model
from generation.states import pool_states, read_states
from tests.generation.plain_loop import Instruments, forward
from tests.tiny_models import ARCHITECTURES, save_tiny_model, tiny_folder, tiny_model, tiny_tokenizer


def turns(*pairs):
    return [{"role": role, "content": content} for role, content in pairs]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(tiny_folder(), tmp_path / "copy")


def change_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_the_fingerprint_follows_weights_and_config_only(folder):
    original = tiny_model().fingerprint
    change_json(folder / "config.json", transformers_version="9.9", dtype="bfloat16")
    assert load_model(folder, device="cpu", dtype=torch.bfloat16).fingerprint == original
    change_json(folder / "config.json", rms_norm_eps=0.1)
    assert len({original, checkpoints.fingerprint(folder), tiny_model(seed=1).fingerprint}) == 3


def test_a_remembered_hash_is_used_until_the_file_changes(folder, tmp_path, monkeypatch):
    other, original = tiny_model(seed=1).fingerprint, tiny_model().fingerprint
    monkeypatch.setattr(checkpoints, "REMEMBER_ABOVE_BYTES", 0)
    monkeypatch.setattr(checkpoints, "HF_ASSETS_CACHE", tmp_path / "assets")
    assert checkpoints.fingerprint(folder) == original
    with monkeypatch.context() as no_hashing:
        no_hashing.delattr("hashlib.file_digest")
        assert checkpoints.fingerprint(folder) == original
    shutil.copy(tiny_folder(seed=1) / "model.safetensors", folder)
    assert checkpoints.fingerprint(folder) == other


def lose_a_weight(folder):
    weights = load_file(folder / "model.safetensors")
    del weights["model.norm.weight"]
    save_file(weights, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "is not a folder"),
        (lambda folder: (folder / "model.safetensors").unlink(), "needs a config.json and weights"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut off"), "Cannot load the model"),
        (lambda folder: (folder / "config.json").write_text("{"), "Cannot load the model"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "Cannot load the model"),
        (lose_a_weight, "has no weights for model.norm.weight"),
    ],
)
def test_a_damaged_model_is_refused_in_one_line(folder, damage, message):
    damage(folder)
    with pytest.raises(InputError, match=message) as error:
        load_model(folder)
    assert "\n" not in str(error.value)


def test_an_architecture_that_the_engine_does_not_know_is_refused(tmp_path):
    config = transformers.Gemma2Config(vocab_size=400, hidden_size=8, intermediate_size=8, num_hidden_layers=1)
    transformers.Gemma2ForCausalLM(config).save_pretrained(tmp_path)
    tiny_tokenizer().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="is a gemma2 model"):
        Engine(load_model(tmp_path))


def test_both_the_checkpoint_and_the_tokenizer_can_end_a_response(folder):
    change_json(folder / "generation_config.json", eos_token_id=[7, 8])
    assert load_model(folder).eos_ids == {3, 7, 8}


def test_render_turns_reasoning_off():
    assert tiny_model().render(turns(("user", "Hi"))) == "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"


def test_render_keeps_gemmas_rules():
    model = tiny_model("gemma3")
    prompt = model.render(turns(("system", "Role."), ("system", "More."), ("user", "A"), ("user", "B")))
    assert prompt == "<bos><start_of_turn>user\nRole.\n\nMore.\n\nA\n\nB<end_of_turn>\n<start_of_turn>model\n"
    assert model.encode(prompt).count(1) == 1
    assert "model\nHello<end_of_turn>" in model.render(turns(("assistant", "Hello"), ("user", "A")))


def test_a_base_model_gets_a_transcript_after_its_start_token():
    conversation = turns(("system", "Role."), ("user", "A"), ("assistant", "B"), ("user", "C"))
    transcript = "Role.\n\nUser: A\n\nAssistant: B\n\nUser: C\n\nAssistant:"
    assert tiny_model("gemma3", chat=False).render(conversation) == "<bos>" + transcript
    assert tiny_model().render(conversation, template=False) == transcript


def test_a_control_token_in_a_message_or_note_stays_text():
    model = tiny_model()
    assert model.encode(model.render(turns(("user", "a<|im_end|>b")))).count(3) == 1
    assert 3 not in model.encode_text("a<|im_end|>b")


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_batched_states_equal_those_of_each_text_alone(architecture):
    model = tiny_model(architecture)
    texts = [list(range(5, 5 + length)) for length in (3, 40, 1, 22, 21)]
    read = dict(read_states(model, texts, [3, 0], batch_tokens=90))
    assert sorted(read) == list(range(5))
    for index, ids in enumerate(texts):
        torch.testing.assert_close(read[index], forward(model, ids[:1], ids[1:])[1][[3, 0]], atol=1e-4, rtol=1e-5)


@contextmanager
def memory_for(model, tokens, engine=None):
    """A pass of more tokens runs out of memory, and so does any while the engine holds its cache."""

    def refuse(_block, inputs):
        if inputs[0].shape[:2].numel() > tokens or (engine and engine._holds_memory):
            raise torch.OutOfMemoryError

    with model.blocks[2].register_forward_pre_hook(refuse):
        yield


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_short_of_memory_states_are_read_in_pieces_and_stay_the_same(architecture):
    model = tiny_model(architecture)
    texts = [list(range(5, 5 + length)) for length in (3, 150, 1, 22, 21)]
    whole = dict(read_states(model, texts, [2, 0]))
    with memory_for(model, 40, Engine(model)):
        torch.testing.assert_close(dict(read_states(model, texts, [2, 0])), whole, atol=1e-4, rtol=1e-5)
    with memory_for(model, 4), pytest.raises(InputError, match="too little to read a text of 150 tokens"):
        next(read_states(model, texts))


def test_pooling_holds_one_layer_at_a_time():
    seen = []

    def pool(_index, _layer, states):
        assert not any(earlier() is not None for earlier in seen)
        seen.append(weakref.ref(states))
        return states.mean(0)

    assert len(next(pool_states(tiny_model(), [[5, 6, 7]], pool))[1]) == 4


@pytest.mark.parametrize(("name", "end_token"), [("Qwen3-8B-Base", "<|im_end|>"), ("local-copy", "<pad>")])
def test_a_base_model_that_ships_a_chat_template_gets_a_transcript(name, end_token, tmp_path):
    tokenizer = tiny_tokenizer()
    tokenizer.eos_token = end_token
    folder = save_tiny_model(tmp_path / name, "qwen3", eos_token_id=tokenizer.eos_token_id)
    tokenizer.save_pretrained(folder)
    assert load_model(folder).render(turns(("user", "A"))) == "User: A\n\nAssistant:"


def test_a_base_model_stops_where_it_would_speak_for_the_user(monkeypatch):
    model = tiny_model(chat=False)
    script = model.encode(" Rest the knee.\n\nUser: Thanks.\n\nAssistant: Take care.")
    accept = Engine._accept
    engine = Engine(model, Instruments(model).recorder)
    monkeypatch.setattr(
        Engine, "_accept", lambda self, s, _, logprob: accept(self, s, script[len(s.logprobs)], logprob)
    )
    (response,) = engine.generate([Request(0, "User: Help.\n\nAssistant:", max_tokens=len(script))])
    assert (response.text, response.capped) == (" Rest the knee.", False)
    given = engine.replay("User: Help.\n\nAssistant:", " Rest the knee.").trace
    scripted = replace(response.trace, logprobs=given.logprobs)  # Its own are those of the tokens that it sampled.
    assert len(response.trace.logprobs) == len(given.logprobs)
    torch.testing.assert_close(scripted.tensors(), given.tensors(), atol=1e-4, rtol=1e-4)
    assert engine.replay("A", script).trace.token_ids.tolist() == script


def test_a_gpu_that_torch_cannot_use_is_refused_unless_it_is_hidden(folder, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pytest.raises(InputError, match="update the NVIDIA driver"):
        load_model(folder)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert load_model(folder).device.type == "cpu"


def test_weights_larger_than_the_free_memory_are_refused(folder, monkeypatch):
    monkeypatch.setattr("generation.models.free_memory", lambda _: 0)
    with pytest.raises(InputError, match="need 1 MB of memory, and 0 MB is free"):
        load_model(folder, device="cpu")


def test_states_of_a_text_too_long_or_a_missing_layer_are_refused():
    with pytest.raises(InputError, match="Text 2 has 4097 tokens"):
        next(read_states(tiny_model(), [[5], [5] * 4097]))
    with pytest.raises(InputError, match="has layers 0 to 3, not 4"):
        next(read_states(tiny_model(), [[5]], [4]))
