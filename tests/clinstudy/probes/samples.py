"""Probes for tests that load no model."""

from functools import cache

from clinstudy.models.probes import Probe
from clinstudy.probes import drafts
from generation.probes.artifact import FittedProbe
from generation.probes.pairs import RESPONSE
from tests.generation.probes.made_up import grid, states_for, validate

MODEL = "owner/model"
PAIRS = grid(topics=30, templates=1)


@cache
def _fitted(signal):
    direction, validation = validate(states_for(PAIRS, signal), PAIRS)
    return FittedProbe("f" * 64, {RESPONSE: direction}, {RESPONSE: validation})


def validated_draft(name, signal=3, owner=None):
    probe = Probe(name=name, model=MODEL, kind=RESPONSE, pairs=PAIRS, **drafts.fit_fields(_fitted(signal)))
    return drafts.add(probe, owner)
