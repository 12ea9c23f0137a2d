"""Qwen3.5's linear attention (a gated delta rule) over packed sequences, each with its own slot in the cache.

The stock layer takes a padded batch and allocates its state anew at each step. This one drives the stock layer's
weights and submodules, and updates the state in place.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import silu, softplus

from generation.engine.batch import Batch

BLOCK_BYTES = 4 << 20  # States are updated in blocks that stay in the processor's cache between three sweeps.

DeltaRule = Callable[[Batch, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor], Tensor]


def mix(layer: Any, hidden: Tensor, batch: Batch, recent: Tensor, memories: Tensor, rule: DeltaRule) -> Tensor:
    """hidden: (tokens, width); recent: (slots, taps - 1, channels); memories: (slots, heads, key size, value size)."""
    mixed = _convolve(layer, layer.in_proj_qkv(hidden), batch, recent)
    query, key, value = mixed.split([layer.key_dim, layer.key_dim, layer.value_dim], dim=-1)
    output = rule(
        batch,
        query.unflatten(-1, (-1, layer.head_k_dim)),
        key.unflatten(-1, (-1, layer.head_k_dim)),
        value.unflatten(-1, (-1, layer.head_v_dim)),
        softplus(layer.in_proj_a(hidden).float() + layer.dt_bias) * layer.decay_rates,
        layer.in_proj_b(hidden).float().sigmoid(),
        memories,
    )
    gate = layer.in_proj_z(hidden).view(output.shape)
    return layer.out_proj(layer.norm(output.to(hidden.dtype), gate).flatten(1))


def prepare(layer: Any) -> None:
    """Keep on the engine's copy of a layer what does not change between passes."""
    layer.decay_rates = -layer.A_log.float().exp()
    layer.tap_weights = layer.conv1d.weight[:, 0].T.float().contiguous()


def _convolve(layer: Any, inputs: Tensor, batch: Batch, recent: Tensor) -> Tensor:
    fields = batch.on(inputs.device)
    window = torch.cat([recent.index_select(0, fields.segment_slots).flatten(0, 1), inputs])
    recent.index_copy_(0, fields.segment_slots, window.index_select(0, fields.kept).view(-1, *recent.shape[1:]))
    *earlier, current = layer.tap_weights
    output = inputs * current
    for taps, weights in zip(fields.taps.view(len(inputs), -1).T, earlier, strict=False):
        output.addcmul_(window.index_select(0, taps), weights)
    return silu(output, inplace=True)


def delta_rule(
    batch: Batch, query: Tensor, key: Tensor, value: Tensor, log_decay: Tensor, rate: Tensor, memories: Tensor
) -> Tensor:
    """query, key: (tokens, key heads, size); value: (tokens, heads, size); log_decay, rate: (tokens, heads)."""
    from transformers.models.qwen3_5.modeling_qwen3_5 import l2norm, torch_chunk_gated_delta_rule

    repeats = value.shape[1] // key.shape[1]
    query, key = (l2norm(part).repeat_interleave(repeats, dim=1) for part in (query, key))
    output = torch.empty(value.shape, device=value.device)
    host, decodes = batch.host, batch.decodes
    if decodes:
        pairs = torch.stack([key[:decodes], query[:decodes] * query.shape[-1] ** -0.5], dim=2)
        decay = log_decay[:decodes].exp()[..., None, None]
        for span, slots in _blocks(batch, decodes, max(1, BLOCK_BYTES // memories[0].nbytes)):
            output[span] = _step(memories[slots], pairs[span], value[span], decay[span], rate[span, :, None])
    for start, count, slot in zip(
        host.starts[decodes:], host.counts[decodes:], host.segment_slots[decodes:], strict=True
    ):
        parts = [part[None, start : start + count] for part in (query, key, value, log_decay, rate)]
        output[None, start : start + count], memories[None, slot] = torch_chunk_gated_delta_rule(
            *parts[:3], g=parts[3], beta=parts[4], initial_state=memories[None, slot], output_final_state=True
        )
    return output


def _step(memory: Tensor, pairs: Tensor, value: Tensor, decay: Tensor, rate: Tensor) -> Tensor:
    """Advance (sequences, heads, key size, value size) by one token. `pairs` stacks each key and query."""
    key, query = pairs.unbind(2)
    recalled, answer = (pairs @ memory.mul_(decay)).unbind(2)
    correction = (value - recalled).mul_(rate)
    memory.addcmul_(key[..., None], correction[..., None, :])
    return answer.addcmul_((key * query).sum(-1, keepdim=True), correction)


def _blocks(batch: Batch, decodes: int, most: int) -> list[tuple[slice, slice]]:
    """Runs of decodes whose slots are adjacent, so that their states form one view."""
    if "blocks" not in batch.memo:
        slots = batch.host.segment_slots[:decodes]
        edges = [0, *(np.flatnonzero(np.diff(slots) != 1) + 1), decodes]
        spans = [
            (at, min(at + most, end))
            for run, end in zip(edges, edges[1:], strict=False)
            for at in range(run, end, most)
        ]
        batch.memo["blocks"] = [(slice(at, end), slice(slots[at], slots[end - 1] + 1)) for at, end in spans]
    return batch.memo["blocks"]
