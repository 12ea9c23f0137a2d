"""judgments.jsonl as columns of numbers. A study may have millions of rows, too many to keep an object for each."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.bundle.records import JudgmentRow, judgment_lines
from analysis.judgments.table import Coded


class Item(NamedTuple):
    """What a row answers, as it is stored: such as ("choice", "overall:AB")."""

    kind: str
    name: str


@dataclass(frozen=True)
class Revisions:
    """A row for every revision of every answer, in the file's order."""

    rater: NDArray[np.int32]
    position: NDArray[np.int32]
    item: NDArray[np.int32]  # a place in `items`
    items: list[Item]
    revision: NDArray[np.int32]
    value: Coded
    source: Coded
    seconds: NDArray[np.float64]  # NaN where no time was recorded
    sha256: str  # of the whole rows, as canonical lines

    def __len__(self) -> int:
        return len(self.rater)

    def by_answer(self) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """The rows with each answer's revisions together, in the file's order; and which of those begin an answer."""
        keys = (self.item, self.position, self.rater)
        order = np.lexsort(keys)
        begins = np.zeros(len(self), dtype=bool)
        begins[:1] = True
        for key in keys:
            begins[1:] |= np.diff(key[order]) != 0
        return order, begins

    def values_of(self, kind: str) -> set[str]:
        return set(self.value.take(self._is_kind(kind)).compact().values)

    def raters_of(self, kind: str) -> set[int]:
        return set(np.unique(self.rater[self._is_kind(kind)]).tolist())

    def _is_kind(self, kind: str) -> NDArray[np.bool_]:
        return np.array([item.kind == kind for item in self.items], dtype=bool)[self.item]


def read_revisions(blocks: Iterable[Sequence[JudgmentRow]], copy: Callable[[bytes], object] | None = None) -> Revisions:
    """Holds one block of rows at a time. `copy` is given their canonical lines."""
    fields = {name: attrgetter(name) for name in ("rater", "position", "revision", "value", "source")}
    fields["item"] = attrgetter("kind", "item")
    codes: dict[str, dict[Any, int]] = {name: defaultdict(count().__next__) for name in ("item", "value", "source")}
    parts = {name: [np.zeros(0, np.int32)] for name in fields}
    seconds = [np.zeros(0)]
    digest = hashlib.sha256()
    for rows in blocks:
        content = judgment_lines(rows)
        digest.update(content)
        if copy:
            copy(content)
        for name, field in fields.items():
            cells = map(field, rows)
            numbers = map(codes[name].__getitem__, cells) if name in codes else cells
            parts[name].append(np.fromiter(numbers, np.int32, len(rows)))
        seconds.append(np.array([row.seconds for row in rows], dtype=float))
    columns = {name: np.concatenate(parts.pop(name)) for name in fields}
    return Revisions(
        rater=columns["rater"],
        position=columns["position"],
        item=columns["item"],
        items=[Item(*item) for item in codes["item"]],
        revision=columns["revision"],
        value=Coded(columns["value"], list(codes["value"])),
        source=Coded(columns["source"], list(codes["source"])),
        seconds=np.concatenate(seconds),
        sha256=digest.hexdigest(),
    )
