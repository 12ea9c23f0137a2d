"""Checking summaries against their source in Chromium, by mouse, finger and keyboard."""

import csv
import gzip
import json
from itertools import islice

from django.conf import settings
from django.test import Client
from playwright.sync_api import expect

from analysis.bundle.verify import verify
from analysis.spec import parse_spec
from clinstudy.lifecycle.seal import seal
from clinstudy.lifecycle.unseal import unseal
from clinstudy.raters.roster import new_link
from clinstudy.rating.judgment_log import current_answers
from clinstudy.rating.participation import consent
from clinstudy.results.export import export_study
from clinstudy.studies import drafts
from tests.clinstudy import factories as make
from tests.clinstudy.rating.browsing import PHONE, button, on_case, saved, scripted
from tests.clinstudy.rating.samples import stored
from tests.clinstudy.rating.test_browser import accessible
from tests.clinstudy.rating.test_spans import ERRORS, TALK, summaries

WORDS_AT = """([selector, words]) => {
  const run = [...document.querySelectorAll(`${selector} [data-at]`)].find((each) => each.textContent.includes(words));
  const range = new Range();
  range.setStart(run.firstChild, run.textContent.indexOf(words));
  range.setEnd(run.firstChild, range.startOffset + words.length);
  return range.getBoundingClientRect().toJSON();
}"""


def start(page, study):
    consent(rater := make.rater(study))
    page.goto(new_link(rater, make.ACTOR))
    scripted(page)
    return rater


def drag_over(page, selector, words):
    box = page.evaluate(WORDS_AT, [selector, words])
    page.mouse.move(box["left"] + 1, box["top"] + 8)
    page.mouse.down()
    page.mouse.move(box["right"] - 1, box["top"] + 8, steps=3)
    page.mouse.up()


def say(page, *choices, note=""):
    for choice in choices:
        page.get_by_role("dialog").get_by_label(choice, exact=True).check()
    page.get_by_label("Note (optional)").fill(note)
    button(page, "Save the mark").click()


def checked(page):
    page.locator(".sheet:visible").get_by_label("Checked: there is nothing more").check()


def onward(page):
    page.locator(".step:visible [value=skip]:not([aria-disabled=true])").click()


def test_real_summaries_from_upload_to_verified_bundle(site, page, real_data, tmp_path):
    with gzip.open(real_data / "studies/mts_dialog_summaries.csv.gz", "rt", encoding="utf-8-sig", newline="") as file:
        rows = list(islice(csv.DictReader(file), 100))  # the first of four systems
    with (upload := tmp_path / "summaries.csv").open("w", encoding="utf-8", newline="") as file:
        table = [[row["ID"], row["Dialogue"], "automatic", row["Automatic Summary"]] for row in rows]
        csv.writer(file).writerows([["case", "source.Consultation", "condition", "response"], *table])
    rating = {"tags": [], "plain_text": True, "shared_layout": True}
    spec = parse_spec({"conditions": [{"name": "automatic"}], "questions": [ERRORS], "rating": rating})
    study, client = drafts.create("notes", spec, admin := make.user()), Client()
    client.force_login(admin)
    cookie = settings.SESSION_COOKIE_NAME
    page.context.add_cookies([{"name": cookie, "value": client.cookies[cookie].value, "url": site}])
    page.goto(f"{site}/studies/notes/responses/")
    page.get_by_label("Responses file").set_input_files(upload)
    button(page, "Import the responses").click()
    expect(page.get_by_text("100 responses").first).to_be_visible()
    drafts.drop_cases(study, [row["ID"] for row in rows[1:] if row["ID"] != "2"], "Not needed here", make.ACTOR)
    seal(study, make.ACTOR)

    def reach_the_back_pain(own, rater):
        if rater.assignments.get(position=1).case.key != "0":
            own.goto(f"{site}/rate/notes/case/2/")
        scripted(own)

    desk = page.context.browser.new_context(viewport={"width": 1280, "height": 800}).new_page()
    reach_the_back_pain(desk, start(desk, study))
    drag_over(desk, ".response", "26-year-old female")
    button(desk, "Mark as an error").click()
    button(desk, "Save the mark").click()
    expect(desk.get_by_role("alert")).to_have_text("Choose a category.")
    accessible(desk)
    say(desk, "invented", "minor", note="Her sex is only implied.")
    desk.keyboard.press("f")
    desk.keyboard.type("TAILBONE")
    expect(desk.locator(".finding output")).to_have_text("1 of 1")
    desk.keyboard.press("Escape")
    desk.keyboard.press("o")
    expect(desk.get_by_label("From").locator(":checked")).to_contain_text("onto my tailbone")
    for key in ("Tab", "Tab", "Space", *["Tab"] * 5, "ArrowRight", "Enter"):
        desk.keyboard.press(key)
    expect(desk.locator(".spans li")).to_have_count(2)
    desk.keyboard.press("1")
    saved(desk)
    accessible(desk)
    desk.context.close()

    phone = page.context.browser.new_context(viewport=PHONE, has_touch=True, is_mobile=True).new_page()
    reach_the_back_pain(phone, start(phone, study))
    for part in (".source-text p", ".response .prose", "[data-mark=error]", ".picks input"):
        expect(phone.locator(part).first).to_be_in_viewport()
    box = phone.evaluate(WORDS_AT, [".response", "patient"])
    phone.touchscreen.tap(box["left"] + 5, box["top"] + 8)
    button(phone, "Mark as an error").tap()
    say(phone, "wrong detail", "major")
    checked(phone)
    saved(phone)
    phone.context.close()

    unseal(study, make.ACTOR)
    export_study(study, out := tmp_path / "out", make.ACTOR)
    with (out / "bundle.zip").open("rb") as bundle:
        assert verify(bundle, [study.fingerprint]).problems == []
    with (out / "passages.csv").open(encoding="utf-8-sig") as file:
        assert sorted((row["tag"], row["text"], row["note"]) for row in csv.DictReader(file)) == [
            ("major: history", "Patient: Yes, right onto my tailbone.", ""),
            ("major: wrong detail", rows[0]["Automatic Summary"], ""),
            ("minor: invented", "26-year-old female", "Her sex is only implied."),
        ]
    results = json.loads((out / "results.json").read_text())
    assert [(row["mean"], row["share"]) for row in results["spans"]] == [(1, 0.5), (0.5, 0.5)]
    assert [row["f1"] for row in results["span_agreement"]] == [1, 0]
    for address in ("results/", "results/cases/", "results/cases/?case=0"):
        page.goto(f"{site}/studies/notes/{address}")
        accessible(page)
    expect(page.get_by_text("Her sex is only implied.")).to_be_visible()


def test_marks_made_offline_arrive_and_can_be_changed_and_removed(site, page):
    rater = start(page, summaries())
    page.context.set_offline(True)
    drag_over(page, ".source-text", "fever")  # after a character that JavaScript counts as two
    button(page, "Mark as an omission").click()
    say(page, "finding", "minor", note="<b>first</b>")
    checked(page)
    onward(page)
    assert page.evaluate("CSS.highlights.get('omission').size") == 0  # it was omitted from the other response
    checked(page)
    onward(page)
    on_case(page, 2)
    page.context.set_offline(False)
    saved(page)
    item = f"errors:A:1:{TALK.index('fever')}:{TALK.index('?')}"
    assert (1, item, "minor: finding") in stored(rater, "span") and rater.assignments.get(position=1).done

    page.goto(f"{site}/rate/knee/case/1/?step=1")
    button(page, "Change the omission: fever").click()
    expect(page.get_by_label("Note (optional)")).to_have_value("<b>first</b>")
    say(page, "major", note="second")
    saved(page)
    assert current_answers(rater.assignments.all())[1, "span_note", item].value == "second"
    button(page, "Remove the omission: fever").click()
    saved(page)
    answers = current_answers(rater.assignments.all())
    assert answers[1, "span", item].value == answers[1, "span_note", item].value == ""
