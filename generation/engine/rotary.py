"""An attention layer's projections and rotary embedding, in a third of the stock layer's operations.

Queries and keys are rotated together, and come out in the layout that `attention.attend` reads without copying.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from generation.packing import PackedLinear

# Their attention layers rotate whole heads, and differ only in a norm on each head and a sliding window.
ARCHITECTURES = ("llama", "qwen2", "qwen3", "qwen3_moe", "gemma3_text")


def rotations(stock: Callable[..., tuple[Tensor, Tensor]], *inputs: Any, **options: Any) -> tuple[Tensor, Tensor]:
    """What the first and the second half of a head add to both halves of the rotated one: (tokens, 2, size / 2)."""
    cos, sin = (table[0].chunk(2, dim=-1)[0] for table in stock(*inputs, **options))
    return torch.stack([cos, sin], dim=1), torch.stack([-sin, cos], dim=1)


class RotaryAttention:
    """Takes the place of a stock layer whose `position_embeddings` come from `rotations`."""

    def __init__(self, layer: Any) -> None:
        self._layer, self._size = layer, layer.head_dim
        self._heads, self._key_heads = layer.config.num_attention_heads, layer.config.num_key_value_heads
        self._window, self._normed = getattr(layer, "sliding_window", None), hasattr(layer, "q_norm")
        packed = dict(layer.named_children())["q_proj"]
        joined = isinstance(packed, PackedLinear) and len(packed.weights.sizes) == 3
        self._project = packed.weights if joined else self._project_apart

    def _project_apart(self, hidden: Tensor) -> Tensor:
        return torch.cat([self._layer.q_proj(hidden), self._layer.k_proj(hidden), self._layer.v_proj(hidden)], dim=-1)

    def __call__(self, hidden_states: Tensor, position_embeddings: tuple[Tensor, Tensor], **_: Any) -> tuple:
        layer, size, heads, key_heads = self._layer, self._size, self._heads, self._key_heads
        projected = self._project(hidden_states)  # (1, tokens, all heads * size): queries, keys, values
        _, tokens, width = projected.shape
        if self._normed:
            query, key = projected.view(tokens, -1, size).split_with_sizes([heads, key_heads, key_heads], 1)[:2]
            query.copy_(layer.q_norm(query))
            key.copy_(layer.k_norm(key))

        # One strided view costs less than the slices, views and transposes that would give it.
        turning, half = heads + key_heads, size // 2
        halves = (turning, tokens, 1, half), (size, width, 0, 1)
        first, second = projected.as_strided(*halves, 0), projected.as_strided(*halves, half)
        value = projected.as_strided((1, key_heads, tokens, size), (0, size, width, 1), turning * size)
        rotated = torch.mul(first, position_embeddings[0], out=projected.new_empty(turning, tokens, 2, half))
        rotated.addcmul_(second, position_embeddings[1])

        query, key = rotated.view(1, turning, tokens, size).split_with_sizes([heads, key_heads], 1)
        output = layer.attend(query, key, value, layer.scaling, self._window)
        return layer.o_proj(output.reshape(1, tokens, -1)), None
