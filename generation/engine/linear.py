"""Faster float32 linear layers on x86 processors.

Published checkpoints hold 16-bit weights, which float32 only pads with zeros. FBGEMM keeps them in 16 bits, already
packed for its kernel, and multiplies and sums in float32. That halves the memory that each step reads.
"""

import torch
from torch import Tensor

# float16 holds a bfloat16 value exactly, unless it is huge or under 2**-17. A tiny one moves by this much at most.
LARGEST_CHANGE = 2.0**-25


class PackedLinear(torch.nn.Module):
    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.quantized.linear_prepack_fp16(layer.weight, layer.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.ops.quantized.linear_dynamic_fp16(inputs, self.packed)


def pack_linear_layers(module: torch.nn.Module) -> None:
    """Replace each linear layer whose weights lose nothing by it."""
    if torch.backends.quantized.engine not in ("x86", "fbgemm"):
        return
    for parent in list(module.modules()):
        for name, child in parent.named_children():
            if type(child) is torch.nn.Linear and _packable(child.weight):
                setattr(parent, name, PackedLinear(child))


def _packable(weight: Tensor) -> bool:
    if not weight.is_cpu or weight.dtype != torch.float32:
        return False
    return all((rows.half().float() - rows).abs().max() <= LARGEST_CHANGE for rows in weight.split(256))
