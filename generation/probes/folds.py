"""Folds that hold out topics and templates at once.

Topics are dealt into five rows and templates into five columns. A cell of that grid is tested by a probe fitted to the
cells that share neither its row nor its column, so every pair is tested once, by a probe that saw nothing like it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from analysis.canonical import sha256
from analysis.errors import InputError
from analysis.tables import name_key
from generation.probes.pairs import Pair

SIDE = 5
FEWEST_GROUPS = 3  # one to test, one to choose the layer on, one to fit
FEWEST_TO_FIT = 3

Mask = NDArray[np.bool_]
Numbers = NDArray[np.intp]


@dataclass(frozen=True)
class Folds:
    topics: Numbers  # each pair's group
    templates: Numbers  # all zero if the pairs name none
    rows: Numbers
    columns: Numbers
    held_out: dict[str, int]  # how many topics and templates the pairs name

    @property
    def cells(self) -> Numbers:
        return self.rows * SIDE + self.columns

    def splits(self, among: Mask | None = None) -> Iterator[tuple[Mask, Mask]]:
        """The pairs to fit and the pairs to test, for each cell. Both are made of whole cells."""
        among = np.ones(len(self.rows), bool) if among is None else among
        for cell in np.unique(self.cells[among]):
            row, column = divmod(cell, SIDE)
            unseen = (self.rows != row) & ((self.columns != column) | (not self.templates.any()))
            yield among & unseen, among & (self.cells == cell)


def make_folds(pairs: Sequence[Pair]) -> Folds:
    topics, templates = _count_groups(pairs, "topic"), _count_groups(pairs, "template")
    links = [[f"text {text.casefold()}" for text in (pair.positive, pair.negative)] for pair in pairs]
    by_prompt = not topics and len({pair.prompt for pair in pairs}) >= SIDE
    for pair, own in zip(pairs, links, strict=True):
        if shared := name_key(pair.topic) if topics else pair.prompt if by_prompt else "":
            own.append(f"topic {shared}")
    topic_groups = _linked_groups(links)
    if topic_groups.max() + 1 < FEWEST_GROUPS:
        raise InputError(
            "Repeated texts tie nearly all these pairs together, so none can be held out. Give each pair its own texts."
        )
    template_groups = _linked_groups(
        [[name_key(pair.template) or pair.positive if templates else ""] for pair in pairs]
    )
    held_out = {"topics": topics, "templates": templates}
    folds = Folds(
        topic_groups, template_groups, _spread_over_folds(topic_groups), _spread_over_folds(template_groups), held_out
    )
    if min(train.sum() for train, _ in folds.splits()) < FEWEST_TO_FIT:
        raise InputError("One topic or template covers nearly all the pairs, so it cannot be held out. Vary them more.")
    return folds


def _count_groups(pairs: Sequence[Pair], column: str) -> int:
    """How many groups the column names. A single one cannot be held out, and counts as none."""
    count = len({name_key(getattr(pair, column)) for pair in pairs} - {""})
    if 1 < count < FEWEST_GROUPS:
        raise InputError(
            f"The pairs name {count} {column}s. Holding them out takes {FEWEST_GROUPS}: add one, or name none."
        )
    return count if count > 1 else 0


def _linked_groups(links: Sequence[Sequence[str]]) -> Numbers:
    """Pairs that share any link get one number. Numbers follow the links' hashes, so a file's order changes nothing."""
    nodes = {link: node for node, link in enumerate(sorted({link for own in links for link in own}, key=sha256))}
    edges = np.array([(nodes[own[0]], nodes[link]) for own in links for link in own]).T
    graph = coo_array((np.ones(edges.shape[1]), tuple(edges)), shape=(len(nodes), len(nodes)))
    return connected_components(graph, directed=False)[1][[nodes[own[0]] for own in links]].astype(np.intp)


def _spread_over_folds(groups: Numbers) -> Numbers:
    """The largest group first, each to the emptiest fold."""
    sizes, fold_of = np.zeros(SIDE, int), np.zeros(groups.max() + 1, np.intp)
    for group, size in Counter(np.sort(groups).tolist()).most_common():
        fold_of[group] = sizes.argmin()
        sizes[fold_of[group]] += size
    return fold_of[groups]
