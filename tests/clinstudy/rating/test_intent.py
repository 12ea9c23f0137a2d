"""In a real browser, what is stored is what the rater meant."""

import json

import pytest
from playwright.sync_api import expect

from clinstudy.models import Judgment, Rater
from clinstudy.rating.authentication import signature
from clinstudy.rating.judgment_log import Change, record
from tests.clinstudy.rating.browsing import PHONE, SELECT, another_tab, begin, button, on_case, press, saved, scripted
from tests.clinstudy.rating.samples import RICH, stored
from tests.clinstudy.workbooks.sheets import Book

pytestmark = pytest.mark.usefixtures("site")


def go_offline(page):
    scripted(page).wait_for_load_state("networkidle")
    page.context.set_offline(True)


def test_reconnecting_in_mid_sentence_leaves_the_rater_in_their_comment(page):
    rater = begin(page, cases=8)
    go_offline(page)
    press(page, "a")
    on_case(page, 2)
    press(page, "b")
    page.keyboard.type("mThe dose ")
    page.context.set_offline(False)
    saved(page)
    page.keyboard.type("at 1 tab is bad", delay=200)  # outlasts the next try for case 3
    saved(page)
    on_case(page, 2)
    assert stored(rater) == [(1, "overall:AB", "A"), (2, "overall:AB", "B")]
    assert stored(rater, "comment")[-1] == (2, "", "The dose at 1 tab is bad")
    button(page, "Next").click()
    on_case(page, 3)


def test_a_link_that_waits_for_the_connection_gives_way_to_typing(page):
    rater = begin(page)
    go_offline(page)
    page.keyboard.type("mFirst")
    page.get_by_role("link", name="Instructions").click()
    page.keyboard.type("m and")
    page.context.set_offline(False)
    saved(page)
    page.keyboard.type(" last")
    saved(page)
    assert stored(rater, "comment")[-1] == (1, "", "First and last")


def test_two_offline_tabs_ask_about_a_comment_without_interrupting_it(page):
    rater = begin(page)
    other = another_tab(page)
    page.context.route("**/save/", lambda route: route.abort())
    page.get_by_label("Comment").fill("From the first")
    other.get_by_label("Comment").fill("From the")
    page.close()
    other.reload()
    scripted(other).get_by_label("Comment").press("End")
    other.context.unroute_all()
    expect(other.locator("dialog")).to_contain_text("Saved: From the first")
    other.keyboard.type(" second")
    button(other, "Keep both").click()
    saved(other)
    other.keyboard.type(" tab")
    saved(other)
    assert stored(rater, "comment")[-1] == (1, "", "From the first\n\nFrom the second tab")
    assert stored(rater) == []


def test_an_open_tab_sends_what_a_closed_one_left(page):
    rater = begin(page)
    other = another_tab(page)
    go_offline(page)
    press(other, "b")
    expect(page.locator("#status")).to_contain_text("Not saved yet")
    other.close()
    page.context.set_offline(False)
    saved(page)
    assert stored(rater) == [(1, "overall:AB", "B")]
    expect(page.locator("#tally")).to_have_text("1 of 3 done")


def test_what_the_first_release_left_in_the_browser_is_sent(page):
    rater = begin(page)
    left = [("choice", "overall:AB", "tie", 4200), ("comment", "", "Unsent", ""), ("tag", "A:0:6", "good", "")]
    for number, (kind, item, value, milliseconds) in enumerate(left):
        name = f"clinstudy:1:{signature(rater)}:175000000000{number}:0.5"
        entry = {"id": name, "position": 2, "kind": kind, "item": item, "value": value, "base": 0}
        text = json.dumps(entry | {"milliseconds": milliseconds})
        page.evaluate("([name, text]) => localStorage.setItem(name, text)", [name, text])
    page.reload()
    saved(page)
    assert [stored(rater, kind) for kind, *_ in left] == [[(2, item, value)] for _, item, value, _ in left]
    assert Judgment.objects.get(kind="choice").seconds == 4.2


def test_a_passage_takes_several_tags_even_offline(page):
    rater = begin(page, RICH)
    go_offline(page)
    for name in ("unsafe", "fabricated", "unsafe"):
        page.evaluate(SELECT, ["kneecap", 0, "kneecap", 7])
        button(page, name).click()
    expect(page.locator(".tagging .badge")).to_have_text(["unsafe", "fabricated"])
    page.context.set_offline(False)
    saved(page)
    passage = f"B:{RICH.index('kneecap')}:{RICH.index('kneecap') + 7}"
    assert stored(rater, "tag") == [(1, passage, "unsafe"), (1, f"{passage}:2", "fabricated")]
    page.reload()
    button(page, "Remove the tag unsafe").dblclick()
    saved(page)
    expect(page.locator(".tagging .badge")).to_have_text(["fabricated"])


def finish_cases(rater, *positions):
    changes = [Change(position, "choice", "overall:AB", "tie") for position in positions]
    record(rater, changes, source="browser", submitted_by=rater.actor)


def test_back_retraces_the_raters_steps_after_a_reload_and_offline(page):
    finish_cases(begin(page, cases=6), 2, 3, 5)
    page.reload()
    for key, position in (("a", 4), ("b", 6)):
        press(page, key)
        on_case(page, position)
    page.reload()
    for key, position in (("p", 4), ("p", 1), ("b", 6)):
        press(page, key)
        on_case(page, position)
    go_offline(page)
    button(page, "Back").click()
    on_case(page, 1)
    expect(button(page, "Response B")).to_have_attribute("aria-pressed", "true")


def test_back_without_javascript_returns_to_the_case_just_answered(browser):
    with browser.new_context(java_script_enabled=False) as context:
        finish_cases(begin(page := context.new_page(), cases=4), 2, 3)
        button(page, "Tie").click()
        on_case(page, 4)
        button(page, "Back").click()
        on_case(page, 1)


def test_progress_counts_a_workbook_as_soon_as_it_is_imported(page, site):
    begin(page)
    page.goto(f"{site}/rate/knee/workbook/")
    with page.expect_download() as download:
        button(page, "Download my workbook").click()
    filled = Book(download.value.path().read_bytes()).fill({(1, "A vs B"): "B"}).saved()
    page.get_by_label("The saved workbook").set_input_files({"name": "mine.xlsx", "mimeType": "", "buffer": filled})
    button(page, "Check the workbook").click()
    button(page, "Import these answers").click()
    expect(page.locator("#tally")).to_have_text("1 of 3 done")


def test_a_double_click_skips_one_case_and_withdraws_once(page, site):
    begin(page, cases=4)
    button(scripted(page), "Skip").dblclick(delay=100)
    expect(button(page, "Skip")).to_be_enabled()
    on_case(page, 2)
    page.goto(f"{site}/rate/knee/withdraw/")
    button(page, "Withdraw").dblclick(delay=100)
    expect(page.locator("h1")).to_have_text("You have withdrawn")
    page.reload()
    expect(page.locator("h1")).to_have_text("You have withdrawn")
    assert Rater.objects.get().state == "withdrawn"


def test_on_a_phone_every_button_fits_a_finger_and_a_double_tap_skips_once(browser):
    with browser.new_context(viewport=PHONE, has_touch=True, is_mobile=True) as context:
        begin(page := context.new_page(), cases=4)
        boxes = [each.bounding_box() for each in scripted(page).locator("#case button:visible").all()]
        assert len(boxes) == 8 and min(min(box["width"], box["height"]) for box in boxes) >= 44
        page.wait_for_load_state("networkidle")
        # Some phones count each tap as a first click. The second comes as soon as the next case has appeared.
        page.evaluate("""() => new Promise((resolve) => {
          const tap = () => document.querySelector("[value=skip]")
            .dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, detail: 1 }));
          new MutationObserver((_, observer) => { observer.disconnect(); resolve(tap()); })
            .observe(document.querySelector("main"), { childList: true });
          tap();
        })""")
        expect(button(page, "Skip")).to_be_enabled()
        on_case(page, 2)
