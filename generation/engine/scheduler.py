"""Decide which tokens of which rows go into the next pass."""

from collections import deque
from os.path import commonprefix

from generation.engine.cache import Cache
from generation.engine.rows import Row

MOST_CHOICES = 256  # in one pass, unless the batch is larger: each needs logits for the whole vocabulary
SHARED_PREFIX = 12  # Copying fewer tokens than this saves nothing.
DONORS = 8

Segment = tuple[Row, int]  # a row, and how many tokens it feeds


class Scheduler:
    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        self.waiting: deque[Row] = deque()
        self.running: list[Row] = []  # The last is the first to give way.
        self.pass_tokens = max(cache.pass_tokens, cache.rows)
        self.pass_choices = max(MOST_CHOICES, cache.rows)

    @property
    def has_room(self) -> bool:
        cache = self.cache
        if len(self.running) + len(self.waiting) >= cache.rows:
            return False
        return cache.free_pages > len(self.running) + sum(cache.pages_for(len(row.ids)) for row in self.waiting)

    def add(self, row: Row) -> None:
        ahead = sum(other.urgent for other in self.waiting) if row.urgent else len(self.waiting)
        self.waiting.insert(ahead, row)

    def remove(self, row: Row) -> None:
        if row.slot >= 0:
            self.running.remove(row)
            self.cache.close(row)
        elif row in self.waiting:
            self.waiting.remove(row)

    def plan(self) -> tuple[list[Segment], list[Row]]:
        """The next pass, one-token segments first and by slot; and the rows too large for the whole cache."""
        too_large = self._grow()
        segments: list[Segment] = []
        reading = deque[Row]()
        for row in self.running:
            if row.feedable - row.fed == 1:
                segments.append((row, 1))
            else:
                reading.append(row)
        tokens, choices = self.pass_tokens - len(segments), self.pass_choices - len(segments)
        while tokens > 0 and choices > 0 and (taken := reading.popleft() if reading else self._admit(too_large)):
            unread = taken.next_choice - taken.fed
            count = min(taken.feedable - taken.fed, tokens, unread + choices)
            segments.append((taken, count))
            tokens, choices = tokens - count, choices - max(0, count - unread)
        self.cache.clear_stale()
        return sorted(segments, key=lambda segment: (segment[1] > 1, segment[0].slot)), too_large

    def _grow(self) -> list[Row]:
        """Give running rows their next page, and urgent ones a place, at the cost of the youngest."""
        too_large, page_tokens = [], self.cache.page_tokens
        for row in [row for row in self.running if len(row.ids) > len(row.pages) * page_tokens]:
            while row.slot >= 0 and not self.cache.grow(row):
                if len(self.running) == 1:
                    self.remove(row)
                    too_large.append(row)
                else:
                    self._set_back(self.running[-1])
        while self.waiting and self.waiting[0].urgent and self.running and not self.running[-1].urgent:
            if self._fits(self.waiting[0]) or self._never_fits(self.waiting[0]):
                break
            self._set_back(self.running[-1])
        return too_large

    def _set_back(self, row: Row) -> None:
        """The row keeps its tokens and trace, and reads them again when there is room."""
        self.remove(row)
        self.waiting.insert(0 if row.urgent else sum(other.urgent for other in self.waiting), row)

    def _fits(self, row: Row) -> bool:
        # A spare page for each running row, or the newcomer would be set back at once.
        needed = self.cache.pages_for(row.feedable) + len(self.running)
        return len(self.running) < self.cache.rows and needed <= self.cache.free_pages

    def _never_fits(self, row: Row) -> bool:
        return self.cache.pages_for(row.feedable) > self.cache.pages

    def _admit(self, too_large: list[Row]) -> Row | None:
        while self.waiting and self._never_fits(self.waiting[0]):
            too_large.append(self.waiting.popleft())
        if not (self.waiting and self._fits(self.waiting[0])):
            return None
        row = self.waiting.popleft()
        self.running.insert(sum(other.urgent for other in self.running) if row.urgent else len(self.running), row)
        self.cache.open(row)
        if not self.cache.taps:  # A recurrent state cannot be rolled back to a prefix.
            self._share_prefix(row)
        return row

    def _share_prefix(self, row: Row) -> None:
        """Copy what a running row has computed of the same prompt. Steering starts at a prompt's last token."""
        head, prompt = row.ids[:SHARED_PREFIX], row.ids[: row.prompt_tokens - 1]
        donors = [other for other in self.running if other.fed and other.ids[:SHARED_PREFIX] == head][-DONORS:]
        shared = {d: len(commonprefix([prompt, d.ids[: min(d.fed, d.prompt_tokens - 1)]])) for d in donors}
        if shared and max(shared.values()) >= SHARED_PREFIX:
            donor = max(shared, key=shared.__getitem__)
            self.cache.copy_prefix(donor, row, shared[donor])
