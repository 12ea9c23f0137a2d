"""Files of responses under other headings and in other shapes than ours."""

import json
import re
import shlex
from pathlib import Path

import pytest

from analysis.errors import InputError
from analysis.origins import origins_in_words
from analysis.tables import Reading
from clinstudy.cli import dispatch
from clinstudy.models import Response, Study
from clinstudy.responses.importer import import_new, import_responses
from clinstudy.responses.response_files import Layout
from clinstudy.studies import drafts
from tests.analysis.studies import PAPER
from tests.clinstudy import factories as make
from tests.clinstudy.api.callers import as_user
from tests.clinstudy.console.reading import submit, words

FAULTS = Path(__file__).parents[2] / "faults"
HOSTED = {"name": "large", "hosted": {"endpoint": "lab", "model": "large"}}


@pytest.fixture
def import_(db, monkeypatch):
    monkeypatch.setattr("clinstudy.core.startup.start", lambda: None)
    return lambda *arguments: dispatch(["study", "import", "knee", *map(str, arguments)])


def stored():
    return {(row.case.key, row.condition): row.text for row in Response.objects.select_related("case")}


def advised(refusal):
    return shlex.split(re.search(r"--column .*", str(refusal.value))[0])


def test_the_options_that_a_refusal_shows_mend_it(import_):
    with pytest.raises(InputError, match="header seems to be: id, question, model, answer, score") as refusal:
        import_(FAULTS / "synonyms.csv")
    import_(FAULTS / "synonyms.csv", *advised(refusal))
    assert stored()["1", "current"] == "Don’t run; 5 µg – rest."


def test_analyze_takes_the_options_too(tmp_path, capsys):
    original = PAPER / "judgments.csv"
    (renamed := tmp_path / "votes.csv").write_text(original.read_text().replace("rater", "Annotator", 1))
    with pytest.raises(InputError, match="--column rater=Annotator"):
        dispatch(["analyze", str(renamed)])
    dispatch(["analyze", str(renamed), "--json", "--column", "rater=Annotator"])
    mapped = json.loads(capsys.readouterr().out)
    dispatch(["analyze", str(original), "--json"])
    assert mapped == json.loads(capsys.readouterr().out)


def test_a_file_of_questions_and_answers(import_):
    with pytest.raises(InputError, match=r"be: Question, Answer\..*--column response=Answer.*--condition NAME"):
        import_(FAULTS / "wrong_header.csv")
    columns = ["--column", "prompt=Question", "--column", "response=Answer"]
    import_(FAULTS / "wrong_header.csv", *columns, "--condition", "doctor", "--by-person")
    response = Response.objects.get()
    assert (response.condition, response.origin) == ("doctor", {"author": "person"})
    assert response.text == "Try these:\nrest, fluids, honey, and steam"


def test_a_column_for_each_model(import_):
    with pytest.raises(InputError, match="--column response.NAME=HEADING"):
        import_(FAULTS / "wide.csv")
    import_(FAULTS / "wide.csv", "--column", "response.GPT=gpt4", "--column", "response.claude=claude")
    assert stored() == {("1", "GPT"): "Rest.", ("1", "claude"): "Ice."}


def test_a_file_for_each_model_is_joined_by_id_or_by_prompt(import_, tmp_path):
    (by_id := tmp_path / "two.csv").write_text("case,response\n1,Ice it.\n")
    (by_prompt := tmp_path / "gpt-4.1.csv").write_text("prompt,response\nMy knee hurts.,Walk.\n")
    import_(FAULTS / "one_condition.csv", by_id, by_prompt)
    assert stored() == {("1", "one"): "Rest it.", ("1", "two"): "Ice it.", ("1", "gpt-4.1"): "Walk."}


def test_a_prompt_that_two_cases_share_joins_neither(db):
    study = make.draft(rows=[row | {"prompt": "Knee?"} for row in make.response_rows(2)])
    with pytest.raises(InputError, match="both have this prompt"):
        import_responses(study, make.jsonl([{"prompt": "Knee?", "condition": "plain", "response": "Ice."}]), make.ACTOR)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("prompt", "OURS=THEIRS"),
        ("question=prompt", "not one of our columns"),
        ("score=nothing", "no column 'nothing'"),
    ],
)
def test_a_wrong_option_is_refused(import_, option, cause):
    with pytest.raises(InputError, match=cause):
        import_(FAULTS / "one_condition.csv", "--column", option)


def test_nested_fields_and_an_origin_through_the_api(db):
    owner = make.user()
    make.draft(owner=owner)
    reply = {"model": "m-2026", "created": 1767225600, "choices": [{"text": "Ice.", "why": "length"}], "used": 7}
    file = make.jsonl([{"case": "case-0", "reply": reply, "origin.settings": {"temperature": 0.5}}])
    paths = {"response": "choices.0.text", "origin.model": "model", "origin.date": "created"}
    paths |= {"origin.finish_reason": "choices.0.why", "origin.output_tokens": "used"}
    form = {"file": file, "condition": "plain", "column": [f"{ours}=reply.{path}" for ours, path in paths.items()]}
    as_user(owner)("POST", "studies/knee/responses/", **form)
    response = Response.objects.get(case__key="case-0", condition="plain")
    assert (response.text, response.case.messages[0]["content"]) == ("Ice.", make.response_rows()[0]["prompt"])
    assert origins_in_words([response.origin]) == (
        "Model version: m-2026. Date: 2026-01-01. Settings: temperature 0.5. Finish reason: length. Tokens out: 7."
    )


def test_cases_without_ids_meet_their_responses_through_the_api(db):
    api = as_user(owner := make.user())
    drafts.create("knee", make.draft("other").spec, owner)
    with (FAULTS / "wrong_header.csv").open("rb") as file:
        api("POST", "studies/knee/cases/upload/", file=file, column="prompt=Question")
        file.seek(0)
        api(
            "POST",
            "studies/knee/responses/",
            file=file,
            column=["prompt=Question", "response=Answer"],
            condition="plain",
        )
    assert Study.objects.get(slug="knee").cases.get().responses.get().condition == "plain"


def test_adopting_keeps_hosted_conditions(db):
    study = drafts.create("knee", make.draft("other").spec.with_changes(conditions=[{"name": "first"}, HOSTED]))
    import_responses(study, FAULTS / "one_condition.csv", make.ACTOR, adopt=True)
    assert study.spec.condition_names == ["large", "one"]
    assert study.spec.conditions[0].hosted.model == "large"


def test_starting_again_is_all_or_nothing(db):
    study = make.draft()
    before = stored()
    with pytest.raises(InputError, match="only the condition"):
        import_responses(study, FAULTS / "one_condition.csv", make.ACTOR, start_again=True)
    assert stored() == before
    layout = Layout(Reading({"response.a": "gpt4", "response.b": "claude"}))
    import_responses(study, FAULTS / "wide.csv", make.ACTOR, start_again=True, layout=layout)
    assert stored() == {("1", "a"): "Rest.", ("1", "b"): "Ice."}
    assert study.spec.condition_names == ["a", "b"]


def test_conditions_keep_their_responses_when_they_swap_names(db, client):
    client.force_login(owner := make.user())
    import_new("knee", make.jsonl(make.response_rows(1, ("a", "b"))), owner)
    before = stored()
    submit(client, "/studies/knee/design/conditions/", {"rows-0-name": "b", "rows-1-name": "a"})
    assert stored() == {("case-0", "b"): before["case-0", "a"], ("case-0", "a"): before["case-0", "b"]}


def test_a_renamed_hosted_condition_keeps_its_replies_unless_its_model_changes(db):
    study = make.draft(rows=make.response_rows(1, ("a", "large")), conditions=[{"name": "a"}, HOSTED])
    Response.objects.filter(condition="large").update(imported=False, origin={"endpoint": "lab"})
    other = {"name": "big", "hosted": {"endpoint": "lab", "model": "other"}}
    with pytest.raises(InputError, match="discard 1 finished"):
        changed = study.spec.with_changes(conditions=[{"name": "a"}, other])
        drafts.update_spec(study, changed, make.ACTOR, renamed={"large": "big"})
    renamed = study.spec.with_changes(conditions=[{"name": "a"}, HOSTED | {"name": "big"}])
    drafts.update_spec(study, renamed, make.ACTOR, renamed={"large": "big"})
    assert Response.objects.get(condition="big").state == Response.State.DONE
    assert Study.objects.get().spec.condition_names == ["a", "big"]


def test_the_first_rows_stay_text_and_offer_nested_fields(db, client):
    client.force_login(owner := make.user())
    make.draft(owner=owner)
    file = make.jsonl([{"<b>": "<script>", "out": {"texts": ["Ice."]}}])
    page = client.post("/studies/knee/responses/", {"action": "columns", "file": file})
    assert "<script>" not in page.text and "<b>" not in page.text
    assert "out.texts.0" in words(page)
