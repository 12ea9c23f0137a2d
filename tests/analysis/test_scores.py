import numpy as np
import pytest

from analysis.errors import InputError
from analysis.manifest import gaps
from analysis.scores import trace_scores
from analysis.traces import Firings, Trace


def trace(tokens=2):
    projections = np.array([[[0, 0, 0], [4, 1, 1]], [[9, 9, 9], [1, 1, 7]]], np.float32)
    return Trace(
        token_ids=np.arange(tokens, dtype=np.int32),
        offsets=np.zeros((tokens, 2), np.int32),
        logprobs=np.array([-1, -2], np.float32)[:tokens],
        projections=projections[:tokens],
        labels=("skin", "blood", "injury"),
        peak_layer=1,
        firings={1: Firings(np.array([0, 1, 1], np.int32), np.array([7], np.int32), np.array([0.5], np.float32))},
        probes={"doubt": np.array([1, 2], np.float32)[:tokens]},
    )


def test_scores_follow_their_definitions():
    assert trace_scores(trace(), "injury", {"doubt": -1}) == {"logprob": -1.5, "dominance": 1.5, "probe.doubt": -1.5}
    assert trace_scores(trace(), "mental", {}) == {"logprob": -1.5}
    assert trace_scores(trace(0), "injury", {}) == {}


def test_a_trace_survives_its_file():
    again = Trace.from_bytes(trace().to_bytes())
    assert (again.labels, again.peak_layer) == (("skin", "blood", "injury"), 1)
    np.testing.assert_equal(again.tensors(), trace().tensors())
    with pytest.raises(InputError, match="not a trace file"):
        Trace.from_bytes(trace().to_bytes()[:-1])


def test_only_length_and_imported_scores_predict_across_models():
    first = {"model": "one", "scores": {"dominance": 2.0, "length": 30, "score": None}}
    second = {"model": "one", "scores": {"dominance": 0.5, "length": 40, "score": 1.0}}
    assert gaps(first, second) == {"dominance": 1.5, "length": -10, "score": None}
    assert gaps(first, second | {"model": "two"}) == {"dominance": None, "length": -10, "score": None}
