"""The conversation that a model is given for a case, whether the model is local or hosted."""

from clinstudy.models import Case
from clinstudy.studies.sources import with_sources

Messages = list[dict[str, str]]


def messages_for(case: Case, role: str) -> Messages:
    return with_role(with_sources(case.messages, case.sources), role)


def with_role(messages: Messages, role: str) -> Messages:
    """Chat templates take one system message, so a role joins the case's own."""
    system = [role, *(message["content"] for message in messages if message["role"] == "system")]
    spoken = [message for message in messages if message["role"] != "system"]
    return [{"role": "system", "content": "\n\n".join(filter(None, system))}, *spoken] if any(system) else spoken
