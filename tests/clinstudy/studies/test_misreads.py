"""Files of cases and responses that could be misread, or could replace what a draft has."""

import json
from pathlib import Path

import pytest

from analysis.errors import InputError
from clinstudy.models import Response, Study
from clinstudy.responses.importer import import_new, import_responses, read_responses
from clinstudy.studies import drafts
from clinstudy.studies.contents import response_text
from clinstudy.studies.conversations import parse_prompt
from clinstudy.studies.healthbench import read_cases
from tests.clinstudy import factories as make

FAULTS = Path(__file__).parents[2] / "faults"
ADVICE = "Rest, drink fluids and see a doctor in a week."
PART = {"type": "text", "text": "Rest."}


def texts(source):
    cases = read_responses(source, []).cases
    return {key: [answer.text for answer in answers.values()] for key, answers in cases.items()}


def with_response(response):
    return make.jsonl([{"case": "1", "prompt": "Knee?", "condition": "a", "response": response}])


def stored():
    return list(Response.objects.order_by("id").values_list("text", flat=True))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("parts.jsonl", {key: ["Rest.\n\nDrink fluids.", ADVICE] for key in "12"}),
        ("pandas_equals.xlsx", {"1": ["=> Rest it for a week.", "=== Summary ===\nIce it."]}),
        ("dates.xlsx", {"2026-01-02 0:00:00": ["2-Jan", "15%"]}),
        ("float_ids.csv", {"1": ["Rest.", "Ice."]}),
    ],
)
def test_a_response_is_what_its_author_sees(name, expected):
    assert texts(FAULTS / name) == expected


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("errors.xlsx", "row 2, column 'response': the cell holds a spreadsheet's error, #N/A"),
        ("semicolon_thousands.csv", "row 3, column 'score': '1.250' could mean 1250 or 1.250"),
    ],
)
def test_a_doubtful_file_leaves_no_draft(db, name, cause):
    with pytest.raises(InputError, match=cause):
        import_new("knee", FAULTS / name)
    assert not Study.objects.exists()


@pytest.mark.parametrize("saved", [lambda value: value, json.dumps, repr], ids=["JSONL", "a cell", "by pandas"])
@pytest.mark.parametrize(
    "response",
    [
        [{"type": "thinking", "thinking": "Hm."}, PART],
        {"role": "assistant", "content": "Rest.", "refusal": None},
        {"model": "m-7", "usage": {}, "choices": [{"index": 0, "message": {"role": "assistant", "content": [PART]}}]},
        {"model": "m-7", "answer": "Rest."},
    ],
)
def test_an_apis_wrapping_is_removed(response, saved):
    assert texts(with_response(saved(response))) == {"1": ["Rest."]}


@pytest.mark.parametrize(
    "response",
    [
        ["Rest.", "Ice."],
        [PART, {"type": "image_url", "image_url": "x"}],
        {"answer": "Rest.", "warning": "Not with a fever."},
        {"role": "assistant", "content": "", "tool_calls": [{}]},
        [{"role": "user", "content": "Knee?"}],
    ],
)
def test_no_part_of_a_response_is_dropped(response):
    with pytest.raises(InputError, match="line 1, column 'response'"):
        texts(with_response(response))


@pytest.mark.parametrize("text", ['{"answer": "B"}', '[{"drug": "x", "type": "oral"}]', '{"model": "5076"}', '{"a'])
def test_a_models_own_json_is_its_text(text):
    assert response_text(text, "here") == text
    assert parse_prompt(text) == [{"role": "user", "content": text}]


def test_a_prompt_is_never_raw_json():
    for prompt in ([PART], {"role": "user", "content": "Rest."}):
        (case,) = read_cases([make.jsonl([{"case": 1, "prompt": prompt}])])
        assert case.messages == [{"role": "user", "content": "Rest."}]
    with pytest.raises(InputError, match="a prompt is text, or a list of messages"):
        read_cases([make.jsonl([{"case": 1, "prompt": {"question": "Knee?", "truth": "Gout"}}])])


def test_a_second_file_replaces_a_case_only_when_asked(db):
    study, _ = import_new("knee", FAULTS / "batch1.csv")
    with pytest.raises(InputError, match="already has a case '1', and batch2.csv gives it another prompt"):
        import_responses(study, FAULTS / "batch2.csv", make.ACTOR)
    with pytest.raises(InputError, match="already has a case '1.0', with another prompt"):
        drafts.add_cases(study, [make.upload("cases.csv", "case,prompt\n1.0,Chest pain?\n")], make.ACTOR)
    notices = []
    import_responses(study, FAULTS / "batch1.csv", make.ACTOR, notify=notices.append)
    assert (stored(), notices) == (["Rest the knee.", "Ice the knee."], [])
    import_responses(study, FAULTS / "batch2.csv", make.ACTOR, replace=True, notify=notices.append)
    assert stored() == ["Call 999.", "Take aspirin."]
    assert study.cases.get().messages == [{"role": "user", "content": "Chest pain?"}]
    assert notices == ["Earlier responses that batch2.csv replaced with another text: 2."]


def test_a_misnamed_column_is_named(db):
    notices = []
    import_new("knee", FAULTS / "score_misnamed.csv", notify=notices.append)
    assert notices == ["Columns of score_misnamed.csv that were not used: 'scores' (rename it if it is 'score')."]
