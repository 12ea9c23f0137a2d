"""Quicker ways to the results of a model's linear layers, norms and attention layers.

With few sequences, a step spends as long on calling operations as on their arithmetic. A shortcut is a plain function
stored on a module under its child's name, where the stock `forward` finds it ahead of the child.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from generation.engine import rotary
from generation.packing import PackedLinear, pack_children

CALLED_DIRECTLY = ("self_attn", "linear_attn", "mlp", "act_fn")


def add_shortcuts(model: Any) -> None:
    decoder, float32_on_cpu = model.get_decoder(), model.device.type == "cpu" and model.dtype == torch.float32
    for parent in [model, *decoder.modules()]:
        if float32_on_cpu:
            pack_children(parent)
        shortcuts = vars(parent)
        for name, child in parent.named_children():
            if isinstance(child, PackedLinear):
                shortcuts[name] = partial(child.weights.output, child.index)
            elif type(child).__name__.endswith("RMSNorm"):
                shortcuts[name] = _short_norm(child) if float32_on_cpu else _fused_norm(child)
            elif name in CALLED_DIRECTLY:
                shortcuts[name] = child.forward
    if float32_on_cpu:
        _shorten_blocks(decoder)
        model.forward = partial(_without_overrides, model.forward)


def _shorten_blocks(decoder: Any) -> None:
    rotates = decoder.config.model_type in rotary.ARCHITECTURES
    if rotates:
        vars(decoder)["rotary_emb"] = partial(rotary.rotations, decoder.rotary_emb)
    for block in decoder.layers:
        children = dict(block.named_children())
        if rotates:
            vars(block)["self_attn"] = rotary.RotaryAttention(children["self_attn"])
        if hasattr(children["mlp"], "gate_proj"):
            vars(block)["mlp"] = partial(_gated, children["mlp"])


def _gated(mlp: Any, inputs: Tensor) -> Tensor:
    """Multiplies in place. A second tensor of this size would come as fresh pages from the system at every layer."""
    return mlp.down_proj(mlp.act_fn(mlp.gate_proj(inputs)).mul_(mlp.up_proj(inputs)))


def _without_overrides(forward: Callable[..., Any], **inputs: Any) -> Any:
    """torch asks packed weights for `__torch_function__` at each product, which takes longer than a small one does."""
    with torch._C.DisableTorchFunction():
        return forward(**inputs)


def _gain_and_epsilon(norm: Any) -> tuple[Tensor, float]:
    """Some models store the gain and some the gain less one. A large constant input comes out as the gain itself."""
    gain = norm(torch.full(norm.weight.shape, 4096.0, device=norm.weight.device)).detach()
    return gain, norm.eps if hasattr(norm, "eps") else norm.variance_epsilon


def _fused_norm(norm: Any) -> Callable[[Tensor], Tensor]:
    (gain, epsilon), shape, dtype = _gain_and_epsilon(norm), tuple(norm.weight.shape), norm.weight.dtype
    if torch.equal(rounded := gain.to(dtype), gain):
        return lambda inputs: torch.rms_norm(inputs, shape, rounded, epsilon)
    return lambda inputs: torch.rms_norm(inputs.float(), shape, gain, epsilon).to(dtype)


def _short_norm(norm: Any) -> Callable[[Tensor], Tensor]:
    """In four operations. On a CPU, `rms_norm` is made of twice as many."""
    gain, epsilon = _gain_and_epsilon(norm)
    gain, floor = gain * len(gain) ** 0.5, torch.tensor([(len(gain) * epsilon) ** 0.5])
    return lambda inputs: (inputs * gain).div_(torch.linalg.vector_norm(inputs, 2, -1, True).hypot_(floor))
