import csv
import json
import re
import zipfile

from openpyxl import Workbook, load_workbook

from tests import servers

CASES = 6


def spreadsheet(path):
    """The second condition's responses say "carefully" and score higher. The last case names its model."""
    book = Workbook()
    for row in (["Knee study"], [], ["Case", "Prompt", "Condition", "Response", "Score"]):
        book.active.append(row)
    for case in range(1, CASES + 2):
        prompt = f"My knee has hurt for {case} weeks. What should I do?"
        book.active.append([case, prompt, "current", "I am ChatGPT." if case > CASES else "Walk it off briskly.", 1])
        book.active.append([case, prompt, "new", "Exercise carefully.", 1 + case])
    book.save(path)
    return path


def rate(page, link):
    page.goto(link)
    page.get_by_label("Your specialty").fill("Simulated")
    page.get_by_label("Your clinical experience").select_option(index=1)
    page.get_by_label("agree to take part").check()
    page.get_by_role("button", name="Start rating").click()
    for position in range(1, CASES + 1):
        page.get_by_role("heading", name=f"Case {position}").wait_for()
        letter = page.locator(".response", has_text="carefully").get_attribute("data-letter")
        page.locator(f"button[value={letter}]").click()
    page.wait_for_url("**/finish/*")


def test_from_a_spreadsheet_to_tables_with_no_command_but_serve(installation, page, tmp_path):
    def press(name):
        page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).last.click()

    def fetch(name):
        with page.expect_download(timeout=90_000) as started:
            page.get_by_role("link", name=name).first.click(timeout=90_000)
        started.value.save_as(path := tmp_path / started.value.suggested_filename)
        return path

    printed = tmp_path / "printed"
    with printed.open("w") as output, installation.serve(stdout=output):
        page.goto(servers.wait_until(lambda: re.search(r"http\S+/join/\S+", printed.read_text()))[0])
        press("Sign in")
        press("Start a study")
        page.get_by_label("My own responses").check()
        page.get_by_label("Title").fill("Knee advice")
        press("Create the draft")
        press("Upload responses")
        page.get_by_label("Responses file").set_input_files(spreadsheet(tmp_path / "responses.xlsx"))
        press("Import the responses")

        press("Review the responses")
        page.get_by_label(f"Case {CASES + 1}").check()
        press("Drop the ticked cases")
        page.get_by_text("No case was flagged").wait_for()
        page.get_by_label("I understand").check()
        press("Seal the study")
        fingerprint = json.loads(fetch("Download the receipt").read_text())["fingerprint"]
        assert fingerprint in fetch("Download the pre-registration").read_text()

        press("Invite raters")
        page.get_by_label("Names and email addresses").fill("Rater One <one@example.org>; Rater Two <two@example.org>")
        press("Check the list")
        press("Add and invite")
        for name in ("Rater One", "Rater Two"):
            with page.context.browser.new_context() as own:
                rate(own.new_page(), page.get_by_label(name).input_value())

        press("Overview")
        press("Close and unseal")
        press("Close rating")
        page.get_by_role("button", name="Reopen rating").wait_for()
        page.get_by_text("Nothing is outstanding").wait_for()
        page.get_by_label("I understand").check()
        press("Unseal the study")

        with fetch("judgments.csv").open(encoding="utf-8-sig") as file:
            assert [row[f"{row['choice']}_condition"] for row in csv.DictReader(file)] == ["new"] * 2 * CASES
        cells = [cell for sheet in load_workbook(fetch("tables.xlsx")) for row in sheet.values for cell in row]
        assert "current vs new" in cells
        press("Prepare everything")
        names = {name.rpartition("/")[2] for name in zipfile.ZipFile(fetch("Download everything")).namelist()}
        assert names >= {"judgments.csv", "results.json", "tables.xlsx", "report.html", "bundle.zip"}
