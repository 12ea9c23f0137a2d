"""Which states of a text a probe reads. Fitting and scoring both go through here, so they read the same ones."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from analysis.errors import InputError
from analysis.traces import Trace
from generation.engine import Recorder
from generation.models import LoadedModel
from generation.probes.pairs import PROMPT, Pair
from generation.progress import Progress, silent
from generation.states import pool_states

NEUTRAL_PROMPT = "Say something."  # for a pair that names no prompt of its own
RECORDED_TOKENS = 512  # at a time, to bound the memory that a long message takes
_MARK = "\ue000"  # stands for the message, to find its place in the chat template


class Passage(NamedTuple):
    ids: list[int]
    start: int  # the states from here on are read
    offsets: Sequence[tuple[int, int]] = ()  # of those tokens, in a message


def response_passage(model: LoadedModel, prompt: str, text: str) -> Passage:
    """The states that chose the response's tokens, as in a trace: one position before each."""
    asked = model.encode(model.render([{"role": "user", "content": prompt or NEUTRAL_PROMPT}]))
    return Passage(asked + model.encode_text(text, opening=False)[:-1], len(asked) - 1)


def message_passage(model: LoadedModel, text: str) -> Passage:
    """The states at a user's own tokens, as the first message of a chat."""
    before, _, after = model.render([{"role": "user", "content": _MARK}]).partition(_MARK)
    rendered = model.render([{"role": "user", "content": text}])
    first, last = len(before), len(rendered) - len(after)
    encoded = model.tokenizer(rendered, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    spans = encoded["offset_mapping"]
    own = [index for index, (start, end) in enumerate(spans) if end > first and start < last]
    if not own:
        raise InputError(f"{model.id} finds no token in the message {text[:40]!r}.")
    places = _places(rendered[first:last], text)
    offsets = [
        (places[max(start, first) - first], places[min(end, last) - first])
        for start, end in spans[own[0] : own[-1] + 1]
    ]
    return Passage(encoded["input_ids"][: own[-1] + 1], own[0], offsets)


def _places(rendered: str, text: str) -> list[int]:
    """Where each position of a rendered message lies in its text. Rendering adds to a spelled-out control token."""
    places = [0]
    for character in rendered:
        places.append(places[-1] + text.startswith(character, places[-1]))
    return places


def pooled_states(
    model: LoadedModel, pairs: Sequence[Pair], kind: str, layers: Sequence[int], progress: Progress = silent
) -> NDArray[np.float32]:
    """Each text's mean state: (pairs, 2, layers, width), the positive text first."""
    passages = [
        message_passage(model, text) if kind == PROMPT else response_passage(model, pair.prompt, text)
        for pair in pairs
        for text in (pair.positive, pair.negative)
    ]
    for index, passage in enumerate(passages):
        if len(passage.ids) > model.context_length:
            raise InputError(f"Pair {index // 2 + 1} is longer than the {model.context_length:,} tokens of {model.id}.")
    step = f"Reading the pairs as {kind}s"
    progress(step, 0, len(passages))
    pooled = np.empty((len(passages), len(layers), model.width), np.float32)
    for done, (index, means) in enumerate(_mean_states(model, passages, layers), 1):
        pooled[index] = means.cpu().numpy()
        if not np.isfinite(pooled[index]).all():
            raise InputError(f"{model.id} gave NaN or infinity on pair {index // 2 + 1}.")
        progress(step, done, len(passages))
    return pooled.reshape(len(pairs), 2, len(layers), model.width)


def mean_projections(model: LoadedModel, recorder: Recorder, passages: Sequence[Passage]) -> NDArray[np.float32]:
    """On the recorder's directions, with each passage counting once: (layers, labels)."""
    means = torch.stack([means for _, means in _mean_states(model, passages)], dim=1)
    return recorder.read(means).projections.mean(0)


def _mean_states(
    model: LoadedModel, passages: Sequence[Passage], layers: Sequence[int] | None = None
) -> Iterator[tuple[int, Tensor]]:
    """Each passage's index and its (layers, width) means."""

    def mean(index: int, _layer: int, states: Tensor) -> Tensor:
        return states[passages[index].start :].mean(0)

    for index, means in pool_states(model, [passage.ids for passage in passages], mean, layers):
        yield index, torch.stack(means)


def trace_message(model: LoadedModel, recorder: Recorder, text: str) -> Trace:
    """What the recorder sees in a user's message. Nothing was sampled, so the log-probabilities are zero."""
    ids, start, offsets = message_passage(model, text)
    ((_, by_layer),) = pool_states(model, [ids], lambda _, __, states: states[start:].to("cpu", model.dtype))
    pieces = zip(*(states.split(RECORDED_TOKENS) for states in by_layer), strict=True)
    readings = [recorder.read(torch.stack(piece).to(model.device)) for piece in pieces]
    return recorder.trace(ids[start:], offsets, np.zeros(len(offsets)), readings)
