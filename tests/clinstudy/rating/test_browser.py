import gzip
from datetime import timedelta

from axe_playwright_python.sync_playwright import Axe
from django.utils import timezone
from playwright.sync_api import expect

from clinstudy.models import Judgment
from clinstudy.raters.roster import new_link
from clinstudy.rating.listed_fields import case_for
from tests.clinstudy import factories as make
from tests.clinstudy.rating.browsing import PHONE, SELECT, another_tab, begin, button, press, saved, scripted
from tests.clinstudy.rating.samples import GUESSABLE, RICH, rows, stored

WCAG = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"], "resultTypes": ["violations"]}


def tab_to(page, target):
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    raise AssertionError(f"{target} cannot be reached with Tab")


def accessible(page):
    for scheme, size in (("dark", PHONE), ("light", {"width": 1280, "height": 800})):
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        page.set_viewport_size(size)
        found = Axe().run(page, options=WCAG)
        assert found.violations_count == 0, found.generate_report()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_from_link_to_closing_question_by_keyboard_alone(site, page):
    rating = {"safety_question": True, "guess_cases": 1}
    rater = make.rater(make.sealed(rows=rows(1), conditions=GUESSABLE, rating=rating))
    page.goto(new_link(rater, make.ACTOR))
    assert page.url == f"{site}/rate/knee/"
    accessible(page)
    tab_to(page, page.get_by_label("specialty"))
    page.keyboard.type("Orthopaedics")
    for key in ("Tab", "ArrowDown", "Tab", "Space", "Enter"):
        page.keyboard.press(key)
    tab_to(page, button(page, "Tag a passage of A"))
    page.keyboard.press("Enter")
    expect(page.get_by_label("From")).to_be_visible()
    accessible(page)
    tab_to(page, page.get_by_label("From"))
    page.keyboard.press("End")
    tab_to(page, button(page, "good"))
    page.keyboard.press("Enter")
    saved(page)
    ((_, item, _),) = stored(rater, "tag")
    rater.refresh_from_db()
    text = case_for(rater, 1)["responses"][0]["text"]
    assert item == f"A:{text.index('Advice number')}:{len(text)}"
    page.keyboard.type("mtake 1 tab")
    for key in ("Escape", "1", "2", "0", "b", "p", "3", "n"):
        press(page, key)
    accessible(page)
    press(page, "t")
    expect(page.get_by_role("heading", name="1 case is still open")).to_be_visible()
    tab_to(page, page.get_by_role("link", name="Go to case 1"))
    page.keyboard.press("Enter")
    page.wait_for_url("**/?step=5")
    for key in "1n":
        press(page, key)
    expect(page.get_by_role("heading", name="You have rated every case")).to_be_visible()
    accessible(page)
    assert stored(rater) == [(1, "overall:AB", "B"), (1, "overall:BC", "tie"), (1, "overall:AC", "A")]
    assert stored(rater, "safety") == [(1, "A", "acceptable"), (1, "B", "unsafe"), (1, "C", "abstain")]
    assert stored(rater, "comment")[-1] == (1, "", "take 1 tab")
    assert all(0 < row.seconds < 300 for row in Judgment.objects.filter(kind="choice"))
    for target in (button(page, "Make my ratings final"), page.get_by_role("link", name="Answer the closing")):
        expect(target).to_be_visible()
        tab_to(page, target)
        page.keyboard.press("Enter")
    page.wait_for_url("**/?step=1")
    accessible(page)
    labels = page.locator(".step:visible [name=value]").all_inner_texts()
    for key in "310":
        press(page, key)
    expect(page.get_by_role("heading", name="Thank you")).to_be_visible()
    assert stored(rater, "guess") == [(1, "A", labels[2]), (1, "B", labels[0]), (1, "C", "abstain")]


def test_a_double_click_and_two_tabs(site, page):
    rater = begin(page)
    other = another_tab(scripted(page))
    button(page, "Response A").dblclick(delay=60)
    expect(page.locator("h1")).to_have_text("Case 2")
    saved(page)
    assert stored(rater) == [(1, "overall:AB", "A")]
    button(other, "Response B").click()
    expect(other.locator("dialog")).to_contain_text("Saved: A")
    assert stored(rater) == [(1, "overall:AB", "A")]
    button(other, "Use the new one").click()
    saved(other)
    assert stored(rater) == [(1, "overall:AB", "A"), (1, "overall:AB", "B")]
    page.get_by_label("Comment").fill("From the first tab")
    saved(page)
    other.get_by_label("Comment").fill("From the second")
    button(other, "Keep both").click()
    saved(other)
    assert stored(rater, "comment")[-1] == (2, "", "From the first tab\n\nFrom the second")
    page.go_back()
    expect(button(page, "Response B")).to_have_attribute("aria-pressed", "true")
    for path in ("cases/", "about/"):
        page.goto(f"{site}/rate/knee/{path}")
        accessible(page)
    scripted(page).get_by_label("Use these keys").uncheck()
    page.goto(f"{site}/rate/knee/case/2/")
    press(page, "1")
    expect(page.locator("#status")).to_be_empty()


def test_a_dropped_connection_a_reload_and_an_expired_link_lose_nothing(site, page):
    rater = begin(page)
    page.route("**/save/", lambda route: (route.fetch(), route.abort()))  # it arrives, and the reply is lost
    button(scripted(page), "Tie").click()
    expect(page.locator("h1")).to_have_text("Case 2")
    expect(page.locator("#status")).to_contain_text("Not saved yet")
    page.get_by_label("Comment").fill("Typed in the lift")
    page.unroute_all(behavior="wait")
    page.route("**/save/", lambda route: route.abort())
    page.reload()
    expect(page.get_by_label("Comment")).to_have_value("Typed in the lift")
    assert stored(rater, "comment") == []
    page.context.clear_cookies(name="csrftoken")
    page.unroute_all()
    saved(page)
    assert stored(rater) + stored(rater, "comment") == [(1, "overall:AB", "tie"), (2, "", "Typed in the lift")]

    rater.links.update(expires_at=timezone.now() - timedelta(seconds=1))
    page.get_by_label("Comment").fill("Typed after it expired")
    button(page, "Response B").click()
    expect(page.locator("dialog")).to_contain_text("Open your personal link again")
    link = new_link(rater, make.ACTOR)
    rater.links.update(mailed=True)  # one that an admin had seen could not change the earlier comment
    page.goto(link)
    saved(page)
    assert stored(rater)[1:] == [(2, "overall:AB", "B")]
    assert stored(rater, "comment")[1:] == [(2, "", "Typed after it expired")]
    assert page.evaluate("localStorage.length") == 0


def test_without_javascript_each_judgment_is_one_post(site, browser):
    with browser.new_context(java_script_enabled=False) as context:
        page, posts = context.new_page(), []
        page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
        rater = begin(page, cases=2)
        page.get_by_label("Comment").fill("Two\nlines")
        button(page, "Response B").click()
        saved(page)
        button(page, "Outside my expertise").click()
        expect(page.locator("h1")).to_have_text("You have rated every case")
    assert stored(rater) == [(1, "overall:AB", "B"), (2, "overall:AB", "abstain")] and len(posts) == 2
    assert stored(rater, "comment") == [(1, "", "Two\nlines")]


def test_a_cold_page_is_small_and_a_tap_tags_the_stored_offsets(site, browser):
    with browser.new_context(viewport=PHONE, has_touch=True, is_mobile=True) as context:
        page, requests = context.new_page(), []
        rater = begin(page, "\n\n".join([RICH] * 8))
        page.wait_for_load_state("networkidle")
        context.new_cdp_session(page).send("Network.clearBrowserCache")
        page.on("request", lambda request: requests.append(request))
        with page.expect_response("**/case/2/"):
            page.reload(wait_until="networkidle")
        assert len(requests) == 15  # the next case, fetched ahead, is one of them
        assert sum(len(gzip.compress(request.response().body())) for request in requests) < 30_000
        announced = page.evaluate("[...document.querySelectorAll('head link, head script')].map(e => e.href ?? e.src)")
        assert {request.url for request in requests if "/static/" in request.url} <= set(announced)
        page.evaluate(SELECT, ["kneecap", 0, "Paracetamol", 4])
        button(page, "unsafe").tap()
        saved(page)
        start, end = RICH.index("kneecap"), RICH.index("cetamol")
        assert stored(rater, "tag") == [(1, f"B:{start}:{end}", "unsafe")]
        page.reload()
        expect(page.locator(".tagging q")).to_contain_text("kneecap or its tendon")
        marked = page.evaluate("[...CSS.highlights.get('tagged')].map(String)")
        assert [(text[:7], text[-4:]) for text in marked] == [("kneecap", "Para")]
        button(page, "Remove the tag unsafe").tap()
        saved(page)
        assert stored(rater, "tag")[1:] == [(1, f"B:{start}:{end}", "")]
