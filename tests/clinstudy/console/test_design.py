import random

import pytest

from analysis.errors import InputError
from analysis.questions.registry import spec_types
from analysis.spec import parse_spec
from clinstudy.console.design import SECTIONS
from clinstudy.lifecycle import preregistration
from clinstudy.lifecycle.seal import obstacles, seal
from clinstudy.models import Study
from clinstudy.rating.judgment_log import Change, record
from clinstudy.rating.participation import consent
from clinstudy.responses.importer import import_new, import_responses
from clinstudy.studies import drafts, presets, review
from clinstudy.studies.question_words import formats, own_settings
from tests.clinstudy import factories as make
from tests.clinstudy.console.reading import fields_of, submit, words

DESIGN = "/studies/knee/design/"
LIST, ONE = f"{DESIGN}questions/", f"{DESIGN}question/"
AWKWARD = ["Plain", "two\nlines", "old\r\nlines", "-", "<b>&", "é \U0001f9b5", "a, b", "1", "x\u2028y"]
SCALE = {"key": "good", "type": "scale", "text": "How good?", "labels": ["Bad", "", "Good"]}
PAIR = {"key": "overall", "text": "Which?"}
WHY = {"key": "why", "type": "text", "text": "Why?", "show_if": {"question": "good", "answers": [1]}}


def spec_now():
    return Study.objects.get(slug="knee").spec


def random_spec(seed):
    dice = random.Random(seed)
    pick = dice.choice
    own = {
        "preference": {"levels": pick([3, 5, 7])},
        "scale": {
            "target": "case",
            "labels": dice.choices([*AWKWARD, "", "", ""], k=dice.randint(3, 11)),
            "start": pick([-1, 0, 1]),
        },
        "choice": {"options": dice.sample(AWKWARD, 4), "multiple": pick([True, False])},
        "number": {"minimum": pick([0, -0.1, 1e-7]), "maximum": pick([1, 1e12]), "unit": pick(["", *AWKWARD])},
    }
    own["scale"]["threshold"] = pick([None, own["scale"]["start"] + 1])
    questions = [{"key": "first", "type": "choice", "target": "case", "text": "?", "options": AWKWARD}, PAIR]
    for key, settings in [*((name, {"type": name} | own.get(name, {})) for name in spec_types()), ("rubric", {})]:
        branch = {"question": "first", "answers": dice.sample([*AWKWARD, "abstain"], 3)}
        shared = {"key": key, "text": pick(AWKWARD), "help": pick(["", *AWKWARD]), "show_if": pick([None, branch])}
        ticks = {name: pick([True, False]) for name in ("required", "not_applicable")}
        questions.append((settings or {"type": "choice", "target": "criterion"}) | shared | ticks)
    names = dice.sample(AWKWARD, dice.randint(3, 6))
    designs = [{}, {"pairs": "sample", "pairs_per_case": 2}, {"pairs": "reference", "reference": names[1]}]
    return parse_spec(
        {
            "title": pick(AWKWARD),
            "instructions": pick(AWKWARD),
            "cohort": {"strata": dice.sample(["hard", "rest", "consensus"], 2)},
            "conditions": [
                {"name": n, "role": pick([None, "", *AWKWARD]), "guess_label": pick(AWKWARD)} for n in names
            ],
            "questions": questions,
            "rating": {"tags": dice.sample(AWKWARD, 3)} | pick(designs),
        }
    )


@pytest.mark.parametrize("seed", range(8))
def test_a_form_changes_only_what_was_edited(client, admin, seed):
    spec = drafts.create("knee", random_spec(seed), admin).spec
    for name in SECTIONS:
        assert (name, submit(client, f"{DESIGN}{name}/").status_code) == (name, 302)
        assert spec_now() == spec
    expected = spec.model_dump()
    for question in expected["questions"]:
        question["text"] = "Reworded"
        page = submit(client, f"{ONE}?key={question['key']}", {"text": "Reworded"})
        assert page.status_code == 302, words(page)
        assert spec_now().model_dump() == expected


@pytest.mark.parametrize("key", formats())
def test_a_form_has_the_settings_of_its_type_alone(client, admin, key):
    drafts.create("knee", parse_spec({}), admin)
    fields = set(client.get(f"{ONE}?type={key}").context["form"].fields)
    assert fields - {"text", "key", "help", "required", "not_applicable", "target"} == set(own_settings(formats()[key]))


def test_questions_are_added_branched_moved_renamed_and_removed(client, admin):
    drafts.create("knee", parse_spec({}), admin)
    assert "put a dash" in words(submit(client, ONE, {"key": "good", "text": "Good?", "labels": "Bad\r\n\r\nGood"}))
    assert "Give at least 2" in words(submit(client, ONE, {"key": "good", "text": "Good?", "labels": "Bad"}))
    submit(client, ONE, {"key": "good", "text": "Good?", "labels": "Bad\r\n-\r\nGood\r\n"})
    submit(client, f"{ONE}?type=text", {"key": "why", "text": "Why?", "after_good": ["1"]})
    submit(client, f"{ONE}?key=good", {"key": "quality"})
    assert spec_now().questions[1].labels == ["Bad", "", "Good"]
    assert "Shown only if quality is “1 Bad”." in words(client.get(DESIGN))
    assert "can only follow an earlier" in words(client.post(LIST, {"action": "up", "key": "why"}))
    assert "Change or remove it first" in words(client.post(LIST, {"action": "remove", "key": "quality"}))
    client.post(LIST, {"action": "up", "key": "quality"})
    client.post(LIST, {"action": "remove", "key": "overall"})
    assert spec_now().question_keys == ["quality", "overall", "why"]
    assert "two at a time" not in spec_now().instructions
    client.post(LIST, {"action": "remove", "key": "overall", "sure": "on"})
    assert spec_now().question_keys == ["quality", "why"]
    assert "two at a time" not in words(client.get(DESIGN))


def test_a_question_that_changes_its_type_keeps_its_wording(client, admin):
    drafts.create("knee", parse_spec({"questions": [PAIR | {"help": "Think."}]}), admin)
    submit(client, f"{ONE}?key=overall&type=number", {"maximum": "7"})
    (question,) = spec_now().questions
    assert (question.type, question.target, question.help, question.maximum) == ("number", "response", "Think.", 7)


@pytest.mark.parametrize(("url", "field"), [(f"{ONE}?key=overall", "help"), (f"{DESIGN}about/", "registration")])
def test_an_old_page_undoes_nothing(client, admin, url, field):
    drafts.create("knee", parse_spec({}), admin)
    old = fields_of(client, url)
    submit(client, url, {field: "From another tab"})
    changed = spec_now()
    assert "was changed after you opened" in words(client.post(url, old))
    assert spec_now() == changed


def test_the_reference_and_the_plan_follow_a_conditions_name(client, admin):
    plan = {"primary": {"comparison": "aligned vs plain", "candidate": "plain", "margin": 0.1}}
    drafts.create("knee", parse_spec({"plan": plan}), admin)
    pairs = {"rating__reference": "plain", "rating__pairs_per_case": "3"}
    assert "only 2 pairs" in words(submit(client, f"{DESIGN}pairs/", pairs))
    submit(client, f"{DESIGN}pairs/", {"rating__reference": "plain"})
    submit(client, f"{DESIGN}conditions/", {"rows-0-name": "a doctor"})
    rating, primary = spec_now().rating, spec_now().plan.primary
    assert (rating.pairs, rating.reference) == ("reference", "a doctor")
    assert (primary.comparison, primary.candidate) == ("a doctor vs aligned", "a doctor")
    assert "is the reference" in words(submit(client, f"{DESIGN}conditions/", {"rows-0-DELETE": "on"}))
    submit(client, f"{DESIGN}pairs/", {"rating__reference": "", "rating__pairs_per_case": "1"})
    assert (spec_now().rating.pairs, spec_now().rating.reference) == ("sample", "")


@pytest.mark.parametrize(("preset", "shown"), [("scales", False), ("paper", True)])
def test_a_design_page_shows_only_what_applies(client, admin, preset, shown):
    presets.from_preset(preset, "knee", admin)
    page = words(client.get(DESIGN))
    assert {title in page for title in ("Cohort", "Frozen probes", "concept centers", "Pairs in each")} == {shown}


def test_one_condition_has_a_path_from_every_start(client, admin):
    rows, notices = make.response_rows(conditions=["ours"]), []
    study, _ = import_new("hip", make.jsonl(rows), notify=notices.append)
    assert (study.spec.question_keys[0], "preset scales" in notices[0]) == ("accuracy", True)
    study = presets.from_preset("own", "knee", admin)
    with pytest.raises(InputError, match="change the questions under Design"):
        import_responses(study, make.jsonl(rows), make.ACTOR, adopt=True)
    client.post(LIST, {"action": "preset", "preset": "scales", "sure": "on"})
    assert import_responses(Study.objects.get(slug="knee"), make.jsonl(rows), make.ACTOR, adopt=True) == 4


def test_rubrics_are_needed_and_can_follow_the_responses(client, admin):
    study = presets.from_preset("rubrics", "knee", admin)
    rows = make.response_rows(2)
    import_responses(study, make.jsonl(rows), make.ACTOR, adopt=True)
    assert "Rubrics are missing (2)" in obstacles(study)[0]
    assert "Next step Add the rubrics" in words(client.get("/studies/knee/"))
    for points, left in ((-2, 1), (3, 0)):
        cases = [
            {"case": row["case"], "prompt": row["prompt"], "rubric": [{"criterion": "Asks why", "points": points}]}
            for row in (rows[0], rows[-1], {"case": "other", "prompt": "Hello?"})
        ]
        client.post("/studies/knee/cases/add/", {"action": "rubrics", "files": [make.jsonl(cases, "cases.jsonl")]})
        assert ["no positive points" in obstacle for obstacle in obstacles(study)] == [True] * left
    assert study.cases.count() == 2


@pytest.mark.parametrize("setting", [{"labels": ["Bad", "As good as GPT-4"]}, {"help": "Is aligned or plain better?"}])
def test_the_review_reads_all_of_a_question(db, setting):
    study = make.draft(questions=[PAIR, SCALE | setting])
    assert [finding.kind for finding in review.findings(study)] == ["wording"]


@pytest.mark.parametrize(("size", "advice"), [(None, ["reference"]), (1, [])])
def test_the_review_advises_that_a_reference_recurs(db, size, advice):
    study = make.draft(rating={"pairs": "reference", "reference": "plain", "pairs_per_case": size})
    found = review.findings(study)
    assert ([finding.kind for finding in found], any(finding.undecided for finding in found)) == (advice, False)
    seal(study, make.ACTOR)
    assert "compared with plain, the reference" in preregistration.html(study)


def test_text_answers_are_read_with_the_comments_while_blind(client, admin):
    study = make.sealed(owner=admin, questions=[PAIR, SCALE, WHY | {"required": True}])
    rater = make.rater(study)
    consent(rater)
    answers = [("scale", "good:B", "1"), ("text", "why:B", "Wrong dose"), ("scale", "good:A", "1")]
    changes = [Change(1, *answer) for answer in (*answers, ("text", "why:A", "abstain"))]
    record(rater, changes, source="browser", submitted_by=rater.actor)
    page = words(client.get("/studies/knee/comments/"))
    assert "Why? (their response B) Wrong dose" in page
    assert not any(word in page for word in ("abstain", *make.CONDITIONS))
    assert "Points: Bad; (no label); Good." in preregistration.html(study)


@pytest.mark.parametrize("preset", presets.presets())
def test_the_questions_can_be_previewed_before_there_is_a_case(client, admin, preset):
    spec = presets.from_preset(preset, "knee", admin).spec
    assert spec.questions[-1].text in words(client.get(f"{DESIGN}preview/"))


def test_a_researchers_preview_shows_neither_the_key_nor_the_reference(db, client, as_researcher):
    def previewed(reference):
        update = study.spec.with_changes(rating={"pairs": "reference", "reference": reference})
        drafts.update_spec(study, update, make.ACTOR)
        return words(client.get(f"{DESIGN}preview/"))

    study = make.draft()
    as_researcher(study)
    (page,) = {previewed(reference) for reference in make.CONDITIONS}
    assert "Advice number" in page
    assert not any(name in page for name in make.CONDITIONS)


def test_omissions_need_sources(db):
    span = {"key": "errors", "type": "span", "text": "Mark them."}
    assert "no case has one" in obstacles(make.draft(questions=[span]))[0]
    assert obstacles(make.draft("hip", questions=[span | {"omissions": False}])) == []
