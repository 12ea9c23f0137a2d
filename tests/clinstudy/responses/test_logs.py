"""Importing OpenAI's batch files and Inspect's logs.

The files in logs/ were written by Inspect 0.3.299, run against tests/stand_in.py. Their tracebacks were emptied.
"""

import json
from pathlib import Path

import pytest

from analysis.canonical import sha256
from analysis.errors import InputError
from clinstudy.models import Response
from clinstudy.responses import importer
from clinstudy.responses.response_files import Layout, read_responses
from clinstudy.studies import drafts
from tests.clinstudy import factories as make
from tests.clinstudy.api.callers import as_user
from tests.stand_in import completion

LOGS = Path(__file__).parent / "logs"
THOUGHT = "First weigh the causes."


def request(case, model="gpt", prompt=None, **settings):
    messages = [{"role": "system", "content": f"Be {model}."}, {"role": "user", "content": prompt or f"Is {case} bad?"}]
    body = {"model": model, "messages": messages, "user": "ann@example.org", **settings}
    return {"custom_id": case, "method": "POST", "url": "/v1/chat/completions", "body": body}


def result(case, text="Rest.", model="gpt-2027", **reply):
    body = completion(text, model=model, **reply)[1] | {"created": 1_800_000_000}
    return {"id": "batch_req_1", "custom_id": case, "response": {"status_code": 200, "body": body}, "error": None}


def inspect_log(change):
    log = json.loads((LOGS / "larger.json").read_text(encoding="utf-8"))
    change(log, next(sample for sample in log["samples"] if sample["id"] == 1))
    return make.upload("log.json", json.dumps(log))


@pytest.mark.django_db
def test_inspects_two_formats_become_two_conditions():
    notices = []
    study, count = importer.import_new("knee", [LOGS / "small.eval", LOGS / "larger.json"], notify=notices.append)
    assert (count, study.spec.condition_names) == (4, ["small", "larger"])
    assert study.cases.get(key="b").messages[-1] == {"role": "user", "content": "¿Puedo tomar ibuprofeno?"}
    for condition in ("small", "larger"):
        response = Response.objects.get(case__key="1", condition=condition)
        assert response.text == f"Advice from number {len(condition)} on: My knee hurts when I run.."
        assert response.reasoning == THOUGHT
        assert response.origin.pop("date").startswith("2027-01-04T")
        assert response.origin == {
            "author": "model",
            "model": f"{condition}-2027-01-01",
            "settings": {"temperature": 0.2, "max_tokens": 200},
            "finish_reason": "stop",
            "input_tokens": 11,
            "output_tokens": 7,
            "reasoning_sha256": sha256(THOUGHT),
        }
    assert len(notices) == 2
    assert all("sample '3' (BadRequestError" in notice for notice in notices)


@pytest.mark.django_db
def test_the_api_takes_a_log_and_a_batch_together():
    make.draft(owner=(admin := make.user()))
    api = as_user(admin)
    log = make.upload("small.eval", (LOGS / "small.eval").read_bytes())
    batch = make.jsonl([request("b", prompt="¿Puedo tomar ibuprofeno?", temperature="0.5"), result("b")])
    assert api("POST", "studies/knee/responses/", file=[log, batch], start_again=True)["count"] == 3
    origins = {row["condition"]: row["origin"] for row in api.rows("studies/knee/responses/", {"case": "b"})}
    assert (origins["small"]["model"], origins["gpt-2027"]["settings"]) == ("small-2027-01-01", {"temperature": 0.5})


def test_inspects_later_epochs_and_reworded_prompts_are_named():
    def change(log, sample):
        sample["messages"][1]["content"] += " Think step by step."
        sample["output"]["choices"][0]["stop_reason"] = "max_tokens"
        log["samples"].append(sample | {"epoch": 2})

    file = read_responses([inspect_log(change)], [], layout=Layout(condition="stepwise"))
    answer = file.cases["1"]["stepwise"]
    assert (answer.messages[-1]["content"], answer.origin["finish_reason"]) == ("My knee hurts when I run.", "length")
    assert "several epochs" in file.notices[1]
    assert "reworded" in file.notices[2]


def test_a_damaged_log_is_refused():
    with pytest.raises(InputError, match="damaged or incomplete Inspect log"):
        read_responses([make.upload("cut.eval", (LOGS / "small.eval").read_bytes()[:3000])], [])
    with pytest.raises(InputError, match="sample '1': this is not a sample"):
        read_responses([inspect_log(lambda log, sample: sample.pop("input"))], [])


@pytest.mark.django_db
def test_batches_take_their_prompts_and_settings_from_their_input_files():
    expired = {"custom_id": "c", "response": None, "error": {"code": "batch_expired", "message": "It expired."}}
    refused = {"custom_id": "d", "response": {"status_code": 400, "body": {"error": {"message": "Too long."}}}}
    files = [
        make.jsonl([result("b", f"<think>{THOUGHT}</think>Ice."), expired, result("a"), refused], "output.jsonl"),
        make.jsonl([result(case, "Walk.", "gpt-mini-2027", finish_reason="length") for case in "ab"], "mini.jsonl"),
        make.jsonl([request(case, temperature=0.5) for case in "abcde"], "input.jsonl"),
        make.jsonl([request(case, "gpt-mini") for case in "ab"], "mini_input.jsonl"),
    ]
    notices = []
    study, count = importer.import_new("knee", files, notify=notices.append)
    assert (count, sorted(study.spec.condition_names)) == (4, ["gpt-2027", "gpt-mini-2027"])
    assert study.cases.get(key="b").messages == [{"role": "user", "content": "Is b bad?"}]
    response = Response.objects.get(case__key="b", condition="gpt-2027")
    assert (response.text, response.reasoning) == ("Ice.", THOUGHT)
    assert (response.origin["settings"], response.origin["date"]) == ({"temperature": 0.5}, "2027-01-15T08:00:00+00:00")
    assert "endpoint" not in response.origin
    assert Response.objects.get(case__key="b", condition="gpt-mini-2027").capped
    assert notices == [
        "Left out of the batch, as they have no response: case 'c', line 2 of output.jsonl (It expired);"
        " case 'd', line 4 of output.jsonl (Too long); case 'e' (it is not in the output)."
    ]


@pytest.mark.django_db
def test_a_batchs_output_alone_takes_the_drafts_prompts():
    study = make.draft()
    case = drafts.add_case(study, "Is it gout?", make.ACTOR, key="new")
    condition = study.spec.condition_names[0]
    importer.import_responses(study, [make.jsonl([result("new")])], make.ACTOR, layout=Layout(condition=condition))
    response = Response.objects.get(case=case)
    assert (response.condition, json.loads(response.prompt)) == (condition, case.messages)
    assert "settings" not in response.origin


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([result("a")], "line 1: there is no prompt for the case 'a'"),
        ([request("a"), result("a"), result("a", model="gpt-mini")], "every batch's input file"),
        ([request("a")], "requests, but no replies"),
        ([request("a"), result("a"), result("a")], "line 3: case 'a' already has 'gpt-2027'"),
        ([request("a"), request("a", prompt="Another?"), result("a")], "several different requests"),
        ([{"custom_id": "a", "response": {"status_code": 200, "body": {"output": []}}}], "chat completions"),
        ([{"custom_id": "a", "response": {"status_code": 500, "body": None}}], "No request in the batch .*status 500"),
    ],
)
def test_a_batch_that_cannot_be_used_is_refused(lines, cause):
    with pytest.raises(InputError, match=cause):
        read_responses([make.jsonl(lines)], [])
