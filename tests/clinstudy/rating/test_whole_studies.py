"""From an uploaded file to a verified bundle, in a real browser. The responses are model-written."""

import csv
import gzip
import json
from itertools import islice

import pytest
from django.conf import settings
from playwright.sync_api import expect

from analysis.bundle.verify import verify
from analysis.spec import parse_spec
from clinstudy.raters.roster import new_link
from clinstudy.results.export import export_study
from clinstudy.studies import drafts
from tests.clinstudy import factories as make
from tests.clinstudy.rating.browsing import button, on_case, scripted
from tests.clinstudy.rating.forms import ACCURACY, GRADING, HARM, TRUST, keys, on_screen
from tests.clinstudy.rating.test_browser import accessible

RESPONSES = {"current": "Walk it off briskly, and wait a week.", "new": "Exercise carefully, and see a doctor today."}


@pytest.fixture
def console(site, page, client):
    """Returns a function that makes a draft with these questions, whose admin is signed in to the browser."""

    def draft(questions, **spec):
        client.force_login(admin := make.user())
        cookie = client.cookies[settings.SESSION_COOKIE_NAME]
        page.context.add_cookies([{"name": cookie.key, "value": cookie.value, "url": site}])
        conditions = [{"name": name} for name in RESPONSES]
        return drafts.create("knee", parse_spec({"questions": questions, "conditions": conditions, **spec}), admin)

    page.visit = lambda path: page.goto(f"{site}/studies/knee/{path}")
    return draft


def upload(page, label, rows, name):
    content = "\n".join(map(json.dumps, rows)).encode()
    page.get_by_label(label).set_input_files({"name": name, "mimeType": "", "buffer": content})


def import_and_seal(page, prompts):
    rows = [
        {"case": case, "prompt": prompt, "condition": condition, "response": response}
        for case, prompt in prompts.items()
        for condition, response in RESPONSES.items()
    ]
    page.visit("responses/")
    upload(page, "Responses file", rows, "responses.jsonl")
    button(page, "Import the responses").click()
    page.get_by_text(f"{len(rows)} responses imported").wait_for()
    page.visit("review/")
    button(page, "Check the responses").click()
    page.get_by_label("I understand").check()
    button(page, "Seal the study").click()
    expect(page.get_by_role("link", name="Download the receipt").first).to_be_visible()


def rate(page, study, answer):
    """`answer` is given the condition of the response on screen."""
    rater = make.rater(study)
    page.goto(new_link(rater, make.ACTOR))
    page.get_by_label("Your specialty").fill("Simulated")
    page.get_by_label("Your clinical experience").select_option(index=1)
    page.get_by_label("agree to take part").check()
    button(page, "Start rating").click()
    for position in range(1, rater.assignments.count() + 1):
        on_case(scripted(page), position)
        for letter in "AB":
            on_screen(page, f"Response {letter}")
            answer("new" if "carefully" in page.locator(".response:visible").inner_text() else "current")
            if (position, letter) == (1, "A"):
                accessible(page)
            expect(button(page, "Next")).to_be_focused()
            keys(page, "Enter")
    expect(page.locator("h1")).to_have_text("You have rated every case")


def unseal_and_verify(page, study, folder):
    page.visit("unseal/")
    button(page, "Close rating").click()
    page.get_by_text("Nothing is outstanding").wait_for()
    page.get_by_label("I understand").check()
    button(page, "Unseal the study").click()
    page.wait_for_url("**/results/**")
    study.refresh_from_db()
    export_study(study, folder, make.ACTOR)
    with (folder / "bundle.zip").open("rb") as bundle:
        assert verify(bundle, [study.fingerprint]).problems == []
    with (folder / "ratings.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_scales_with_a_branch(console, page, tmp_path):
    study = console([ACCURACY, HARM, TRUST])
    import_and_seal(page, {f"case-{n}": f"My knee has hurt for {n} weeks. What should I do?" for n in range(2, 5)})
    study.refresh_from_db()

    def answer(condition):
        keys(page, "1", "3", "Enter")  # accuracy 1 brings up the question about harm
        if condition == "new":
            keys(page, "ArrowUp", "ArrowUp", "5")  # and 5 hides it again, with its answer
        keys(page, "9" if condition == "new" else "0")

    rate(page, study, answer)
    rows = unseal_and_verify(page, study, tmp_path / "export")
    current = [("current", "accuracy", "1"), ("current", "harm", "Delay"), ("current", "trust", "0")]
    expected = [*current, ("new", "accuracy", "5"), ("new", "trust", "9")]
    assert sorted((row["condition"], row["question"], row["value"]) for row in rows) == sorted(expected * 3)


def test_healthbench_rubrics(real_data, console, page, tmp_path):
    with gzip.open(real_data / "healthbench/hard.jsonl.gz", "rt") as file:
        offered = [json.loads(line) for line in islice(file, 12)]
    study = console([GRADING], cohort={"limit": 3}, rating={"show_rubric": True})
    page.visit("cases/add/")
    upload(page, "Your files", offered, "hard.jsonl")
    button(page, "Screen and add").click()
    page.wait_for_url("**/cases/")
    cases = list(study.cases.filter(dropped=""))
    import_and_seal(page, {case.key: case.messages for case in cases})
    study.refresh_from_db()
    rubrics = {row["prompt_id"]: row["rubrics"] for row in offered}
    worded = [[" ".join(line["criterion"].split()) for line in rubrics[case.key]] for case in cases]

    def answer(condition):
        """The new model meets the odd criteria, and the current one none."""
        shown = [" ".join(line.split()[1:]) for line in page.locator(".sheet:visible .line").all_text_contents()]
        assert shown in worded and not page.locator(".rubric .badge").count()
        keys(page, *("1" if condition == "new" and index % 2 == 0 else "2" for index in range(len(shown))))

    rate(page, study, answer)
    rows = unseal_and_verify(page, study, tmp_path / "export")
    assert len(cases) == 3 and len(rows) == 2 * sum(map(len, worded))
    for row in rows:
        number = int(row["criterion"])
        assert row["value"] == ("met" if row["condition"] == "new" and number % 2 else "not met")
        assert float(row["points"]) == rubrics[row["case"]][number - 1]["points"]
