import json
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from analysis.errors import InputError
from generation import checkpoints
from generation.engine import Engine
from generation.models import load_model
from generation.states import read_states
from tests.generation.plain_loop import forward
from tests.tiny_models import ARCHITECTURES, tiny_folder, tiny_model, tiny_tokenizer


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


def test_states_of_a_text_too_long_or_a_missing_layer_are_refused():
    with pytest.raises(InputError, match="Text 2 has 4097 tokens"):
        next(read_states(tiny_model(), [[5], [5] * 4097]))
    with pytest.raises(InputError, match="has layers 0 to 3, not 4"):
        next(read_states(tiny_model(), [[5]], [4]))
