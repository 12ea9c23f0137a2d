import json
import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from clinstudy.access.accounts import sign_in_link
from clinstudy.lifecycle.seal import seal
from clinstudy.raters.roster import new_link
from tests.clinstudy import factories
from tests.clinstudy.factories import ACTOR
from tests.clinstudy.results import studies

CASES = 3


def liking(response):
    """Known from the words on screen alone. Each case has another favourite, so chance agreement is below 1."""
    number, week = map(int, re.search(r"Advice number (\d) for week (\d)", response.inner_text()).groups())
    return (number + week) % 3


def rate(page, link):
    page.goto(link)
    page.get_by_label("specialty").fill("Rheumatology")
    page.get_by_label("experience").select_option("5 to 9 years")
    page.get_by_label("agree to take part").check()
    page.get_by_role("button", name="Start rating").click()
    for case in range(1, CASES + 1):
        expect(page.get_by_role("heading", level=1)).to_have_text(f"Case {case}")
        for pair in range(1, 4):
            expect(page.get_by_text(f"{pair} of 3", exact=True).filter(visible=True).last).to_be_visible()
            letter = max(page.locator(".response:visible").all(), key=liking).get_attribute("data-letter")
            page.get_by_role("button", name=f"Response {letter}", exact=True).click()
    expect(page.get_by_text("You have rated every case")).to_be_visible()


@pytest.mark.django_db(transaction=True)
def test_from_link_to_rating_to_unsealing_to_the_tables(page, site, monkeypatch):
    admin = factories.user()
    study = factories.draft(rows=factories.response_rows(CASES), owner=admin, cohort={"chapter": "musculoskeletal"})
    studies.add_traces(study)
    with monkeypatch.context() as patch:
        patch.setattr("secrets.token_hex", lambda size: "51" * size)  # so that the layouts are sure to differ
        seal(study, ACTOR)
    raters = [factories.rater(study) for _ in range(2)]
    first, second = (dict(rater.assignments.values_list("case", "conditions")) for rater in raters)
    assert all(first[case] != second[case] for case in first)
    for rater in raters:
        rate(page, new_link(rater, ACTOR))
        page.context.clear_cookies()

    page.goto(sign_in_link(admin))
    page.get_by_role("button", name="Sign in").click()
    page.goto(f"{site}/studies/knee/results/")
    expect(page.get_by_role("heading", name="The results are closed")).to_be_visible()
    page.get_by_role("link", name="Unseal", exact=True).click()
    page.get_by_role("checkbox").check()
    page.get_by_role("button", name=re.compile("^Unseal")).click()

    expect(page.get_by_text("The pre-registered test")).to_be_visible()
    cells = page.get_by_role("group", name="Each two raters").locator("tbody td").all_inner_texts()
    assert [*cells[:4], cells[4][:4]] == ["Rater 1", "Rater 2", "9", "100.0%", "1.00"]
    page.wait_for_function("() => document.images.length && [...document.images].every((image) => image.naturalWidth)")
    assert Axe().run(page).response["violations"] == []
    with page.expect_download() as download:
        page.get_by_role("link", name="results.json").click()
    assert json.loads(download.value.path().read_text())["inter_rater"][0]["kappa"] == 1
    with page.expect_download() as download:
        page.get_by_role("link", name="bundle.zip").click()
    fingerprints = page.locator(".fingerprint").all_inner_texts()
    assert (len(fingerprints), studies.verdict_on(download.value.path().read_bytes(), *fingerprints).problems) == (
        2,
        [],
    )

    page.get_by_role("navigation", name="Results").get_by_role("link", name="Cases").click()
    page.get_by_label("Disagreement").select_option("none")
    page.get_by_role("button", name="Filter").click()
    expect(page.get_by_role("link", name="Clear")).to_be_visible()
    assert Axe().run(page).response["violations"] == []
    page.get_by_role("link", name="case-0").click()
    page.get_by_role("link", name="Next case").click()
    page.get_by_role("link", name="Shade by feature 7 of layer 2").first.click()
    expect(page.get_by_text("Case case-1")).to_be_visible()
    expect(page.locator(".shaded .shade5")).to_have_text(["**move"] * 3)
    assert Axe().run(page).response["violations"] == []
