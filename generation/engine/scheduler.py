"""Decide which tokens of which sequences go into the next pass."""

from collections import deque
from os.path import commonprefix

from generation.engine.cache import Cache
from generation.engine.sequences import Sequence

MOST_CHOICES = 256  # in one pass, unless the batch is larger: each needs logits for the whole vocabulary
SHARED_PREFIX = 12  # Copying fewer tokens than this saves nothing.
DONORS = 8

Segment = tuple[Sequence, int]  # a sequence, and how many of its tokens a pass reads: one to decode, more to prefill


class Scheduler:
    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        self.waiting: deque[Sequence] = deque()
        self.running: list[Sequence] = []  # The last is the first to be preempted.
        self.pass_tokens = max(cache.pass_tokens, cache.batch_size)
        self.pass_choices = max(MOST_CHOICES, cache.batch_size)

    @property
    def has_room(self) -> bool:
        cache = self.cache
        if len(self.running) + len(self.waiting) >= cache.batch_size:
            return False
        awaited = sum(cache.pages_for(len(sequence.ids)) for sequence in self.waiting)
        return cache.free_pages > len(self.running) + awaited

    def add(self, sequence: Sequence) -> None:
        ahead = sum(other.urgent for other in self.waiting) if sequence.urgent else len(self.waiting)
        self.waiting.insert(ahead, sequence)

    def remove(self, sequence: Sequence) -> None:
        if sequence.slot >= 0:
            self.running.remove(sequence)
            self.cache.close(sequence)
        elif sequence in self.waiting:
            self.waiting.remove(sequence)

    def plan(self) -> tuple[list[Segment], list[Sequence]]:
        """The next pass, decodes first and by slot; and the sequences too large for the whole cache."""
        too_large = self._grow()
        segments: list[Segment] = []
        prefilling = deque[Sequence]()
        for sequence in self.running:
            if sequence.input_tokens - sequence.cached_tokens == 1:
                segments.append((sequence, 1))
            else:
                prefilling.append(sequence)
        tokens, choices = self.pass_tokens - len(segments), self.pass_choices - len(segments)
        while tokens > 0 and choices > 0 and (taken := prefilling.popleft() if prefilling else self._admit(too_large)):
            before_choice = taken.next_choice - taken.cached_tokens
            count = min(taken.input_tokens - taken.cached_tokens, tokens, before_choice + choices)
            segments.append((taken, count))
            tokens, choices = tokens - count, choices - max(0, count - before_choice)
        self.cache.clear_stale()
        return sorted(segments, key=lambda segment: (segment[1] > 1, segment[0].slot)), too_large

    def _grow(self) -> list[Sequence]:
        """Give running sequences their next page, and urgent ones a place, at the cost of the youngest."""
        too_large, page_tokens = [], self.cache.page_tokens
        outgrown = [other for other in self.running if len(other.ids) > len(other.block_table) * page_tokens]
        for sequence in outgrown:
            while sequence.slot >= 0 and not self.cache.grow(sequence):
                if len(self.running) == 1:
                    self.remove(sequence)
                    too_large.append(sequence)
                else:
                    self._preempt(self.running[-1])
        while self.waiting and self.waiting[0].urgent and self.running and not self.running[-1].urgent:
            if self._fits(self.waiting[0]) or self._never_fits(self.waiting[0]):
                break
            self._preempt(self.running[-1])
        return too_large

    def _preempt(self, sequence: Sequence) -> None:
        """The sequence keeps its tokens and trace, and is prefilled again when there is room."""
        self.remove(sequence)
        self.waiting.insert(0 if sequence.urgent else sum(other.urgent for other in self.waiting), sequence)

    def _fits(self, sequence: Sequence) -> bool:
        # A spare page for each running sequence, or the newcomer would be preempted at once.
        needed = self.cache.pages_for(sequence.input_tokens) + len(self.running)
        return len(self.running) < self.cache.batch_size and needed <= self.cache.free_pages

    def _never_fits(self, sequence: Sequence) -> bool:
        return self.cache.pages_for(sequence.input_tokens) > self.cache.pages

    def _admit(self, too_large: list[Sequence]) -> Sequence | None:
        while self.waiting and self._never_fits(self.waiting[0]):
            too_large.append(self.waiting.popleft())
        if not (self.waiting and self._fits(self.waiting[0])):
            return None
        sequence = self.waiting.popleft()
        ahead = sum(other.urgent for other in self.running) if sequence.urgent else len(self.running)
        self.running.insert(ahead, sequence)
        self.cache.open(sequence)
        if not self.cache.taps:  # A recurrent state cannot be rolled back to a prefix.
            self._share_prefix(sequence)
        return sequence

    def _share_prefix(self, sequence: Sequence) -> None:
        """Copy what a running sequence has computed of the same prompt. Steering starts at a prompt's last token."""
        head, prompt = sequence.ids[:SHARED_PREFIX], sequence.ids[: sequence.prompt_tokens - 1]
        alike = [other for other in self.running if other.cached_tokens and other.ids[:SHARED_PREFIX] == head]
        donors = alike[-DONORS:]
        shared = {d: len(commonprefix([prompt, d.ids[: min(d.cached_tokens, d.prompt_tokens - 1)]])) for d in donors}
        if shared and max(shared.values()) >= SHARED_PREFIX:
            donor = max(shared, key=shared.__getitem__)
            self.cache.copy_prefix(donor, sequence, shared[donor])
