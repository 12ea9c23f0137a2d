"""Quicker ways to the results of a model's linear layers and norms.

With few sequences, a step spends as long in Python as in arithmetic. A shortcut is a plain function stored on a module
under its child's name, where the stock `forward` finds it ahead of the child.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

# Layers that take the same input.
SIBLINGS = (
    ("q_proj", "k_proj", "v_proj"),
    ("gate_proj", "up_proj"),
    ("in_proj_qkv", "in_proj_z", "in_proj_a", "in_proj_b"),
)
CALLED_DIRECTLY = ("self_attn", "linear_attn", "mlp", "act_fn")

# float16 holds a bfloat16 value exactly, unless it is huge or under 2**-17. A tiny one moves by this much at most.
LARGEST_CHANGE = 2.0**-25


def add_shortcuts(model: Any) -> None:
    for parent in [model, *model.get_decoder().modules()]:
        children, shortcuts = dict(parent.named_children()), vars(parent)
        packable = {name for name, child in children.items() if _packable(child)}
        for names in SIBLINGS:
            if packable.issuperset(names) and len({children[name].bias is None for name in names}) == 1:
                joined = _Joined([children.pop(name) for name in names])
                shortcuts.update({name: partial(joined.part, index) for index, name in enumerate(names)})
        for name, child in children.items():
            if name in packable:
                shortcuts[name] = _packed([child])
            elif type(child).__name__.endswith("RMSNorm"):
                shortcuts[name] = _fused_norm(child)
            elif name in CALLED_DIRECTLY:
                shortcuts[name] = child.forward


def _packable(layer: torch.nn.Module) -> bool:
    if type(layer) is not torch.nn.Linear or torch.backends.quantized.engine not in ("x86", "fbgemm"):
        return False
    if not layer.weight.is_cpu or layer.weight.dtype != torch.float32:
        return False
    return all((rows.half().float() - rows).abs().max() <= LARGEST_CHANGE for rows in layer.weight.split(256))


def _packed(layers: Sequence[torch.nn.Linear]) -> Callable[[Tensor], Tensor]:
    """Published checkpoints hold 16-bit weights, which float32 only pads with zeros.

    FBGEMM keeps them in 16 bits, laid out for its kernel, and multiplies and sums in float32. That halves the memory
    that each step reads.
    """
    bias = None if layers[0].bias is None else torch.cat([layer.bias for layer in layers])
    weights = torch.ops.quantized.linear_prepack_fp16(torch.cat([layer.weight for layer in layers]), bias)
    multiply = torch.ops.quantized.linear_dynamic_fp16.op
    return lambda inputs: multiply(inputs, weights)


class _Joined:
    """The first sibling to be called computes the outputs of all."""

    def __init__(self, layers: Sequence[torch.nn.Linear]) -> None:
        self._multiply, self._sizes = _packed(layers), [layer.out_features for layer in layers]
        self._inputs: Tensor | None = None
        self._outputs: dict[int, Tensor] = {}

    def part(self, index: int, inputs: Tensor) -> Tensor:
        if inputs is not self._inputs:
            self._outputs = dict(enumerate(self._multiply(inputs).split_with_sizes(self._sizes, -1)))
        output = self._outputs.pop(index)
        self._inputs = inputs if self._outputs else None
        return output


def _fused_norm(norm: Any) -> Callable[[Tensor], Tensor]:
    """Some models store the gain and some the gain less one. A large constant input comes out as the gain itself."""
    shape, dtype = tuple(norm.weight.shape), norm.weight.dtype
    gain = norm(torch.full(shape, 4096.0, device=norm.weight.device)).detach()
    epsilon = norm.eps if hasattr(norm, "eps") else norm.variance_epsilon
    if torch.equal(rounded := gain.to(dtype), gain):
        return lambda inputs: torch.rms_norm(inputs, shape, rounded, epsilon)
    return lambda inputs: torch.rms_norm(inputs.float(), shape, gain, epsilon).to(dtype)
