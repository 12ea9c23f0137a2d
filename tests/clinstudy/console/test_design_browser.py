from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from clinstudy.access import accounts
from clinstudy.models import Study
from tests.clinstudy import factories as make


def test_a_newcomer_designs_a_study_of_one_condition(site, page):
    def press(name):
        page.get_by_role("button", name=name, exact=True).or_(page.get_by_role("link", name=name, exact=True)).click()

    def accessible():
        page.wait_for_load_state()
        assert [violation["id"] for violation in Axe().run(page).response["violations"]] == []

    page.goto(accounts.sign_in_link(accounts.first_admin()))
    press("Sign in")
    page.goto(f"{site}/new/")
    page.get_by_label("Rate answers on scales").check()
    page.get_by_label("Title").fill("Knee")
    accessible()
    press("Create the draft")
    press("Upload responses")
    rows = make.jsonl(make.response_rows(conditions=["ours"])).read()
    page.get_by_label("Responses file").set_input_files({"name": "r.jsonl", "mimeType": "text/plain", "buffer": rows})
    press("Import the responses")
    page.get_by_text("responses imported").wait_for()

    press("Design")
    accessible()
    press("Edit questions")
    press("Number")
    page.get_by_label("Question", exact=True).fill("How many minutes would mending it take?")
    page.get_by_label("Short name").fill("minutes")
    page.get_by_label("Unit").fill("minutes")
    page.get_by_text("Show it only after certain answers").click()
    page.get_by_label("2 A serious error").check()
    accessible()
    press("Save")
    press("Move up minutes")
    expect(page.locator("#question-minutes")).to_contain_text("Shown only if accuracy is “2 A serious error”.")
    accessible()

    press("Preview the rater's screen")
    expect(page.get_by_text("How many minutes would mending it take?")).to_be_visible()
    accessible()
    assert Study.objects.get().spec.question_keys[-2:] == ["minutes", "harm_reason"]
