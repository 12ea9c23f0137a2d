"""Attention over the paged cache, for sequences of any lengths and with no padding between them."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from generation.engine.batch import Batch

WASTED_PAGES = 16  # of padding in a softmax, beyond which shorter sequences get a softmax of their own


def store(batch: Batch, key: Tensor, value: Tensor, keys: Tensor, values: Tensor) -> None:
    """Write this pass's (1, key heads, tokens, size) keys and values into their pages."""
    if (name := ("places", keys.device)) not in batch.memo:
        fields, (_, heads, size, page) = batch.on(keys.device), keys.shape
        dims, offsets = torch.arange(size, device=keys.device), fields.write_offsets[:, None]
        blocks = (fields.write_pages * heads + torch.arange(heads, device=keys.device)[:, None])[None, ..., None]
        batch.memo[name] = (blocks * size + dims) * page + offsets, (blocks * page + offsets) * size + dims
    key_places, value_places = batch.memo[name]
    keys.put_(key_places, key)
    values.put_(value_places, value)


def attend(batch: Batch, query: Tensor, keys: Tensor, values: Tensor, scale: float, window: int | None) -> Tensor:
    """Takes a (1, heads, tokens, size) query and gives (1, tokens, heads, size).

    keys: (pages, key heads, size, page); values: (pages, key heads, page, size).
    """
    parts = [_attend_decodes(batch, query, keys, values, scale, window)] if batch.decodes else []
    for segment in range(batch.decodes, len(batch.segments)):
        start, count = batch.host.starts[segment], batch.host.counts[segment]
        pages, visible = _segment_view(batch, segment, window, keys)
        past = visible.shape[1]
        output = scaled_dot_product_attention(
            query[:, :, start : start + count],
            keys.index_select(0, pages).permute(1, 0, 3, 2).flatten(1, 2)[None, :, :past].contiguous(),
            values.index_select(0, pages).transpose(0, 1).flatten(1, 2)[None, :, :past],
            visible,
            scale=scale,
            enable_gqa=True,
        )
        parts.append(output.transpose(1, 2))
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)


def _segment_view(batch: Batch, segment: int, window: int | None, keys: Tensor) -> tuple[Tensor, Tensor]:
    """The pages that a prefill segment reads, and its additive (tokens, positions) mask."""
    if (key := (segment, window, keys.device)) not in batch.memo:
        sequence, count = batch.segments[segment]
        page_tokens, end = keys.shape[3], sequence.cached_tokens + count
        first = max(0, sequence.cached_tokens - window + 1) // page_tokens if window else 0
        distance = torch.arange(sequence.cached_tokens, end)[:, None] - torch.arange(first * page_tokens, end)
        hidden = (distance < 0) | (distance >= (window or end))
        mask = torch.zeros(hidden.shape, dtype=keys.dtype).masked_fill_(hidden, -torch.inf)
        pages = torch.tensor(sequence.block_table[first : (end - 1) // page_tokens + 1])
        batch.memo[key] = pages.to(keys.device), mask.to(keys.device)
    return batch.memo[key]


class _Visits(NamedTuple):
    """A visit is one head of one token reading one page. Scores have a row for each, and rows of padding between."""

    queries: Tensor  # (visits,) rows of the query
    key_rows: Tensor  # (visits * size,)
    key_bags: Tensor  # (score rows,): empty for padding
    score_rows: Tensor  # (visits,) by token and head
    value_rows: Tensor  # (visits * page,)
    value_bags: Tensor  # (tokens * heads,)
    mask: Tensor  # (score rows, page), additive
    # Room that all layers use in turn.
    scores: Tensor  # (score rows, page)
    weights: Tensor  # their softmax
    groups: list[tuple[Tensor, Tensor]]  # views of those two for each softmax, with a row for each head of a token


def _attend_decodes(
    batch: Batch, query: Tensor, keys: Tensor, values: Tensor, scale: float, window: int | None
) -> Tensor:
    """One token for each sequence.

    A page's scores are a weighted sum of the rows of its transposed keys, and the output is one of the rows of the
    values. `embedding_bag` does such sums in place at the speed of memory, where a padded matrix product would read
    as far as the longest sequence for all of them.
    """
    (_, heads, _, size), page = query.shape, keys.shape[3]
    if (name := ("visits", window, keys.device)) not in batch.memo:
        batch.memo[name] = _plan_visits(batch, heads, window, keys)
    visits = batch.memo[name]

    queries = query.reshape(-1, size).index_select(0, visits.queries)
    products = _weighted_sums(keys.view(-1, page), visits.key_rows, visits.key_bags, queries)
    torch.add(visits.mask, products, alpha=scale, out=visits.scores)
    for scores, weights in visits.groups:
        torch.softmax(scores, -1, out=weights)
    weights = visits.weights.index_select(0, visits.score_rows)
    return _weighted_sums(values.view(-1, size), visits.value_rows, visits.value_bags, weights).view(1, -1, heads, size)


def _weighted_sums(table: Tensor, rows: Tensor, bags: Tensor, weights: Tensor) -> Tensor:
    return torch.embedding_bag(table, rows, bags, per_sample_weights=weights.view(-1))[0]


def _plan_visits(batch: Batch, heads: int, window: int | None, keys: Tensor) -> _Visits:
    (_, key_heads, size, page), host = keys.shape, batch.host
    last = host.positions[: batch.decodes]
    first = np.maximum(0, last - window + 1) if window else np.zeros_like(last)
    pages = last // page - first // page + 1
    first_rows, padded, groups = _lay_out_scores(pages, heads)

    counts = np.repeat(pages, heads)
    begins = np.cumsum(counts) - counts
    reader = np.repeat(np.arange(len(counts)), counts)
    (token, head), nth = np.divmod(reader, heads), np.arange(len(reader)) - begins[reader]
    rows = first_rows[token] + head * padded[token] + nth
    nth += first[token] // page
    blocks = host.block_tables[host.table_starts[token] + nth] * key_heads + head // (heads // key_heads)

    mask = torch.full((sum(count for count, _ in groups), page), -torch.inf)
    seen = np.maximum(first[token] - nth * page, 0), np.minimum(last[token] - nth * page, page - 1)
    mask.numpy()[rows] = _page_masks(page)[seen]
    by_row = np.argsort(rows, kind="stable")
    blocks = blocks.astype(np.int32)
    indexes = (
        (head * len(host.tokens) + token)[by_row],
        (blocks[by_row, None] * size + np.arange(size, dtype=np.int32)).ravel(),
        np.searchsorted(rows[by_row], np.arange(len(mask))) * size,
        rows,
        (blocks[:, None] * page + np.arange(page, dtype=np.int32)).ravel(),
        begins * page,
    )
    tensors = [torch.from_numpy(array).to(keys.device, torch.int32) for array in indexes]
    scores, weights = keys.new_empty(2, *mask.shape)
    sizes = [count for count, _ in groups]
    views = [
        (own_scores.view(-1, width * page), own_weights.view(-1, width * page))
        for own_scores, own_weights, (_, width) in zip(scores.split(sizes), weights.split(sizes), groups, strict=True)
    ]
    return _Visits._make([*tensors, mask.to(keys), scores, weights, views])


@cache
def _page_masks(page: int) -> np.ndarray:
    """A page's additive mask, by the first and the last of its offsets that may be seen."""
    first, last, offset = np.ogrid[:page, :page, :page]
    return np.where((first <= offset) & (offset <= last), 0, -np.inf).astype(np.float32)


def _lay_out_scores(pages: np.ndarray, heads: int) -> tuple[np.ndarray, np.ndarray, list[tuple[int, int]]]:
    """Group tokens of like length. Gives each token's first score row and padded page count, and the groups."""
    order = np.argsort(-pages, kind="stable")
    padded, width = np.empty_like(pages), pages.max()
    for place, token in enumerate(order):
        if (width - pages[token]) * (len(pages) - place) > WASTED_PAGES:
            width = pages[token]
        padded[token] = width
    first_rows = np.empty_like(pages)
    first_rows[order] = (np.cumsum(padded[order]) - padded[order]) * heads
    widths, counts = np.unique(padded, return_counts=True)
    return first_rows, padded, list(zip((widths * counts * heads).tolist(), widths.tolist(), strict=True))[::-1]
