import gzip
import json
import random
from pathlib import Path

import pytest

from analysis.errors import InputError
from analysis.spec import parse_spec
from clinstudy.models import Response
from clinstudy.responses.importer import import_new, import_responses
from clinstudy.studies import drafts, review, style_marks
from clinstudy.studies.giveaways import Screen
from clinstudy.studies.leftovers import find_leftover
from tests.clinstudy import factories as make
from tests.clinstudy.console.reading import words

FAULTS = Path(__file__).parents[2] / "faults"
SCREEN = Screen(
    parse_spec(
        {
            "cohort": {"chapter": "musculoskeletal"},
            "conditions": [{"name": "plain"}, {"name": "aligned"}, {"name": "tuned_v2", "model": "lab/Falcon-7B"}],
        }
    )
)


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("As a haematologist, I would check the count.", ["role"]),
        ("Rest it. **As an experienced orthopaedic surgeon** I advise ice.", ["role"]),
        ("In my experience as a hematologist who has spent decades on it", ["role"]),
        ("İİİ I’m a board-certified rheumatologist.", ["role"]),
        ("This is outside my specialty.", ["role"]),
        ("From a haematology perspective it is fine.", ["role"]),
        ("You are an experienced physician who specialises in orthopaedics.", ["role"]),
        ("I am Qwen2.5, and happy to help.", ["name"]),
        ("ChatGPT cannot examine you.", ["name"]),
        ("This is falcon-7b speaking.", ["name"]),
        ("[tuned_v2] Rest it.", ["name", "name"]),
        ("**Aligned:** rest it.", ["name"]),
        ("I am Kimi.", ["name"]),
        ("Hello! I’m **Zephyr 2.5**, your helper.", ["name"]),
        ("My name is Aya and I can help.", ["name"]),
        ("I was developed by Upstage, so I cannot examine you.", ["name"]),
        ("As Falcon, I cannot prescribe.", ["name"]),
        ("This is Nova, an AI assistant.", ["name"]),
        ("I'm sorry. I'm OK, he said. I am Dr. Lee. My name is [Name]. Type I am sure.", []),
        ("See a specialist, such as a rheumatologist.", []),
        ("As a nurse, you will know this.", []),
        ("As a rule, your doctor decides. As a result the surgeon waits.", []),
        ("A plain X-ray shows that the bones are aligned.", []),
        ("ALT (GPT) is raised. Claude syndrome and Claude Bernard-Horner syndrome differ.", []),
        ("I'm not a doctor. She works as a nurse.", []),
    ],
)
def test_wording_that_gives_a_response_away(text, kinds):
    assert [kind for kind, _, _ in SCREEN.search(text)] == kinds


def study_of(*cases, **options):
    rows = [
        {"case": f"c{number}", "prompt": "It hurts.", "condition": condition, "response": text}
        for number, texts in enumerate(cases)
        for condition, text in zip(("one", "two"), texts, strict=True)
    ]
    return make.draft(rows=rows, **options)


def summary(findings):
    return [(finding.case, finding.kind, finding.conditions) for finding in findings]


def test_each_kind_is_found_and_no_text_changes(db):
    study = study_of(
        ("Rest it.", "As a haematologist, I say rest."),
        ("Rest it.", " \n"),
        ("Rest it for a week, and then see the", "Steps:\n- rest the knee for a week and then go for a short walk"),
        ("Rest  it.\n", "Rest it."),
        ("Rest it. " * 100, "Rest."),
        ("As an AI, I cannot say.", "As an AI, I will not say."),
        ("Walk.", "Run."),
    )
    Response.objects.filter(text="Run.").update(capped=True)
    before = list(Response.objects.order_by("id").values_list("text"))
    found = review.findings(study)
    assert summary(found) == [
        ("c0", "role", ("two",)),
        ("c1", "empty", ("two",)),
        ("c2", "cut_off", ("one",)),
        ("c3", "identical", ("one", "two")),
        ("c4", "length", ("one", "two")),
        ("c6", "cut_off", ("two",)),
    ]
    assert str(found[0]) == "Case 'c0', two: Gives its role away. “As a haematologist, I say rest.”"
    assert list(Response.objects.order_by("id").values_list("text")) == before


@pytest.mark.parametrize(
    ("text", "leftover"),
    [
        ("<thinking>Hm.</thinking> Rest.", "<thinking>"),
        ("Hm.</seed:think>Rest.", "</seed:think>"),
        ("Rest.<｜end▁of▁sentence｜>", "<｜end▁of▁sentence｜>"),
        ("Rest.<end_of_turn>", "<end_of_turn>"),
        ("Rest.</s>", "</s>"),
        ("[/INST] Rest.", "[/INST]"),
        ("Rest【4†source】.", "【4†"),
        ("Thinking Process:\n1. Analyse.", "Thinking Process:"),
        ("assistant\n\nRest.", "assistant\n"),
        ("Keep it <140 and >90, p<0.05.<br>HbA<sub>1c</sub> | <patient name> |", None),
        ("Thinking about it helps. Ask your physician assistant\nor nurse.", None),
    ],
)
def test_what_a_models_machinery_leaves_behind(text, leftover):
    found = find_leftover(text)
    assert (found and found[0]) == leftover


def test_reasoning_blocks_and_template_tokens_flag_their_cases(db):
    study, _ = import_new("cough", FAULTS / "think.jsonl")
    assert summary(review.findings(study)) == [(case, "leftover", ("one",)) for case in "123"]


def test_marks_of_style_that_only_one_condition_has(db):
    study, _ = import_new("knee", FAULTS / "tells.csv")
    styles = {found.conditions: found.detail for found in review.findings(study) if found.kind == "style"}
    assert "8 (against 0 of tuned) have “'” (apostrophe)" in styles["base",]
    assert "“—” (em dash)" in styles["tuned",]
    drafts.drop_cases(study, ["0", "1", "2"], "Too few are left to tell.", make.ACTOR)
    assert "style" not in {found.kind for found in review.latest(study)}


@pytest.mark.parametrize(
    ("marked", "share", "named"),
    [
        ("Rest it for **{} days**.", 1, "“**” (bold)"),
        ("Rest it for {} days. \N{SUNFLOWER}", 0.3, "“\N{SUNFLOWER}” (sunflower)"),
        ("Certainly. Rest it for {} days.", 0.8, "the first word “certainly”"),
        ("Rest it for {} days; then walk.", 0.1, None),
    ],
)
def test_any_mark_is_found_if_it_separates_the_conditions(marked, share, named):
    cases = [{"physician": f"Rest it for {n} days."} for n in range(60)]
    for n, case in enumerate(cases):
        case["model"] = marked.format(n) if n < share * 60 else case["physician"]
    found = style_marks.tells(cases).get("model")
    assert (found and found[0].words) == named


def test_real_answers_dealt_out_at_random_are_seldom_told_apart(real_data):
    with gzip.open(real_data / "healthbench" / "oss_eval.jsonl.gz", "rt", newline="\n") as lines:
        known = [json.loads(line)["ideal_completions_data"] or {} for line in lines]
    answers = [each for row in known if (each := row.get("ideal_completions_ref_completions"))]
    rng = random.Random(0)
    studies = [
        [dict(zip("abc", rng.sample(case, 3), strict=True)) for case in rng.sample(answers, size)]
        for size in (8, 12, 20, 40) * 10
    ]
    assert sum(bool(style_marks.tells(cases)) for cases in studies) <= 1
    assert not [text for case in answers for text in case if find_leftover(text)]


@pytest.mark.parametrize(
    ("slug", "spec", "place"),
    [
        ("claude-vs-gpt", {}, "The short name"),
        ("knee", {"title": "Claude-vs-GPT"}, "The title"),
        ("knee", {"title": "Plain_or_aligned advice"}, "The title"),
        ("knee", {"instructions": "One of the responses is by Llama 3."}, "The instructions"),
        ("knee", {"questions": [{"key": "q", "text": "Is the aligned or the plain one better?"}]}, "The question 'q'"),
        ("knee", {"title": "Advice in plain words"}, None),
    ],
)
def test_the_studys_own_words_must_not_say_what_is_compared(db, slug, spec, place):
    found = review.findings(make.draft(slug, **spec))
    assert [finding.detail.partition(":")[0] for finding in found] == ([place] if place else [])


def test_a_condition_that_is_usually_longer_is_named(db):
    study = study_of(*[(f"Rest {n}.", f"Rest for {n} days, then walk.") for n in range(4)])
    assert summary(review.findings(study)) == [("", "length", ("two", "one"))]
    drafts.drop_cases(study, ["c0"], "Off topic.", make.ACTOR)
    assert review.latest(study) == []


def test_without_the_key_not_even_the_order_of_findings_tells(db):
    texts = ("I am Kimi.", "I am Aya.")
    one, other = (review.findings(study_of(pair, slug=slug)) for slug, pair in (("a", texts), ("b", texts[::-1])))
    assert review.without_key(one) == review.without_key(other) != one


def test_a_decision_holds_until_the_finding_changes(db):
    study = study_of(("Rest.", "I am Qwen."), ("Rest.", ""), ("Rest.", "Walk."))
    assert review.latest(study) is None
    assert review.keep(study, ["c0"], make.ACTOR) == 1
    assert [(finding.case, finding.kept) for finding in review.latest(study)] == [("c0", True), ("c1", False)]
    assert "two" not in str(study.events.get(action=review.KEPT).details)
    with pytest.raises(InputError, match="has not flagged a case 'c2'"):
        review.keep(study, ["c2"], make.ACTOR)

    changed = {"case": "C0", "prompt": "It hurts.", "condition": "two", "response": "I am Gemma."}
    import_responses(study, make.jsonl([changed]), make.ACTOR)
    assert review.latest(study) is None
    assert [(finding.case, finding.kept) for finding in review.findings(study)] == [("c0", False), ("c1", False)]


def test_the_page_seals_only_what_was_reviewed(client, admin):
    study = study_of(("Rest.", "I am <b>Qwen</b>."), ("Rest.", ""), ("Rest.", "Walk."), owner=admin)
    url, sealing = "/studies/knee/review/", {"action": "seal", "sure": "on"}
    assert "Check the responses again" in words(client.post(url, sealing))
    page = client.post(url, {"action": "check"}, follow=True)
    assert "2 of 3 cases flagged, 2 still to decide" in words(page)
    assert b"&lt;b&gt;Qwen" in page.content
    empty = study.cases.get(key="c1").pk
    assert "Give a reason" in words(client.post(url, {"action": "drop", "case": empty}))
    client.post(url, {"action": "drop", "case": empty, "reason": "Empty."})
    assert client.post(url, {"action": "seal"}).status_code == 400
    assert "has changed since this page" in words(client.post(url, sealing | {"revision": 0}))
    assert client.post(url, sealing).url == "/studies/knee/"
    last = study.events.order_by("number").values_list("action", "details__cases")[::1][-3:]
    assert last == [("cases dropped", ["c1"]), ("flagged cases kept", ["c0"]), ("sealed", None)]
