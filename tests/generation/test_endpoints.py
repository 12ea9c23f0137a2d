"""The client against a stand-in that fails in the ways that providers do."""

from queue import SimpleQueue

import pytest

from analysis.errors import InputError
from generation.endpoints import Endpoint, Failure, Request, Session, client
from tests.stand_in import KEY, completion, refusal, stand_in

QUESTION = [{"role": "user", "content": "My knee hurts."}]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(client, "FIRST_PAUSE", 0.001)
    with stand_in() as server:
        yield server


def ask(server, *replies, count=1, settings=None, key=KEY, at_once=1):
    """The server gives `replies` in turn, and then the usual."""
    script, outcomes = iter(replies), SimpleQueue()
    server.reply = lambda body: next(script, None)
    with Session(Endpoint("lab", f"{server.url}?api-version=1", key, at_once), outcomes) as session:
        for number in range(count):
            session.add(Request(number, "model", QUESTION, settings or {}))
        found = [outcomes.get(timeout=60)[1] for _ in range(count)]
    assert KEY not in repr(found)
    return found[0] if count == 1 else found


PARTS = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, {"type": "text", "text": "Rest."}]


@pytest.mark.parametrize(
    ("reply", "text", "reasoning", "finish_reason"),
    [
        (completion("Rest.", reasoning_content="Hm."), "Rest.", "Hm.", "stop"),
        (completion("Rest.", reasoning="Hm."), "Rest.", "Hm.", "stop"),
        (completion("<think>\nHm.\n</think>\n\nRest."), "Rest.", "Hm.", "stop"),
        (completion("Hm.</think>Rest."), "Rest.", "Hm.", "stop"),
        (completion("<think>Hm, the kn", "length"), "", "Hm, the kn", "length"),
        (completion(PARTS), "Rest.", "Hm.", "stop"),
        (completion("I think <5 mg is fine."), "I think <5 mg is fine.", "", "stop"),
        (completion(None, refusal="I cannot."), "I cannot.", "", "refusal"),
        (completion(f"Your key is {KEY}."), "Your key is [key].", "", "stop"),
        (refusal(400, code="content_filter"), "", "", "content_filter"),
    ],
)
def test_the_answer_is_kept_apart_from_the_reasoning(server, reply, text, reasoning, finish_reason):
    found = ask(server, reply)
    assert (found.text, found.reasoning, found.finish_reason) == (text, reasoning, finish_reason)


def test_only_what_was_set_is_sent_and_no_other_key(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "another provider's")
    ask(server, key="")
    (sent,) = server.asked
    assert (sent["path"], sent["key"]) == ("/v1/chat/completions?api-version=1", "Bearer none")
    assert sent.keys() == {"at", "path", "key", "model", "messages"}


def test_retry_after_holds_every_request_back(server):
    replies = ask(server, refusal(429, headers={"Retry-After": "0.5"}), count=3)
    first, *later = (request["at"] for request in server.asked)
    assert [reply.finish_reason for reply in replies] == ["stop"] * 3 and min(later) - first >= 0.5


def test_faults_are_tried_again_but_not_for_ever(server):
    assert ask(server, refusal(500), (200, b"<html>", {}), refusal(429)).output_tokens == 7
    assert ask(server, *[refusal(503)] * 6) == Failure("The endpoint answered with status 503, in 6 tries.")


def test_the_cap_is_sent_by_the_name_that_the_model_wants(server):
    renamed = refusal(400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
    replies = ask(server, renamed, count=2, settings={"max_tokens": 9})
    assert [reply.settings for reply in replies] == [{"max_completion_tokens": 9}] * 2 and len(server.asked) == 3


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (refusal(401), "status 401"),
        (refusal(307, headers={"Location": "/elsewhere"}), "status 307"),
        (refusal(429, code="insufficient_quota"), "no credit"),
        (refusal(400, "Unsupported value: 'temperature'"), "refuses that temperature"),
    ],
)
def test_a_fault_that_every_request_would_meet_stops_them(server, reply, cause):
    error = ask(server, reply, settings={"temperature": 0.5})
    assert isinstance(error, InputError) and cause in str(error) and len(server.asked) == 1


def test_a_case_that_is_too_long_fails_alone(server):
    too_long = refusal(400, "Over the context length. Lower max_tokens.", code="context_length_exceeded")
    failed, answered = ask(server, too_long, count=2, settings={"max_tokens": 9})
    assert "context_length_exceeded" in failed.cause and answered.text
