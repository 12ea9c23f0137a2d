"""Attention over the paged cache, for rows of any lengths and with no padding between them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, scaled_dot_product_attention

from generation.engine.batch import Batch


def attend(batch: Batch, query: Tensor, keys: Tensor, values: Tensor, scale: float, window: int | None) -> Tensor:
    """query: (tokens, heads, size); keys: (pages, key heads, size, page); values: (pages, key heads, page, size)."""
    single = int((batch.host.counts == 1).sum())
    parts = [_attend_singly(batch, query[:single] * scale, keys, values, window)] if single else []
    for segment in range(single, len(batch.segments)):
        start, count = batch.host.starts[segment], batch.host.counts[segment]
        pages, visible = _segment_view(batch, segment, window, keys)
        past = visible.shape[1]
        output = scaled_dot_product_attention(
            query[None, start : start + count].transpose(1, 2),
            keys[pages].permute(1, 0, 3, 2).flatten(1, 2)[None, :, :past].contiguous(),
            values[pages].transpose(0, 1).flatten(1, 2)[None, :, :past],
            visible,
            scale=scale,
            enable_gqa=True,
        )
        parts.append(output[0].transpose(0, 1))
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def _segment_view(batch: Batch, segment: int, window: int | None, keys: Tensor) -> tuple[Tensor, Tensor]:
    """The pages that a segment of several tokens reads, and its additive (tokens, positions) mask."""
    if (key := (segment, window, keys.device)) not in batch.memo:
        row, count = batch.segments[segment]
        page_tokens, end = keys.shape[3], row.fed + count
        first = max(0, row.fed - window + 1) // page_tokens if window else 0
        distance = torch.arange(row.fed, end)[:, None] - torch.arange(first * page_tokens, end)
        hidden = (distance < 0) | (distance >= (window or end))
        mask = torch.zeros(hidden.shape, dtype=keys.dtype).masked_fill_(hidden, -torch.inf)
        pages = torch.tensor(row.pages[first : (end - 1) // page_tokens + 1])
        batch.memo[key] = pages.to(keys.device), mask.to(keys.device)
    return batch.memo[key]


class _Visits(NamedTuple):
    """A visit is one token reading one page."""

    tokens: Tensor  # (visits,)
    counts: Tensor  # (tokens,)
    hidden: Tensor  # (visits, 1, page)
    key_rows: Tensor  # (visits * heads * size,)
    key_bags: Tensor
    value_rows: Tensor  # (visits * heads * page,)
    value_bags: Tensor


def _attend_singly(batch: Batch, query: Tensor, keys: Tensor, values: Tensor, window: int | None) -> Tensor:
    """One token for each row.

    A page's scores are a weighted sum of the rows of its transposed keys, and its output is one of the rows of its
    values. `embedding_bag` does such sums in place at the speed of memory, where a padded matrix product would read
    as far as the longest row for all of them.
    """
    tokens, heads, size = query.shape
    page = keys.shape[3]
    if (key := ("visits", window, keys.device)) not in batch.memo:
        batch.memo[key] = _plan_visits(batch, tokens, heads, window, keys)
    visits = batch.memo[key]

    weights = query.index_select(0, visits.tokens).reshape(-1)
    scores = embedding_bag(
        visits.key_rows, keys.view(-1, page), visits.key_bags, mode="sum", per_sample_weights=weights
    )
    scores = scores.view(-1, heads, page).float().masked_fill_(visits.hidden, -torch.inf)
    peaks = torch.segment_reduce(scores.amax(-1), "max", lengths=visits.counts, unsafe=True)
    scores.sub_(peaks.index_select(0, visits.tokens)[..., None]).exp_()

    weights = scores.view(-1).to(values.dtype)
    sums = embedding_bag(
        visits.value_rows, values.view(-1, size), visits.value_bags, mode="sum", per_sample_weights=weights
    )
    output = scores.new_zeros(tokens, heads, size).index_add_(0, visits.tokens, sums.view(-1, heads, size).float())
    totals = torch.segment_reduce(scores.sum(-1), "sum", lengths=visits.counts, unsafe=True)
    return output.div_(totals[..., None]).to(query.dtype)


def _plan_visits(batch: Batch, tokens: int, heads: int, window: int | None, keys: Tensor) -> _Visits:
    _, key_heads, size, page = keys.shape
    last = batch.host.positions[:tokens]
    first = np.maximum(0, last - window + 1) if window else np.zeros_like(last)
    counts = last // page - first // page + 1
    owner = np.repeat(np.arange(tokens), counts)
    nth_page = np.arange(len(owner)) - (np.cumsum(counts) - counts - first // page)[owner]
    positions = nth_page[:, None] * page + np.arange(page)
    hidden = (positions < first[owner, None]) | (positions > last[owner, None])
    pages = batch.host.pages[batch.host.page_lists[owner] + nth_page]
    blocks = (pages[:, None] * key_heads + np.arange(heads) // (heads // key_heads)).reshape(-1, 1)
    bags = np.arange(len(blocks))
    arrays = (
        (owner, counts, hidden[:, None])
        + ((blocks * size + np.arange(size)).ravel(), bags * size)
        + ((blocks * page + np.arange(page)).ravel(), bags * page)
    )
    return _Visits(*(torch.from_numpy(array).to(keys.device) for array in arrays))
