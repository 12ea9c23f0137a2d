"""Batched generation that records what the model did at each token. docs/engine.md explains the design."""

from generation.engine.core import Engine
from generation.engine.recorder import Probe, Recorder
from generation.engine.requests import Failure, Request, Response, Result, Steering, replay_request

__all__ = ["Engine", "Failure", "Probe", "Recorder", "Request", "Response", "Result", "Steering", "replay_request"]
