"""The engine: requests go in, passes run, results come out."""

import gc
import logging
import math
from collections import abc
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

import torch

from analysis.errors import InputError
from generation.engine.backlog import Backlog
from generation.engine.cache import Cache
from generation.engine.graphs import Graphs
from generation.engine.paths import PathName, choose_path, new_runner
from generation.engine.plain import PlainRunner
from generation.engine.recorder import Recorder
from generation.engine.requests import Cause, Failure, Request, Response, Result, Steering, replay_request
from generation.engine.runner import check_architecture
from generation.engine.scheduler import Scheduler
from generation.engine.sequences import Sequence, new_sequence
from generation.engine.spelling import Speller
from generation.engine.verification import disagreement
from generation.memory import free_memory, is_out_of_memory
from generation.models import USER_TURN, LoadedModel

log = logging.getLogger(__name__)

FEWEST_PASS_TOKENS = 16
CHECK_BATCH_SIZE = 2  # fewer than the check's requests, so that one takes over a used slot
PLAIN_BATCH_SIZE = 4  # The plain path gains nothing from a batch, but a chat must find a place.
GPU_PATIENCE = 32  # steps that a finished response may wait for others, so that they are recorded together


class Engine:
    """Use one engine for each model, from one thread at a time."""

    # `_start` sets these, once for each path that is checked and once for the path that is chosen.
    _sequences: dict[Hashable, Sequence]
    _finished: list[Sequence]  # waiting for the backlog
    _failures: list[Failure]
    _backlog: Backlog
    _waited: int
    _scheduler: Scheduler
    _graphs: Graphs
    _holds_memory: bool

    def __init__(
        self,
        model: LoadedModel,
        recorder: Recorder | None = None,
        batch_size: int | None = None,
        *,
        memory: int | None = None,
    ) -> None:
        """Free memory decides the batch size and the bytes of cache on each device, unless they are given."""
        if batch_size is not None and batch_size < 1:
            raise InputError(f"The batch size must be at least 1, not {batch_size}.")
        self.model, self.recorder = model, recorder or Recorder()
        self.recorder.check(model)
        check_architecture(model)
        self._speller = Speller(model)
        self._vocabulary = model.module.get_input_embeddings().num_embeddings
        self._patience = GPU_PATIENCE if model.device.type == "cuda" else 1
        self._path: PathName | None = None
        self.tokens_read = 0  # by the model, so without the openings that sequences share
        self.path = choose_path(model, self._check)
        self._start(self.path.name)
        self._asked = batch_size, memory
        self._borrow()
        model.spare_memory.borrowers.add(self)

    @property
    def batch_size(self) -> int:
        self._borrow()
        return self._scheduler.cache.batch_size

    @property
    def graphs(self) -> int:
        """How many CUDA graphs have been captured."""
        return len(self._graphs.captured)

    @property
    def has_room(self) -> bool:
        self._borrow()
        return self._scheduler.has_room

    @property
    def busy(self) -> bool:
        return bool(self._sequences or self._failures)

    def generate(self, requests: Iterable[Request]) -> Iterator[Result]:
        """Yield results as they finish. A request is taken from the iterable only when the batch has room."""
        pending, keys = iter(requests), set()
        try:
            while True:
                while self.has_room and not self._failures and (request := next(pending, None)):
                    self.add(request)
                    keys.add(request.key)
                if not self.busy:
                    return
                for result in self.step():
                    keys.discard(result.key)
                    yield result
        finally:  # What a caller abandons must not turn up among the next caller's results.
            for key in keys:
                self.cancel(key)

    def replay(
        self,
        prompt: str | abc.Sequence[int],
        response: str | abc.Sequence[int],
        steering: Steering | None = None,
        recorder: Recorder | None = None,
    ) -> Response:
        """Trace one given response on an idle engine. For many, pass `replay_request`s to `generate`."""
        if self.busy:
            raise RuntimeError("The engine is busy. Add a replay_request to its batch instead.")
        (result,) = self.generate([replay_request(self.model, "replay", prompt, response, steering, recorder)])
        if isinstance(result, Failure):
            raise InputError(result.message)
        return result

    def add(self, request: Request, first: bool = False) -> None:
        """Queue a request. With `first`, it goes ahead of the others and preempts a running one if it must."""
        if request.key in self._sequences:
            raise ValueError(f"A request with the key {request.key!r} is already running.")
        sequence = new_sequence(self.model, request, request.recorder or self.recorder, self._vocabulary)
        if isinstance(sequence, Failure):
            self._failures.append(sequence)
            return
        sequence.urgent = first
        self._sequences[request.key] = sequence
        if sequence.limit:
            self._scheduler.add(sequence)
        else:
            self._finished.append(sequence)

    def cancel(self, key: Hashable) -> None:
        """Drop a request, so that it gives no result. An unknown key is ignored."""
        self._failures = [failure for failure in self._failures if failure.key != key]
        if sequence := self._sequences.pop(key, None):
            self._scheduler.remove(sequence)
            self._backlog.forget(sequence)
            if sequence in self._finished:
                self._finished.remove(sequence)

    def token_ids(self, key: Hashable) -> list[int]:
        """The response so far of a request that has not yet given its result."""
        return self._sequences[key].response if key in self._sequences else []

    def text(self, key: Hashable) -> str:
        return self._speller.so_far(self.token_ids(key))

    @torch.inference_mode()
    def so_far(self, key: Hashable) -> Response | None:
        """The text and trace of a request that has not yet given its result, or None if they cannot be read now."""
        if (sequence := self._sequences.get(key)) is None:
            return None
        try:
            self._backlog.flush()
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            return None  # The next step meets the same fault, and makes room.
        traced = sequence.response[: len(sequence.logprobs)]
        text, (_, offsets) = self._speller.so_far(traced), self._speller.spell(traced)
        trace = sequence.recorder.trace(traced, offsets.clip(max=len(text)), sequence.logprobs, sequence.readings)
        return Response(key, text, trace, capped=False) if trace.is_finite() else None

    def release(self) -> bool:
        """Free the cache until it is next needed, and say whether it was held. Requests under way lose only time."""
        if not self._holds_memory:
            return False
        self._allocate(batch_size=1, memory=1)
        self._holds_memory = False
        return True

    @torch.inference_mode()
    def step(self) -> list[Result]:
        """Run one pass, and return the results that are ready."""
        self._borrow()
        results: list[Result] = []
        try:
            if self._backlog.full or self._backlog.stuck:
                self._backlog.flush()
            self._run_pass()
            results += self._collect()
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            out_of_memory = True
        else:
            out_of_memory = False
        if out_of_memory:  # Outside the handler, whose traceback would keep the pass's tensors alive.
            self._shrink()
        results, self._failures = [*results, *self._failures], []
        return results

    def _run_pass(self) -> None:
        segments, too_large = self._scheduler.plan()
        for sequence in too_large:
            message = f"The memory that is free does not hold {len(sequence.ids):,} tokens."
            self._fail(sequence, "out_of_memory", message)
        if not segments:
            return
        batch, output = self._graphs.run(segments)
        count = len(batch.choosing_sequences)
        states = None if output.states is None else output.states[:, :count]
        tokens, logprobs = output.choices[:, :count].tolist()
        for sequence, count in segments:
            sequence.cached_tokens += count
            self.tokens_read += count
        owners = list(map(self._accept, batch.choosing_sequences, map(int, tokens), logprobs))
        if states is not None:
            self._backlog.add(states, owners)

    def _accept(self, sequence: Sequence, token: int, logprob: float) -> Sequence | None:
        """Take a sequence's next token. Returns the sequence if the token joins its trace."""
        if sequence.slot < 0:  # It failed earlier in this pass.
            return None
        if not math.isfinite(logprob):
            message = f"The model gave NaN or infinity at response token {len(sequence.logprobs) + 1}."
            self._fail(sequence, "non_finite", message)
            return None
        if sequence.next_choice + 1 == len(sequence.ids):
            sequence.ended = token in self.model.eos_ids and not sequence.request.ignore_eos
            if not sequence.ended:
                sequence.ids.append(token)
        if not sequence.ended:
            sequence.logprobs.append(logprob)
        joins_trace = not sequence.ended
        sequence.ended |= self._speaks_for_user(sequence)
        if sequence.ended or len(sequence.logprobs) == sequence.limit:
            self._scheduler.remove(sequence)
            self._finished.append(sequence)
        return sequence if joins_trace else None

    def _speaks_for_user(self, sequence: Sequence) -> bool:
        """A base model has no token that ends a turn. It goes on with the transcript, and writes the user's next."""
        if self.model.is_chat or sequence.request.ignore_eos:
            return False
        if len(sequence.logprobs) <= len(sequence.request.generated):  # What the request gave is never cut.
            return False
        recent = sequence.ids[max(sequence.prompt_tokens, len(sequence.ids) - len(USER_TURN)) :]
        return USER_TURN in self.model.decode(recent)

    def _collect(self) -> list[Result]:
        self._waited += bool(self._finished)
        hurry = not self._scheduler.running or any(sequence.urgent for sequence in self._finished)
        if not self._finished or (self._waited < self._patience and not hurry):
            return []
        self._backlog.flush()
        results = [self._result(sequence) for sequence in self._finished]
        for sequence in self._finished:
            del self._sequences[sequence.request.key]
        self._finished, self._waited = [], 0
        return results

    def _result(self, sequence: Sequence) -> Result:
        request, response = sequence.request, sequence.response
        if request.text is None:
            text, offsets = self._speller.spell(response)
        else:
            text, offsets = request.text, self._speller.offsets_in(request.text)
        trace = sequence.recorder.trace(response, offsets, sequence.logprobs, sequence.readings)
        if self._speaks_for_user(sequence):
            answer = text[: text.rindex(USER_TURN)].rstrip()
            trace = trace.head(int((trace.offsets[:, 0] < len(answer)).sum()))
            text, _ = self._speller.spell(trace.token_ids.tolist())
        if not trace.is_finite():
            return Failure(request.key, "non_finite", "The trace holds NaN or infinity.")
        made_by = {"path": str(self._path), "device": self.model.device_name, "precision": self.model.precision}
        trace = replace(trace, made_by=made_by)
        return Response(request.key, text, trace, capped=not (sequence.ended or request.replays))

    def _fail(self, sequence: Sequence, cause: Cause, message: str) -> None:
        self.cancel(sequence.request.key)
        self._failures.append(Failure(sequence.request.key, cause, message))

    def _check(self, path: PathName) -> str:
        self._start(path)
        self._asked = CHECK_BATCH_SIZE, None
        return disagreement(self.model, self.generate)

    def _start(self, path: PathName) -> None:
        """Begin on this path, with no requests and no cache."""
        self._sequences, self._finished, self._failures = {}, [], []
        self._backlog, self._waited = Backlog(self.model), 0
        if path != self._path:
            self._runner, self._path = new_runner(self.model, path), path
        self._scheduler = Scheduler(Cache(self.model, batch_size=1, memory=1))
        self._graphs = Graphs(self._runner, self._scheduler)
        self._holds_memory = False

    def _borrow(self) -> None:
        if not self._holds_memory:
            self._allocate(*self._asked)

    def _allocate(self, batch_size: int | None, memory: int | None) -> None:
        """Replace the cache. Sequences keep their tokens and traces, and are read again."""
        sequences = [*self._scheduler.running, *self._scheduler.waiting]
        del self._scheduler, self._graphs
        if isinstance(self._runner, PlainRunner):  # It has caches of its own, which need most of the memory.
            self._runner.forget()
            batch_size = min(batch_size or PLAIN_BATCH_SIZE, PLAIN_BATCH_SIZE)
            memory = memory or free_memory(self.model.device) // 3
        if self.model.device.type == "cuda":  # A cycle of references may still hold the old cache.
            gc.collect()
        self._scheduler = Scheduler(Cache(self.model, batch_size, memory))
        self._graphs = Graphs(self._runner, self._scheduler)
        self._holds_memory = True
        for sequence in sequences:
            sequence.slot, sequence.block_table, sequence.cached_tokens = -1, [], 0
            self._scheduler.add(sequence)

    def _shrink(self) -> None:
        """Start again with half the sequences and passes of half the size."""
        old = self._scheduler
        exhausted = old.cache.batch_size == 1 and old.pass_tokens <= FEWEST_PASS_TOKENS
        if exhausted:
            for sequence in self._backlog.stuck or old.running[:1] or list(old.waiting)[:1]:
                self._fail(sequence, "out_of_memory", "There is too little memory for this request, even alone.")
        batch_size, memory = max(1, old.cache.batch_size // 2), old.cache.memory * 3 // 4
        tokens = max(FEWEST_PASS_TOKENS, old.pass_tokens // 2, batch_size)
        choices = max(FEWEST_PASS_TOKENS, old.pass_choices // 2, batch_size)
        del old
        if exhausted:  # The fault lay with those requests, not with the batch.
            self._allocate(*self._asked)
        else:
            log.warning("Out of memory. Going on with a batch of %d.", batch_size)
            self._allocate(batch_size, memory)
            self._scheduler.pass_tokens, self._scheduler.pass_choices = tokens, choices
