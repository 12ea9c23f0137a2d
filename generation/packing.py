"""Linear layers that keep a checkpoint's 16-bit weights in 16 bits on an x86 CPU, and compute in float32.

Float32 would only pad such weights with zeros. FBGEMM lays them out for its kernel and widens them as it multiplies,
which halves the model's memory and what each pass must read.
"""

import ctypes
import mmap
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from accelerate import init_empty_weights
from torch import Tensor, nn

# Layers that take the same input, and so are multiplied as one.
SIBLINGS = (
    ("q_proj", "k_proj", "v_proj"),
    ("gate_proj", "up_proj"),
    ("in_proj_qkv", "in_proj_z", "in_proj_a", "in_proj_b"),
)
SIXTEEN_BITS = {"BF16": torch.bfloat16, "F16": torch.float16}

# float16 holds a bfloat16 value exactly, unless it is huge or under 2**-17. A tiny one moves by this much at most.
LARGEST_CHANGE = 2.0**-25
CHECKED_ROWS = 7  # FBGEMM has a kernel for each number of rows, so seven use more than one
TOLERANCE = 1e-4  # of the check, relative to the largest product


class PackedWeights:
    """The weights of one layer, or of siblings. Calling it gives all their outputs side by side."""

    def __init__(self, weight: Tensor, bias: Tensor | None, sizes: list[int]) -> None:
        self.width, self.sizes = weight.shape[1], sizes
        self._packed = torch.ops.quantized.linear_prepack_fp16(weight, bias)
        self._multiply = torch.ops.quantized.linear_dynamic_fp16.op
        self._latest: tuple[Tensor, Sequence[Tensor]] | None = None

    def __call__(self, inputs: Tensor) -> Tensor:
        return self._multiply(inputs, self._packed)

    def __deepcopy__(self, _memo: dict) -> "PackedWeights":
        return self

    def output(self, index: int, inputs: Tensor) -> Tensor:
        """The first sibling to be called computes the outputs of all."""
        if len(self.sizes) == 1:
            return self(inputs)
        latest = self._latest
        if latest is None or latest[0] is not inputs or index == 0:
            latest = inputs, self(inputs).split_with_sizes(self.sizes, -1)
        self._latest = latest if index < len(self.sizes) - 1 else None
        return latest[1][index]

    def unpacked(self, index: int) -> tuple[Tensor, Tensor | None]:
        weight, bias = torch.ops.quantized.linear_unpack_fp16(self._packed)
        return weight.split(self.sizes)[index], None if bias is None else bias.split(self.sizes)[index]


class PackedLinear(nn.Module):
    """Stands in for `nn.Linear`, without gradients. `weight` and `bias` are float32 copies."""

    def __init__(self, weights: PackedWeights, index: int) -> None:
        super().__init__()
        self.weights, self.index = weights, index
        self.in_features, self.out_features = weights.width, weights.sizes[index]

    def forward(self, inputs: Tensor) -> Tensor:
        return self.weights.output(self.index, inputs)

    @property
    def weight(self) -> Tensor:
        return self.weights.unpacked(self.index)[0]

    @property
    def bias(self) -> Tensor | None:
        return self.weights.unpacked(self.index)[1]

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        for name, value in zip(("weight", "bias"), self.weights.unpacked(self.index), strict=True):
            if value is not None:
                destination[prefix + name] = value.clone()


def can_pack() -> bool:
    return torch.backends.quantized.engine in ("x86", "fbgemm")


def pack_children(parent: nn.Module, replaced: Callable[[Tensor], None] = lambda _: None) -> None:
    """Replace those of a module's own linear layers that packing leaves the same. `replaced` gets each old weight."""
    layers = {name: child for name, child in parent.named_children() if type(child) is nn.Linear}
    present = [names for names in SIBLINGS if layers.keys() >= set(names)]
    groups = [names for names in present if len({layers[name].bias is None for name in names}) == 1]
    alone = [(name,) for name in layers if not any(name in names for names in groups)]
    for names in [*groups, *alone]:
        if weights := _packed([layers[name] for name in names]):
            for index, name in enumerate(names):
                setattr(parent, name, PackedLinear(weights, index))
                replaced(layers[name].weight)


@torch.no_grad()
def _packed(layers: Sequence[nn.Linear]) -> PackedWeights | None:
    """None unless float16 holds the weights, and the packed layer's products equal the plain ones."""
    if not (can_pack() and layers[0].weight.is_cpu):
        return None
    weight = torch.cat([layer.weight for layer in layers]).float()
    if not all((rows.half() - rows).abs().max() <= LARGEST_CHANGE for rows in weight.split(64)):
        return None
    bias = None if layers[0].bias is None else torch.cat([layer.bias for layer in layers]).float()
    inputs = torch.randn(CHECKED_ROWS, weight.shape[1], generator=torch.Generator().manual_seed(0))
    expected = nn.functional.linear(inputs, weight, bias)
    packed = PackedWeights(weight, bias, [layer.out_features for layer in layers])
    return packed if (packed(inputs) - expected).abs().max() <= TOLERANCE * expected.abs().max() else None


def packs_on_loading(name: str) -> bool:
    """Whether a checkpoint's tensor of this name is expected to stay in 16 bits."""
    return name.endswith("proj.weight") and "experts" not in name


def pack_model(module: Any) -> None:
    """Make a freshly loaded model a float32 one with packed blocks, without ever holding its weights twice."""
    for parent in list(module.get_decoder().modules()):
        pack_children(parent, _release)
    for parameter in module.parameters():
        if parameter.dtype in SIXTEEN_BITS.values():
            stored, parameter.data = parameter.data, parameter.data.float()
            _release(stored)
    # Constants that the model works out for itself, such as Gemma's embedding scale, were rounded to 16 bits.
    with init_empty_weights(include_buffers=False):
        fresh = type(module)._from_config(module.config, dtype=torch.float32)
    for name, owner in fresh.named_modules():
        for constant in owner._non_persistent_buffers_set:
            setattr(module.get_submodule(name), constant, getattr(owner, constant))


def _release(weight: Tensor) -> None:
    """Give up the pages of a weight that is never read again. They would stay while any of the file is mapped."""
    start = -(-weight.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
    length = (weight.data_ptr() + weight.nbytes - start) // mmap.PAGESIZE * mmap.PAGESIZE
    if sys.platform == "linux" and length > 0 and weight.is_contiguous():
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_DONTNEED)
