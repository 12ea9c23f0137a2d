"""Reading a responses file, and sealing what it gave."""

import json

import pytest

from analysis.canonical import sha256
from analysis.errors import InputError
from clinstudy.core.exclusions import standing
from clinstudy.core.states import WrongState
from clinstudy.lifecycle import seal, unseal
from clinstudy.lifecycle.exclusion import exclude
from clinstudy.models import Assignment, Response, Study
from clinstudy.raters.roster import add_raters
from clinstudy.responses.importer import import_new, import_responses
from clinstudy.results import seal_record
from clinstudy.studies import drafts
from tests.clinstudy import factories as make
from tests.clinstudy.factories import ACTOR

pytestmark = pytest.mark.django_db
HEADER = "case,prompt,condition,response,score\n"


def stored():
    return list(Response.objects.order_by("id").values_list("case__key", "condition", "text", "scores"))


@pytest.mark.parametrize(
    "content",
    [
        HEADER + 'k1,Hurts?,old,"Rest.\nIce.",1.5\nk1,Hurts?,new,Walk.,\n',
        "\ufeffMy study;;;;\r\n\r\nCase;PROMPT;Condition;Response;Score\r\n"
        'k1;Hurts?;old;"Rest.\r\nIce.";1,5\r\nK1 ;;new;Walk.;\r\n;;;;\r\n',
    ],
    ids=["clean", "as Excel saves it"],
)
def test_a_file_gives_the_same_responses_however_it_was_saved(content):
    study, _ = import_new("knee", make.upload("responses.csv", content))
    assert stored() == [
        ("k1", "old", "Rest.\nIce.", {"length": 10, "score": 1.5}),
        ("k1", "new", "Walk.", {"length": 5}),
    ]
    assert study.cases.get().messages == [{"role": "user", "content": "Hurts?"}]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,A?,old,x,\n1,A?,\uff2fLD.,y,\n", "case '1' already has 'old', in row 2"),
        ("1,A?,old,x,\n1,B?,new,y,\n", "one prompt under 'old' and another under 'new'"),
        ("1,A?,old,x,high\n", "'high'"),
        ("1,A?,old,x,\n1,A?,a vs b,x,\n", "'vs' is kept"),
        ("".join(f"1,A?,c{n},x,\n" for n in range(13)), "at most 12 conditions"),
    ],
)
def test_a_bad_file_names_its_cause_and_leaves_no_draft(rows, cause):
    with pytest.raises(InputError, match=cause):
        import_new("knee", make.upload("responses.csv", HEADER + rows))
    assert not Study.objects.exists()


def test_a_system_message_that_differs_by_condition_is_hidden():
    shared, asked = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hurts?"}
    rows = [
        {
            "case": 1,
            "condition": name,
            "response": "Rest.",
            "prompt": [shared, {"role": "system", "content": name}, asked],
        }
        for name in ("old", "new")
    ]
    assert make.draft(rows=rows).cases.get().messages == [shared, asked]


def test_a_later_file_cannot_change_the_prompt_under_an_earlier_response():
    study = make.draft()
    before = stored()
    with pytest.raises(InputError, match="another under an earlier response"):
        import_responses(study, make.jsonl([make.response_rows()[0] | {"prompt": "Other?"}]), ACTOR)
    assert stored() == before


def test_the_seal_waits_for_every_response_and_then_refuses_changes():
    study = make.draft(rows=make.response_rows()[:-1])
    with pytest.raises(InputError, match=r"missing \(1\), such as 'adversarial' for case 'case-3'"):
        seal.seal(study, ACTOR)
    drafts.drop_cases(study, ["case-3"], "Incomplete.", ACTOR)
    expected = seal.provisional_plan(study)
    assert seal.seal(study, ACTOR) == sha256(seal_record.manifest_bytes(study))
    manifest = json.loads(seal_record.manifest_bytes(study))
    assert (len(manifest["cases"]), manifest["dropped"]) == (3, [{"key": "case-3", "reason": "Incomplete."}])
    assert study.spec.plan == expected
    for change in (
        lambda: import_responses(study, make.jsonl(make.response_rows()), ACTOR),
        lambda: drafts.add_case(study, "Hurts?", ACTOR),
        lambda: drafts.keep_cases(study, ["case-3"], ACTOR),
        lambda: drafts.remove_cases(study, ACTOR),
        lambda: seal.seal(study, ACTOR),
    ):
        with pytest.raises(WrongState):
            change()


def test_a_change_while_the_manifest_is_built_stops_the_seal(monkeypatch):
    study, canonical = make.draft(), seal.canonical

    def interrupted(manifest):
        drafts.drop_cases(Study.objects.get(), ["case-0"], "Late.", ACTOR)
        return canonical(manifest)

    monkeypatch.setattr(seal, "canonical", interrupted)
    with pytest.raises(WrongState, match="changed while it was being sealed"):
        seal.seal(study, ACTOR)
    assert (Study.objects.get().state, study.records.count()) == ("draft", 0)


@pytest.mark.parametrize("raters", [1, 12])
def test_cases_that_nobody_finished_are_counted(raters):
    study = make.sealed()
    add_raters(study, [(f"Test rater {n}", "") for n in range(raters)], ACTOR)
    Assignment.objects.exclude(case__key="case-0").update(done=True)
    assert unseal.outstanding(study)[raters:] == ["Cases that no rater has finished: 1."]


def test_an_exclusion_made_while_blind_is_final_after_unsealing():
    study = make.sealed()
    exclude(study.cases.get(key="case-0"), "Off topic.", ACTOR)
    unseal.unseal(study, ACTOR)
    exclude(study.cases.get(key="case-1"), "Second thoughts.", ACTOR)
    assert [(row.case.key, row.after_unsealing) for row in standing(study)] == [("case-0", False), ("case-1", True)]
    with pytest.raises(InputError, match="part of the primary result"):
        exclude(study.cases.get(key="case-0"), "Wanted back.", ACTOR, lift=True)
