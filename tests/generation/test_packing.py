import pytest
import torch

from generation import packing
from generation.models import load_model
from tests.tiny_models import ARCHITECTURES, save_tiny_model, tiny_folder

pytestmark = pytest.mark.skipif(not packing.can_pack(), reason="FBGEMM needs an x86 processor")
IDS = torch.arange(4, 44).view(2, 20)


def kinds_of_layer(model):
    return {type(layer) for layer in model.decoder.modules()} & {torch.nn.Linear, packing.PackedLinear}


def assert_equals_stock(model):
    stock = load_model(model.folder, device="cpu", dtype=torch.float32)
    assert kinds_of_layer(stock) == {torch.nn.Linear}
    assert model.dtype == model.config.dtype == torch.float32
    torch.testing.assert_close(dict(model.module.named_buffers()), dict(stock.module.named_buffers()), rtol=0, atol=0)
    torch.testing.assert_close(model.module.state_dict(), stock.module.state_dict(), rtol=0, atol=2**-25)
    torch.testing.assert_close(model.module(IDS).logits, stock.module(IDS).logits, rtol=0, atol=2e-5)


@pytest.mark.parametrize("architecture", [*ARCHITECTURES, "qwen2"])
def test_a_packed_model_is_the_stock_float32_one(architecture):
    model = load_model(tiny_folder(architecture, stored_as=torch.bfloat16), device="cpu")
    assert kinds_of_layer(model) == {packing.PackedLinear}
    assert_equals_stock(model)


def test_tied_float16_weights_of_many_pages_survive_giving_up_the_file(tmp_path):
    save_tiny_model(tmp_path, stored_as=torch.float16, tie_word_embeddings=True, hidden_size=128)
    model = load_model(tmp_path, device="cpu")
    assert model.module.get_output_embeddings().weight is model.module.get_input_embeddings().weight
    assert_equals_stock(model)


def test_weights_that_float16_cannot_hold_stay_plain():
    layers = torch.nn.Sequential(*(torch.nn.Linear(8, 8) for _ in range(3)))
    for layer in layers[1:]:
        layer.weight.data = layer.weight.data.half().float()
    layers[2].weight.data[0, 0] = 2.0**17
    packing.pack_children(layers)
    assert list(map(type, layers)) == [torch.nn.Linear, packing.PackedLinear, torch.nn.Linear]


def test_a_wrong_kernel_leaves_the_layers_plain(monkeypatch):
    multiply = packing.PackedWeights.__call__
    monkeypatch.setattr(packing.PackedWeights, "__call__", lambda weights, inputs: multiply(weights, inputs) * 1.001)
    model = load_model(tiny_folder(stored_as=torch.bfloat16), device="cpu")
    assert kinds_of_layer(model) == {torch.nn.Linear}
    assert_equals_stock(model)
