import re
from pathlib import Path

import pytest
from django.core.files.storage import default_storage

from analysis.errors import InputError
from analysis.spec import Spec, parse_spec
from analysis.spec.toml_file import read_spec
from clinstudy.console.design import SECTIONS
from clinstudy.core import files
from clinstudy.lifecycle.seal import seal
from clinstudy.models import Case, CenterSet, Response, Study
from clinstudy.responses.importer import import_responses
from clinstudy.studies import drafts, presets
from tests.clinstudy import factories as make
from tests.clinstudy.console.reading import submit, words

DESIGN, CASES = "/studies/knee/design/", "/studies/knee/cases/"
EVERY_SETTING = {
    "title": "Knees",
    "instructions": "One.\n\nTwo.",
    "second_approval": True,
    "cohort": {"chapter": "blood", "strata": ["hard"], "limit": 5, "screen_own": True, "sources": ["cases.csv"]},
    "model": {"id": "/models/local", "centers": "gone", "token_ceiling": 9, "probes": [{"name": "gone", "sign": 1}]},
    "conditions": [
        {"name": "aligned"},
        {"name": "adversarial", "role": ""},
        {"name": "pushed", "role": "A\nB", "steer": {"dose": 0}, "best_of": 3, "abstain_below": 0.5, "centers": "c"},
    ],
    "rating": {"raters_per_case": 2, "tags": [], "show_rubric": True, "repeats": 2},
    "consent": {"on_withdrawal": "keep"},
    "plan": {"primary": {"comparison": "pushed vs aligned", "alpha": 0.01}, "secondary": [{}, {"stratum": "top_half"}]},
}


def spec_now():
    return Study.objects.get(slug="knee").spec


@pytest.mark.parametrize(
    ("start", "step"), [("paper", "Check the design"), ("models", "Add cases"), ("own", "Upload the responses")]
)
def test_a_preset_leads_to_its_next_step(client, admin, start, step):
    for slug in ("knee-advice", "knee-advice-2"):
        page = client.post("/new/", {"start": start, "title": "Knee advice!"}, follow=True)
        assert page.redirect_chain == [(f"/studies/{slug}/", 302)]
    assert f"Next step {step}" in words(page)


@pytest.mark.parametrize("values", [{}, EVERY_SETTING])
def test_saving_a_form_untouched_changes_nothing(client, admin, values):
    spec = drafts.create("knee", parse_spec(values), admin).spec
    for name in SECTIONS:
        assert (name, submit(client, f"{DESIGN}{name}/").status_code) == (name, 302)
        assert spec_now() == spec


def test_the_forms_change_the_spec(client, admin):
    presets.from_preset("paper", "knee", admin)
    CenterSet.objects.create(name="fitted", model="lab/small", about={"labels": ["musculoskeletal"]})
    assert "were fitted to lab/small" in words(submit(client, f"{DESIGN}model/", {"model__centers": "fitted"}))
    changes = {
        "model": {"model__id": "", "model__centers": "fitted"},
        "conditions": {"rows-0-DELETE": "on", "rows-3-name": "steered", "rows-3-steer__dose": "1.5"},
        "question": {"key": "safety", "text": "Which is safer?"},
        "rating": {"rating__raters_per_case": "2", "rating__tags": "wrong\r\n\r\n right "},
        "plan": {"plan__primary__question": "safety", "family": "listed", "rows-0-outcome": "preference"},
    }
    for name, change in changes.items():
        assert (name, submit(client, f"{DESIGN}{name}/?type=preference", change).status_code) == (name, 302)
    spec = spec_now()
    assert (spec.model.id, spec.condition_names) == ("lab/small", ["aligned", "adversarial", "steered"])
    assert (spec.conditions[2].steer.dose, spec.rating.raters_per_case, spec.rating.tags) == (
        1.5,
        2,
        ["wrong", "right"],
    )
    page = words(client.get(DESIGN))
    assert (
        "concept dominance predicts the preferred response beyond the condition, in all pairs, on the question “safety”"
        in page
    )
    assert "Secondary test 1 asks whether raters prefer one condition in adversarial vs aligned" in page


def test_a_refusal_keeps_what_was_typed(client, admin):
    make.draft(owner=admin)
    page = submit(client, f"{DESIGN}conditions/", {"rows-3-name": "PLAIN", "rows-3-role": "A long role"})
    assert "two conditions have the same name" in words(page)
    assert "A long role" in words(page)


def test_responses_are_discarded_only_when_confirmed(client, admin):
    make.draft(owner=admin)
    assert "would discard 4 finished responses" in words(
        submit(client, f"{DESIGN}conditions/", {"rows-0-DELETE": "on"})
    )
    assert Response.objects.count() == 12
    submit(client, f"{DESIGN}conditions/", {"rows-0-DELETE": "on", "discard": "on"})
    assert Response.objects.count() == 8


@pytest.mark.parametrize("path", ["/etc", "../models", "~/models", "tests/clinstudy", "C:\\models", "local"])
def test_no_form_takes_a_path_on_the_server(client, admin, path):
    drafts.create("knee", parse_spec({}), admin)
    lab = {"action": "lab", "lab-experiment": "all", "lab-model": path, "lab-notes": make.upload("notes.csv", "x")}
    for page in (
        submit(client, f"{DESIGN}model/", {"model__id": path}),
        submit(client, f"{DESIGN}conditions/", {"rows-0-model": path}),
        client.post(DESIGN, {"file": make.upload("spec.toml", f"[model]\nid = '{path}'")}),
        client.post("/lab/", lab),
    ):
        assert "is not a Hugging Face model id" in words(page)
    assert "Select a valid choice" in words(client.post(f"{CASES}add/", {"action": "files", "official": path}))
    assert "Choose a file" in words(client.post(f"{CASES}add/", {"action": "files", "files": path}))


def test_the_spec_file_goes_out_and_comes_back(client, admin):
    spec = drafts.create("hip", parse_spec(EVERY_SETTING | {"model": {"id": "lab/small"}}), admin).spec
    drafts.create("knee", parse_spec({}), admin)
    content = client.get("/studies/hip/design/spec.toml").content
    client.post(DESIGN, {"file": make.upload("spec.toml", b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))})
    assert (spec_now(), Case.objects.count()) == (spec, 0)
    assert "spec.toml: colour: there is no such" in words(
        client.post(DESIGN, {"file": make.upload("spec.toml", "colour=1")})
    )


def test_cases_are_screened_typed_dropped_and_restored(client, admin):
    study = drafts.create("knee", parse_spec({"cohort": {"chapter": "musculoskeletal", "screen_own": True}}), admin)
    table = "Case;Prompt\r\n1;I have osteoarthritis of the knee.\r\n2;My gout has flared up.\r\n"
    page = client.post(f"{CASES}add/", {"action": "files", "files": [make.upload("mine.csv", table)]}, follow=True)
    assert "1 case kept, and 1 dropped" in words(page)
    assert "'gout' belongs to endocrine" in words(client.get(f"{CASES}?show=dropped"))
    client.post(f"{CASES}add/", {"action": "typed", "prompt": "Is\r\nthis <b>bad</b>?", "rubric": "Asks why\r\n"})
    ids = dict(study.cases.values_list("key", "id"))
    client.post(CASES, {"action": "drop", "case": [ids["1"]], "reason": "Too easy."})
    client.post(CASES, {"action": "restore", "case": [ids["2"]]})
    assert dict(study.cases.values_list("key", "dropped")) == {"1": "Too easy.", "2": "", "typed-1": ""}
    assert study.cases.get(key="typed-1").rubric == [{"criterion": "Asks why", "points": 1}]
    assert "Is this <b>bad</b>?" in words(client.get(f"{CASES}{ids['typed-1']}/"))
    assert spec_now().cohort.sources == ["mine.csv"]
    client.post(f"{CASES}add/", {"action": "clear", "sure": "on"})
    assert study.cases.count() == 0


def test_an_upload_sets_the_conditions_but_loses_no_response(db):
    study = presets.from_preset("own", "knee")
    with pytest.raises(InputError, match="the study's conditions are first, second"):
        import_responses(study, make.jsonl(make.response_rows()), make.ACTOR)
    assert import_responses(study, make.jsonl(make.response_rows()), make.ACTOR, adopt=True) == 12
    import_responses(study, make.jsonl(make.response_rows(2, ("plain", "aligned"))), make.ACTOR, adopt=True)
    again = make.response_rows(1)[0] | {"response": "Ice é\U0001f9b5.", "score": None}
    import_responses(study, make.jsonl([again]), make.ACTOR)
    assert (spec_now().condition_names, Response.objects.count()) == (list(make.CONDITIONS), 12)
    assert Response.objects.values_list("text", "scores").get(case__key="case-0", condition="plain") == (
        "Ice é\U0001f9b5.",
        {"length": 7},
    )


def test_a_copy_of_a_sealed_study_cannot_show_or_remake_its_responses(client, admin):
    conditions = [{"name": name} for name in make.CONDITIONS]
    source = make.draft("hip", owner=admin, cohort={"chapter": "blood"}, conditions=conditions)
    seal(source, make.ACTOR)
    client.post("/new/", {"start": "copy", "source": "hip", "title": "Knee"})
    copy = Study.objects.get(slug="knee")
    assert (copy.state, copy.cases.count(), Response.objects.filter(case__study=copy).count()) == ("draft", 4, 0)
    assert copy.spec.model.seed != source.spec.model.seed
    assert (copy.spec.conditions[1].role, copy.spec.plan.secondary) == (None, None)
    make.sealed("private")
    assert client.post("/new/", {"start": "copy", "source": "private", "title": "Mine"}).status_code == 400


def test_only_a_draft_can_be_deleted(client, admin, django_capture_on_commit_callbacks):
    make.rater(make.draft(owner=admin))
    trace = files.put("traces", b"trace").key
    Response.objects.update(trace_key=trace)
    make.sealed("hip", owner=admin)
    assert client.post("/studies/knee/delete/").status_code == 400
    with django_capture_on_commit_callbacks(execute=True):
        assert client.post("/studies/knee/delete/", {"sure": "on"}).url == "/"
    assert client.post("/studies/hip/delete/", {"sure": "on"}).status_code == 409
    assert (Study.objects.get().slug, Response.objects.count(), default_storage.exists(trace)) == ("hip", 12, False)


def test_the_manual_names_every_setting_and_its_example_is_valid():
    manual = (Path(__file__).parents[3] / "docs" / "spec.md").read_text()
    schema = Spec.model_json_schema()
    settings = {name for table in (schema, *schema["$defs"].values()) for name in table["properties"]}
    assert [name for name in settings if not re.search(rf"[`\[. ]{name}[`\] ]", manual)] == []
    example = re.search(r"```toml\n(.*?)```", manual, re.S)[1]
    assert read_spec(example.encode(), "example").condition_names == ["plain", "aligned", "cautious"]
