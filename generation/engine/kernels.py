"""Triton kernels for attention and the delta rule.

They read every length from the batch's device buffer, so one captured graph serves all passes of one size, whatever
their sequences.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from generation.engine.batch import Batch


def attend(batch: Batch, query: Tensor, keys: Tensor, values: Tensor, scale: float, window: int | None) -> Tensor:
    """As `attention.attend`."""
    query = query.transpose(1, 2).contiguous()
    _, tokens, heads, size = query.shape
    _, key_heads, _, page = keys.shape
    fields, group = batch.on(query.device), heads // key_heads
    output = torch.empty_like(query)
    with torch.cuda.device_of(query):
        _attend[tokens, key_heads](
            *(query, keys, values, output, fields.positions, fields.table_starts, fields.block_tables),
            *(scale, window or 1 << 30, key_heads, group, max(16, triton.next_power_of_2(group)), size, page),
            num_stages=2 if size * keys.itemsize <= 512 else 1,
        )
    return output


# Views into the batch's buffer are aligned by chance, and each pattern of alignment would be compiled apart.
@triton.jit(do_not_specialize=["positions", "table_starts", "block_tables", "window"])
def _attend(  # type: ignore[no-untyped-def]
    query, keys, values, output, positions, table_starts, block_tables, scale, window,
    KEY_HEADS: tl.constexpr, GROUP: tl.constexpr, LANES: tl.constexpr, SIZE: tl.constexpr, PAGE: tl.constexpr,
):  # fmt: skip
    """One token, and all the query heads that share one key head, with a running softmax over its pages."""
    token, head = tl.program_id(0), tl.program_id(1)
    lanes, dims, offsets = tl.arange(0, LANES), tl.arange(0, SIZE), tl.arange(0, PAGE)
    at = ((token * KEY_HEADS + head) * GROUP + lanes[:, None]) * SIZE + dims[None, :]
    q = tl.load(query + at, mask=lanes[:, None] < GROUP, other=0.0)
    last = tl.load(positions + token).to(tl.int32)
    first = tl.maximum(last - window + 1, 0)
    block_table = block_tables + tl.load(table_starts + token)

    peak = tl.full([LANES], float("-inf"), tl.float32)
    total = tl.zeros([LANES], tl.float32)
    summed = tl.zeros([LANES, SIZE], tl.float32)
    for nth in range(first // PAGE, last // PAGE + 1):
        block = (tl.load(block_table + nth) * KEY_HEADS + head) * (SIZE * PAGE)
        k = tl.load(keys + block + dims[:, None] * PAGE + offsets[None, :])
        v = tl.load(values + block + offsets[:, None] * SIZE + dims[None, :])
        position = nth * PAGE + offsets
        visible = (position >= first) & (position <= last)
        scores = tl.where(visible[None, :], tl.dot(q, k, input_precision="ieee") * scale, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        total = total * fade + tl.sum(weights, 1)
        summed = summed * fade[:, None] + tl.dot(weights.to(v.dtype), v, input_precision="ieee")
        peak = new_peak
    tl.store(output + at, (summed / total[:, None]).to(q.dtype), mask=lanes[:, None] < GROUP)


def delta_rule(
    batch: Batch, query: Tensor, key: Tensor, value: Tensor, log_decay: Tensor, rate: Tensor, memories: Tensor
) -> Tensor:
    """As `recurrent.delta_rule`. Query, key and value are slices of one tensor's columns."""
    _, heads, key_size, value_size = memories.shape
    fields, columns = batch.on(query.device), min(32, value_size)
    output = torch.zeros(value.shape, device=value.device)
    with torch.cuda.device_of(query):
        _delta_rule[len(fields.starts), heads, value_size // columns](
            *(query, key, value, log_decay, rate, memories, output, fields.starts, fields.counts, fields.segment_slots),
            *(key_size**-0.5, query.stride(0), heads, heads // key.shape[1], key_size, value_size, columns),
            num_warps=2,
        )
    return output


@triton.jit(do_not_specialize=["starts", "counts", "slots"])
def _delta_rule(  # type: ignore[no-untyped-def]
    query, key, value, log_decay, rate, memories, output, starts, counts, slots, scale,
    STRIDE: tl.constexpr, HEADS: tl.constexpr, REPEATS: tl.constexpr,
    KEY_SIZE: tl.constexpr, VALUE_SIZE: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """Some columns of one head's state, held in registers while one segment's tokens go by."""
    segment, head = tl.program_id(0), tl.program_id(1)
    start, count = tl.load(starts + segment).to(tl.int32), tl.load(counts + segment).to(tl.int32)
    if count > 0:
        dims, columns = tl.arange(0, KEY_SIZE), tl.program_id(2) * COLUMNS + tl.arange(0, COLUMNS)
        block = (tl.load(slots + segment) * HEADS + head) * (KEY_SIZE * VALUE_SIZE)
        at = memories + block + dims[:, None] * VALUE_SIZE + columns[None, :]
        memory = tl.load(at)
        for token in range(start, start + count):
            q = tl.load(query + token * STRIDE + head // REPEATS * KEY_SIZE + dims)
            k = tl.load(key + token * STRIDE + head // REPEATS * KEY_SIZE + dims)
            v = tl.load(value + token * STRIDE + head * VALUE_SIZE + columns)
            q *= scale * tl.rsqrt(tl.sum(q * q) + 1e-6)
            k *= tl.rsqrt(tl.sum(k * k) + 1e-6)
            memory *= tl.exp(tl.load(log_decay + token * HEADS + head))
            correction = (v - tl.sum(memory * k[:, None], 0)) * tl.load(rate + token * HEADS + head)
            memory += k[:, None] * correction[None, :]
            tl.store(output + (token * HEADS + head) * VALUE_SIZE + columns, tl.sum(memory * q[:, None], 0))
        tl.store(at, memory)
