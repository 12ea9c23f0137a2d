import weakref

import numpy as np
import pytest
import torch
from sae_lens import JumpReLUSAE, JumpReLUSAEConfig
from sae_lens.loading import pretrained_sae_loaders

from analysis.errors import InputError
from generation.centers import FitSettings, fit_centers
from generation.centers.corpus import read_corpus
from generation.centers.settings import PRESETS
from generation.dictionaries import Dictionary, Published, find_published, hooked_layer, train_dictionary
from tests.generation.centers.test_fit import block_outputs, contrasts
from tests.tiny_models import tiny_model


def save_jumprelu(folder, layer, model_width=32, scale=1.0):
    config = JumpReLUSAEConfig(d_in=model_width, d_sae=48, apply_b_dec_to_input=False)
    config.metadata.hook_name = f"blocks.{layer}.hook_resid_post"
    torch.manual_seed(layer)
    sae = JumpReLUSAE(config).requires_grad_(False)
    sae.threshold.fill_(0.01)
    sae.b_dec.fill_(5)
    sae.b_enc.fill_(0.1 * scale)
    sae.save_model(folder / f"layer{layer}")
    return sae


def test_fits_with_saved_dictionaries_one_at_a_time_in_the_papers_order(notes, tmp_path, monkeypatch):
    saes = [save_jumprelu(tmp_path / "saes", n, scale=torch.inf if n == 3 else 1) for n in range(4)]
    held, load = weakref.WeakSet(), Published.load

    def load_alone(self, device):
        assert not held
        held.add(dictionary := load(self, device))
        return dictionary

    monkeypatch.setattr(Published, "load", load_alone)
    settings = FitSettings(dictionary=str(tmp_path / "saes"), pooling="states")
    centers = fit_centers(notes, tiny_model(), tmp_path / "out", settings=settings)

    assert (centers.about["sae_layers"], centers.about["non_finite_layers"]) == ([0, 1, 2], [3])
    assert centers.about["peak_chosen_by"] == "best_feature"
    selection = read_corpus(notes).selection
    means = torch.stack([block_outputs(tiny_model(), note.text, 1).mean(0) for note in selection])
    expected = contrasts(saes[1].encode(means).numpy(), selection) @ saes[1].W_dec.numpy()
    np.testing.assert_allclose(centers.directions[1], expected, atol=1e-5)
    np.testing.assert_array_equal(centers.directions[3], centers.raw_directions[3])
    assert torch.equal(centers.recorder(tiny_model()).encoders[2](means), saes[2].encode(means))


def test_refuses_a_dictionary_of_another_width(notes, tmp_path):
    save_jumprelu(tmp_path, 1, model_width=8)
    with pytest.raises(InputError, match="reads 8 numbers; this model has 32"):
        fit_centers(notes, tiny_model(), tmp_path / "out", settings=FitSettings(dictionary=str(tmp_path / "layer1")))


def test_reads_qwen_scopes_published_layout(tmp_path, monkeypatch):
    weights = {"W_enc": torch.randn(128, 32), "W_dec": torch.randn(32, 128), "b_enc": torch.randn(128)}
    torch.save(weights | {"b_dec": torch.randn(32)}, tmp_path / "layer2.sae.pt")
    monkeypatch.setattr(pretrained_sae_loaders, "hf_hub_download", lambda filename, **_: tmp_path / filename)
    monkeypatch.setattr(pretrained_sae_loaders, "_parse_qwen_scope_repo_id", lambda _: ("tiny", 128, 5))
    monkeypatch.setitem(pretrained_sae_loaders.QWEN_SCOPE_MODEL_INFO, "tiny", ("tiny", 32))

    find_published(PRESETS["Qwen/Qwen3.5-27B"]["dictionary"], 4)[2].open(2, 32, "cpu").save(tmp_path / "saved")
    dictionary, states = Dictionary.load(tmp_path / "saved"), torch.randn(3, 32)

    values, features = (states @ weights["W_enc"].T + weights["b_enc"]).topk(5)
    torch.testing.assert_close(dictionary.encode(states), torch.zeros(3, 128).scatter(1, features, values))
    assert torch.equal(dictionary.decoder, weights["W_dec"].T)


def test_every_preset_names_a_dictionary_for_each_layer():
    depths = [36, 32, 36, 64, 48, 34, 34, 62, 62, 34, 62]
    assert [len(find_published(preset["dictionary"], 100)) for preset in PRESETS.values()] == depths


def test_a_presets_pooling_goes_with_its_dictionary():
    assert FitSettings().resolved("Qwen/Qwen3.5-27B", gpu=True).pooling == "states"
    assert FitSettings(dictionary="train").resolved("Qwen/Qwen3.5-27B", gpu=True).pooling == "codes"


def test_only_a_blocks_output_can_be_read():
    hooks = ["blocks.3.hook_resid_post", "blocks.4.hook_resid_pre", "model.layers.3"]
    assert [hooked_layer(hook, "x") for hook in hooks] == [3, 3, 3]
    for hook in ("blocks.3.hook_mlp_out", "blocks.0.hook_resid_pre", "model.layers.3.mlp", None):
        with pytest.raises(InputError, match="block's output"):
            hooked_layer(hook, "x")
    with pytest.raises(InputError, match="no SAELens dictionary"):
        find_published("no-such-release:layer{layer}", 4)


def test_a_trained_dictionary_works_in_the_models_own_coordinates():
    generator = torch.Generator().manual_seed(0)
    atoms = torch.randn(24, 32, generator=generator)
    states = 500 + 40 * atoms[torch.randint(24, (4000, 2), generator=generator)].sum(1)

    dictionary = train_dictionary(states, 1, width=64, k=4, seed=0, device="cpu", progress=lambda *_: None)

    codes = dictionary.encode(states)
    assert (codes != 0).sum(1).max() == 4
    assert (codes @ dictionary.decoder + dictionary.sae.b_dec - states).square().mean() < 0.2 * states.var(0).mean()
