import pytest
import torch
from torch.nn.functional import linear
from torch.profiler import profile

from generation.products import quick_products


@pytest.mark.parametrize("shape", [(24,), (0, 24), (3, 24), (40, 24), (2, 33, 24)])
def test_products_keep_their_values(shape):
    torch.manual_seed(0)
    inputs, weights, bias = torch.randn(*shape[:-1], 48)[..., ::2], torch.randn(50, 24), torch.randn(50)

    def products():
        others = inputs @ weights[0], inputs.double() @ weights.T.double(), inputs @ weights.repeat(2, 2)[::2, ::2].T
        return linear(inputs, weights), linear(inputs, weights, bias), inputs @ weights.T.contiguous(), *others

    with quick_products(inputs.device):
        ours = products()
    torch.testing.assert_close(ours, products())


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch was built without oneDNN")
def test_large_products_go_through_onednn():
    inputs, weights = torch.ones(64, 8), torch.ones(8, 8)
    with profile() as calls, quick_products(inputs.device):
        linear(inputs @ weights, weights)
    assert sum(call.name == "mkldnn::_linear_pointwise" for call in calls.events()) == 2
