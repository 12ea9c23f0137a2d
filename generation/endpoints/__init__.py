"""Models behind an OpenAI-compatible address. Nothing here needs torch."""

from generation.endpoints.client import Endpoint, Failure, Outcome, Request, Session, Stopped
from generation.endpoints.replies import Reply

__all__ = ["Endpoint", "Failure", "Outcome", "Reply", "Request", "Session", "Stopped"]
