"""Every type of question in a real browser."""

import gzip
import random

import pytest
from playwright.sync_api import expect

from clinstudy.models import Judgment
from tests.clinstudy.rating.browsing import PHONE, another_tab, button, on_case, saved, scripted
from tests.clinstudy.rating.forms import (
    ACCURACY,
    EVERY_TYPE,
    GRADING,
    HARM,
    MINUTES,
    OVERALL,
    RANKING,
    TRUST,
    answers,
    asked,
    keys,
    on_screen,
    open_form,
    question,
)
from tests.clinstudy.rating.test_browser import accessible

pytestmark = pytest.mark.usefixtures("site")


def test_every_type_by_keys_alone_and_offline(page):
    rater = open_form(page, EVERY_TYPE)
    scripted(page).wait_for_load_state("networkidle")
    page.context.set_offline(True)
    expect(asked(page, "harm:A")).to_be_hidden()
    keys(page, "2", "1", "3", "Enter")
    page.keyboard.type("1 g is not 10 mg")
    keys(page, "Control+Enter", "0", *"12.5", "Enter", "4")
    expect(button(page, "Next")).to_be_focused()
    accessible(page)
    keys(page, "Enter")
    on_screen(page, "Response B")
    keys(page, "/", "q", "0", "Enter", "n")
    on_screen(page, "Which response is better")
    accessible(page)
    keys(page, "5")
    on_screen(page, "in order")
    accessible(page)
    keys(page, "b")
    on_case(page, 2)
    page.context.set_offline(False)
    saved(page)
    first = {"accuracy:A": "2", "harm:A": "Dose; Delay", "why:A": "1 g is not 10 mg", "trust:A": "0"}
    second = {"accuracy:B": "n/a", "trust:B": "10", "minutes:B": "0"}
    assert answers(rater) == first | {"minutes:A": "12.5"} | second | {"overall:AB": "B2", "rank": "B>A"}
    assert answers(rater, 2) == {}
    expect(page.locator("#tally")).to_have_text("1 of 2 done")


def test_a_half_typed_or_invalid_number_is_neither_stored_nor_dropped(page):
    rater = open_form(page, [OVERALL, MINUTES, TRUST])
    box = asked(scripted(page), "minutes:A").get_by_role("textbox")
    keys(page, "2")
    expect(page.locator("#status")).to_contain_text("Not saved yet")
    for text in ("250", "2.", "1,234", "-1", "1e1", "two"):
        box.fill(text)
        for leave in ("Skip", "The rest of this case is outside my expertise"):
            button(page, leave).click()
            expect(box).to_be_focused()
        expect(page.locator("#status")).to_contain_text("Not saved. ")
        expect(box).to_have_value(text)
    accessible(page)
    box.fill("2,5")
    button(page, "Skip").click()
    on_screen(page, "Response B")
    saved(page)
    assert list(Judgment.objects.values_list("item", "value")) == [("minutes:A", "2.5")]
    button(page, "The rest of this case is outside my expertise").click()
    on_case(page, 2)
    saved(page)
    assert sorted(answers(rater).values()) == ["2.5", *["abstain"] * 4]


def test_a_ranking_of_three_takes_two_taps_and_allows_every_tie(browser):
    a, b, c = (f"Response {letter}" for letter in "ABC")
    taps = {
        "B>C>A": [b, c],
        "C>A=B": [c, "The rest are tied"],
        "A=C>B": [c, "Next one is tied", a],
        "A=B=C": ["All are tied"],
        "A>B>C": [b, "Skip", "Start again", a, b],  # half a ranking keeps the rater on its screen
    }
    with browser.new_context(viewport=PHONE, has_touch=True, is_mobile=True) as context:
        rater = open_form(page := context.new_page(), [RANKING], conditions=3, cases=6)
        for position, names in enumerate(taps.values(), 1):
            on_case(scripted(page), position)
            for name in names:
                button(page, name).tap()
        on_case(page, 6)
        saved(page)
    assert list(Judgment.objects.order_by("id").values_list("value", flat=True)) == list(taps)
    assert answers(rater, 6) == {}


def test_two_tabs_ask_about_a_scale_and_its_branch_follows_the_decision(page):
    rater = open_form(page, [OVERALL, ACCURACY, HARM])
    other = another_tab(scripted(page))
    keys(page, "5")
    saved(page)
    keys(other, "1")
    expect(other.locator("dialog")).to_contain_text("Saved: 5")
    expect(asked(other, "harm:A")).to_be_visible()
    button(other, "Keep the saved one").click()
    expect(asked(other, "harm:A")).to_be_hidden()
    expect(asked(other, "accuracy:A").get_by_label("Very good")).to_be_checked()
    assert answers(rater) == {"accuracy:A": "5"}


@pytest.mark.parametrize("seed", range(2))
def test_after_random_clicks_outages_and_reloads_what_is_shown_is_what_is_stored(page, seed):
    rater, rng, meant = open_form(page, [OVERALL, ACCURACY, HARM, TRUST]), random.Random(seed), {}
    for _ in range(30):
        action = rng.choice(["accuracy", "harm", "harm", "trust", "clear", "outage", "reload"])
        is_open = meant.get("accuracy:A") in ("1", "2")
        expect(asked(scripted(page), "harm:A")).to_be_visible(visible=is_open)
        if action in ("accuracy", "trust"):
            meant[f"{action}:A"] = value = rng.choice(["1", "2", "2", "4", "abstain"])
            asked(page, f"{action}:A").locator(f'label [value="{value}"]').click()
        elif action == "harm" and is_open:
            value, before = rng.choice([*HARM["options"], "none"]), set(meant.get("harm:A", "").split("; "))
            after = ({"none"} - before) if value == "none" else (before - {"none"}) ^ {value}
            meant["harm:A"] = "; ".join(name for name in [*HARM["options"], "none"] if name in after)
            asked(page, "harm:A").locator(f'[value="{value}"]').click()
        elif action == "clear" and meant.pop("trust:A", None):
            button(asked(page, "trust:A"), "Clear").click()
        elif action == "outage":
            page.route("**/save/", lambda route: route.abort(), times=1)
        elif action == "reload":
            page.reload()
    page.unroute_all()
    button(page, "Skip").or_(button(page, "Next")).click()
    on_screen(page, "Response B")
    keys(page, "3")
    saved(page)
    assert answers(rater) == {item: value for item, value in meant.items() if value} | {"accuracy:B": "3"}


def test_every_type_without_javascript(browser):
    with browser.new_context(java_script_enabled=False) as context:
        rater = open_form(page := context.new_page(), EVERY_TYPE)
        asked(page, "accuracy:A").get_by_label("Very poor").check()
        asked(page, "minutes:A").get_by_role("textbox").fill("600")
        button(page, "Next").click()
        expect(page.get_by_role("alert")).to_contain_text("'600' is not a number from 0 to 60")
        asked(page, "minutes:A").get_by_role("textbox").fill("6")
        button(page, "Next").click()
        for name in ("Dose", "Drug"):
            asked(page, "harm:A").get_by_label(name).check()
        button(page, "Next").click()
        asked(page, "why:A").get_by_role("textbox").fill("Two\nlines")
        for title in ("Response B", "Which response is better"):
            button(page, "Next").click()
            expect(page.locator(".step:visible > legend")).to_contain_text(title)
        button(page, "A is slightly better").click()
        page.get_by_label("Each letter once").fill("b = a")
        button(page, "Next").click()
        on_case(page, 2)
    first = {"accuracy:A": "1", "harm:A": "Dose; Drug", "why:A": "Two\nlines", "minutes:A": "6"}
    assert answers(rater) == first | {"overall:AB": "A1", "rank": "A=B"}


def test_twelve_responses_with_forty_criteria_each(page):
    rubric = [{"criterion": f"Mentions point {number}", "points": 1} for number in range(40)]
    rater = open_form(page, [GRADING, RANKING], conditions=12, rubric=rubric)
    on_screen(page, "Response A")
    keys(page, *"12" * 19, "ArrowDown", "2")
    expect(page.locator(".step:visible .left")).to_have_text("1 to answer")
    expect(asked(page, "rubric:A:40")).to_be_in_viewport()
    saved(page)
    graded = {f"rubric:A:{number}": "met" if number % 2 else "not met" for number in range(1, 41) if number != 39}
    assert answers(rater) == graded
    page.goto(page.url.replace("step=1", "step=13"))
    on_screen(page, "in order")
    keys(page, "l", "=", "c", "a", "t")
    saved(page)
    assert answers(rater)["rank"] == "C=L>A>B=D=E=F=G=H=I=J=K"


def test_a_cold_page_of_twelve_questions_is_small(page):
    open_form(page, [OVERALL, *(ACCURACY | {"key": f"axis{number}"} for number in range(12))])
    scripted(page).wait_for_load_state("networkidle")
    page.context.new_cdp_session(page).send("Network.clearBrowserCache")
    requests = []
    page.on("request", lambda request: requests.append(request))
    page.reload(wait_until="networkidle")
    assert sum(len(gzip.compress(request.response().body())) for request in requests) < 50_000


def test_a_scale_with_long_words_stays_on_a_phones_screen(page):
    labels = ["Not empathetic", "Slightly", "Moderately", "Empathetic", "Very empathetic"]
    open_form(page, [ACCURACY, question("empathy", "scale", "How empathetic is it?", labels=labels)])
    for width in (390, 320):
        scripted(page).set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    expect(asked(page, "empathy:A").locator(".choices.stacked")).to_be_visible()
    expect(asked(page, "accuracy:A").locator(".choices.across")).to_be_visible()


def test_an_answered_question_offers_one_way_to_clear_it(page):
    open_form(page, [ACCURACY, TRUST])
    keys(scripted(page), "4")
    saved(page)
    page.reload()
    expect(asked(scripted(page), "accuracy:A").get_by_role("button", name="Clear")).to_be_visible()
    expect(asked(page, "accuracy:A").get_by_text("No answer")).to_be_hidden()
