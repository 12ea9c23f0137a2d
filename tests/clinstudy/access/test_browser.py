from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from clinstudy.access import accounts
from tests.clinstudy import factories
from tests.clinstudy.access.people import PASSWORD, code


def test_from_the_first_link_to_two_factor_and_a_second_member(site, page):
    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    def choose_password():
        page.get_by_label("New password", exact=True).fill(PASSWORD)
        page.get_by_label("New password, again").fill(PASSWORD)

    def accessible():
        assert [violation["id"] for violation in Axe().run(page).response["violations"]] == []

    factories.draft()
    page.goto(accounts.sign_in_link(accounts.first_admin()))
    press("Sign in")
    page.goto(f"{site}/account/")
    page.get_by_label("Email", exact=True).fill("admin@example.org")
    choose_password()
    press("Save")

    page.get_by_role("link", name="Turn on two-factor").click()
    page.get_by_label("Password").fill(PASSWORD)
    press("Confirm")
    accessible()
    secret = page.get_by_label("Authenticator secret").input_value()
    page.get_by_label("Authenticator code").fill(code(secret))
    press("Activate")
    recovery_code = page.get_by_label("Unused codes").input_value().split()[0]

    page.goto(f"{site}/account/")
    page.get_by_label("What will use it").fill("Weekly export")
    press("Make a token")
    accessible()
    press("Sign out")
    accessible()
    page.get_by_label("Email").fill("admin@example.org")
    page.get_by_label("Password").fill(PASSWORD)
    press("Sign in")
    page.get_by_label("Code").fill(recovery_code)
    press("Sign in")

    page.goto(f"{site}/studies/knee/members/")
    page.get_by_label("Their email").fill("researcher@example.org")
    press("Make an invitation link")
    accessible()
    page.goto(page.locator(".notice code").inner_text())
    choose_password()
    press("Accept")
    page.goto(f"{site}/studies/knee/members/")
    expect(page.get_by_role("row", name="researcher@example.org")).to_contain_text("you")
