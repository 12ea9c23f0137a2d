"""What the browser tests do as a rater."""

from playwright.sync_api import expect

from clinstudy.raters.roster import new_link
from clinstudy.rating.participation import consent
from tests.clinstudy import factories as make

PHONE = {"width": 390, "height": 800}
SELECT = """([first, from, last, to]) => {
  const runs = [...document.querySelectorAll('[data-letter=B] [data-at]')].map(run => run.firstChild);
  const [a, b] = [first, last].map(words => runs.find(node => node.data?.includes(words)));
  getSelection().setBaseAndExtent(a, a.data.indexOf(first) + from, b, b.data.indexOf(last) + to);
}"""
expect.set_options(timeout=20_000)


def begin(page, text=None, cases=3):
    pairs = make.response_rows(cases, ("one", "two"))
    rater = make.rater(make.sealed(rows=[row | {"response": text or row["response"]} for row in pairs]))
    consent(rater)
    page.goto(new_link(rater, make.ACTOR))
    return rater


def scripted(page):
    expect(page.locator("html.script")).to_be_attached()
    return page


def another_tab(page, address=None):
    tab = page.context.new_page()
    tab.goto(address or page.url)
    return scripted(tab)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def saved(page):
    expect(page.locator("#status")).to_have_text("Saved")


def on_case(page, position):
    expect(page.locator("h1")).to_have_text(f"Case {position}")


def press(page, key):
    expect(page.locator(".script .step:visible [name=value]").first).to_be_enabled()
    page.keyboard.press(key)
