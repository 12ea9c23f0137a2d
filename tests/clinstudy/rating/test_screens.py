"""Every type of question on the server's side: screens, branches, progress, the API and the plain form."""

import json
import random
import re

import pytest
from django.template.loader import render_to_string

from analysis.errors import InputError
from analysis.questions import Option
from analysis.spec import ShownCase, items, parse_spec
from clinstudy.access.previews import preview_texts
from clinstudy.models import Judgment
from clinstudy.raters.roster import new_link
from clinstudy.rating import case_page
from clinstudy.rating.judgment_log import Change, current_answers, record
from clinstudy.rating.listed_fields import case_for, case_list
from clinstudy.rating.plain_form import digest
from clinstudy.rating.steps import fields_of, with_keys
from tests.clinstudy import factories as make
from tests.clinstudy.api.callers import Caller
from tests.clinstudy.rating.forms import (
    ACCURACY,
    EVERY_TYPE,
    GRADING,
    HARM,
    MINUTES,
    OVERALL,
    RANKING,
    TRUST,
    WHY,
    answers,
    question,
    rater_of,
)

pytestmark = pytest.mark.django_db
CASE = "/rate/knee/case/1/"
URGENT = question("urgent", "choice", "Is it urgent?", target="case", options=["Yes", "No"])
IF_URGENT = {"show_if": {"question": "urgent", "answers": ["Yes"]}}


def screens(questions, letters):
    spec = parse_spec({"questions": questions})
    found = {}
    for field in fields_of(items(spec, ShownCase(letters)), letters, [], {}):
        if field["screen"]:
            found.setdefault(field["screen"], []).append(field["item"])
    return [" ".join(together) for together in found.values()]


def give(rater, kind, item, value):
    now = current_answers(rater.assignments.all()).get((1, kind, item))
    record(rater, [Change(1, kind, item, value, now.revision if now else 0)], source="api", submitted_by=rater.actor)


def post(client, step, entered, go="skip"):
    """As a browser without the script sends the sheet that it has just been given."""
    page = client.get(f"{CASE}?step={step}").text
    hidden = dict(re.findall(r'type="hidden" name="(.+?)" value="(.*?)"', page))
    unchanged = {name: value for name, value in hidden.items() if name.rpartition("_")[0] in entered}
    return client.post(CASE, unchanged | entered | {"step": step, "go": go})


def test_responses_come_first_then_pairs_then_the_case():
    assert screens([RANKING, OVERALL, ACCURACY, URGENT, MINUTES], "AB") == [
        "accuracy:A minutes:A",
        "accuracy:B minutes:B",
        "overall:AB",
        "rank urgent",
    ]
    assert screens([OVERALL, URGENT, ACCURACY | IF_URGENT], "AB") == [
        "urgent",
        "accuracy:A",
        "accuracy:B",
        "overall:AB",
    ]
    assert len(screens([OVERALL, ACCURACY, MINUTES], "ABCDEFGHIJKL")) == 12 + 66


def test_one_response_alone_has_one_screen():
    assert screens([ACCURACY, URGENT, MINUTES], "A") == ["accuracy:A urgent minutes:A"]


@pytest.mark.parametrize("start", range(-10, 11))
def test_on_a_scale_a_digit_never_means_another_point(start):
    (scale,) = parse_spec({"questions": [TRUST | {"start": start, "not_applicable": True}]}).questions
    options = with_keys(scale.widget(None).options)
    pressed = [(key, option.value) for option in options for key in option.keys.split()]
    assert len(dict(pressed)) == len(pressed) and all(option.keys for option in options)
    assert all(value in (key, "abstain") for key, value in pressed if key.isdecimal())
    assert dict(pressed).get("0") == ("0" if start <= 0 else "abstain")


def test_the_most_options_have_a_key_each_and_none_is_a_move():
    pressed = {option.keys for option in with_keys([Option(f"o{n}", "") for n in range(16)])}
    assert len(pressed) == 16 and pressed.isdisjoint(["", "0", *"MNPTX"])


def test_progress_follows_branches_through_random_answers():
    rater, rng, given = rater_of([OVERALL, ACCURACY, HARM, WHY]), random.Random(0), {}
    offered = {
        ("scale", "accuracy:A"): ["1", "2", "5", "n/a", ""],
        ("option", "harm:A"): ["Dose; Delay", "Drug", "none", ""],
        ("text", "why:A"): ["Too high", ""],
    }
    give(rater, "choice", "overall:AB", "A")
    give(rater, "scale", "accuracy:B", "5")
    for _ in range(60):
        kind, item = rng.choice(list(offered))
        given[item] = rng.choice(offered[kind, item])
        give(rater, kind, item, given[item])
        wanted = ["accuracy:A"]
        if given.get("accuracy:A") in ("1", "2"):
            wanted += ["harm:A", "why:A"] if "Dose" in given.get("harm:A", "") else ["harm:A"]
        answered = sum(bool(given.get(item)) for item in wanted)
        listed = case_list(rater)[0]
        assert (listed["answered"], listed["required"]) == (2 + answered, 2 + len(wanted))
        assert listed["done"] == (answered == len(wanted))
        shown = [each["item"] for each in case_for(rater, 1)["questions"] if each["applies"] and each["letters"] == "A"]
        assert shown == wanted


def test_the_api_describes_each_question(enter):
    api = Caller(enter(rater_of(EVERY_TYPE)).cookies["rater"].value)
    described = {each["item"]: each for each in api("GET", "rating/cases/1/")["questions"]}
    accuracy, harm, minutes = (described[f"{key}:B"] for key in ("accuracy", "harm", "minutes"))
    assert (accuracy["type"], accuracy["help"], accuracy["screen"]) == ("scale", ACCURACY["help"], 2)
    assert [option["value"] for option in accuracy["options"]] == [*"12345", "n/a", "abstain"]
    assert harm["show_if"] == {"kind": "scale", "item": "accuracy:B", "answers": ["1", "2"]}
    assert (harm["multiple"], harm["applies"], harm["required"]) == (True, False, True)
    assert [minutes[name] for name in ("minimum", "maximum", "whole", "unit")] == [0, 60, False, "minutes"]
    assert (described["rank"]["type"], described["rank"]["letters"]) == ("ranking", "AB")


@pytest.mark.parametrize("show_rubric", [True, False])
def test_who_grades_a_rubric_gets_its_text_and_never_its_points(enter, show_rubric):
    rater = rater_of([OVERALL, GRADING], rating={"show_rubric": show_rubric})
    client = enter(rater)
    case = Caller(client.cookies["rater"].value)("GET", "rating/cases/1/")
    assert case["questions"][1]["criterion"] == {"number": 2, "text": "Orders a scan"}
    for received in (json.dumps(case), client.get(CASE).text):
        assert "Orders a scan" in received and not re.search(r"\b(7391|4173)\b|\"points\"", received)


def test_a_withheld_answer_does_not_show_in_its_branch(enter):
    rater = rater_of([OVERALL, ACCURACY, HARM])
    first, second = (Caller(new_link(rater, make.ACTOR).split("/")[-2]) for _ in range(2))
    changes = [{"position": n, "kind": "scale", "item": "accuracy:A", "value": v} for n, v in ((1, "1"), (2, "5"))]
    first("POST", "rating/answers/", {"changes": changes})
    opened, closed = (second("GET", f"rating/cases/{position}/")["questions"] for position in (1, 2))
    assert opened == closed and (opened[0]["item"], opened[0]["applies"], opened[0]["show_if"]) == (
        "harm:A",
        True,
        None,
    )
    assert len({(each["answered"], each["required"]) for each in second.rows("rating/cases/")}) == 1


def test_a_plain_form_takes_the_new_answer_and_refuses_two(enter):
    rater = rater_of(EVERY_TYPE)
    client = enter(rater)
    assert post(client, 1, {"scale(accuracy:A)": "1", "number(minutes:A)": "2,5"}).url == f"{CASE}?step=1&saved"
    post(client, 1, {"option(harm:A)": ["Drug", "Delay"], "number(minutes:A)": ["2.5", "abstain"]})
    assert answers(rater) == {"accuracy:A": "1", "harm:A": "Drug; Delay", "minutes:A": "abstain"}
    post(client, 1, {"option(harm:A)": ["Drug", "Delay", "none"], "number(minutes:A)": ["7", "abstain"]})
    assert answers(rater) == {"accuracy:A": "1", "harm:A": "none", "minutes:A": "7"}
    revisions = Judgment.objects.count()
    for entered in (["8", "abstain"], ["61"], ["1,234"], ["seven"]):
        refused = post(client, 1, {"number(minutes:A)": entered, "scale(trust:A)": "3"})
        assert refused.status_code == 400 and f'value="{entered[0]}" size' in refused.text
        assert re.search(r'name="scale\(trust:A\)" value="3"[^>]* checked', refused.text)
    assert Judgment.objects.count() == revisions


def test_a_stale_sheet_overwrites_nothing(enter):
    rater = rater_of(EVERY_TYPE)
    client = enter(rater)
    give(rater, "scale", "trust:A", "9")
    stale = {"step": 1, "scale(trust:A)_base": 0, "scale(trust:A)_shown": digest("")}
    assert client.post(CASE, stale).status_code == 302
    asked = client.post(CASE, stale | {"scale(trust:A)": "2"})
    assert asked.status_code == 409 and re.search("Saved before: <bdi[^>]*>9<", asked.text)
    assert answers(rater) == {"trust:A": "9"}


def test_the_rest_is_outside_my_expertise_answers_only_what_is_required_and_shown(enter):
    rater = rater_of([*EVERY_TYPE, question("note", "text", "Anything else?")])
    post(enter(rater), 1, {"scale(accuracy:A)": "1", "option(harm:A)": "Dose"}, go="outside")
    rest = ["why:A", "trust:A", "minutes:A", "accuracy:B", "trust:B", "minutes:B", "overall:AB", "rank"]
    assert answers(rater) == {"accuracy:A": "1", "harm:A": "Dose"} | dict.fromkeys(rest, "abstain")
    assert case_list(rater)[0]["done"]


def test_a_plain_form_passes_over_screens_that_a_branch_hides(enter):
    client = enter(rater_of([OVERALL, URGENT, ACCURACY | IF_URGENT]))
    assert post(client, 1, {"option(urgent)": "No"}).url == f"{CASE}?step=4&saved"
    assert post(client, 4, {}, go="back").url == f"{CASE}?step=1"
    assert post(client, 1, {"option(urgent)": "Yes"}).url == f"{CASE}?step=2&saved"


def test_a_preview_shows_every_question_once():
    case = make.draft(questions=[OVERALL, ACCURACY, HARM, RANKING]).cases.earliest("id")
    html = render_to_string(
        "rating/preview.html", {"shown": case_page.preview(case, preview_texts(case, hidden=False))}
    )
    assert re.findall(r'class="question"[^>]*data-item="(.+?)"', html) == ["accuracy:A", "harm:A", "overall:AB", "rank"]
    assert " hidden" not in html


def test_a_case_that_would_ask_nothing_cannot_be_sealed():
    with pytest.raises(InputError, match="Rubrics are missing .* case 'case-0'"):
        rater_of([GRADING], rubric=[])
