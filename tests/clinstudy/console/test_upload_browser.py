import gzip
import json
import os
import re
import sqlite3
from collections import Counter
from contextlib import closing

from openpyxl import Workbook

from tests import servers
from tests.stand_in import stand_in


def without_torch(folder):
    """A folder that, put first on the path, makes importing torch fail."""
    folder.mkdir()
    (folder / "sitecustomize.py").write_text("import sys\n\nsys.modules['torch'] = None\n")
    return str(folder)


def press(page, name):
    page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).last.click()


def start_a_draft(page, printed):
    page.goto(servers.wait_until(lambda: re.search(r"http\S+/join/\S+", printed.read_text()))[0])
    press(page, "Sign in")
    press(page, "Start a study")
    page.get_by_label("My own responses").check()
    page.get_by_label("Title").fill("Patient questions")
    press(page, "Create the draft")
    page.wait_for_url("**/studies/*/")
    return page.url


def chosen(page, label):
    return page.get_by_label(label, exact=True).locator("option:checked").inner_text()


def test_physicians_against_two_hosted_models_with_no_torch(installation, page, real_data, tmp_path):
    questions = real_data / "studies/kqa_questions.jsonl.gz"
    rows = [json.loads(line) for line in gzip.decompress(questions.read_bytes()).splitlines()]
    path = os.pathsep.join([without_torch(tmp_path / "path"), *filter(None, [os.environ.get("PYTHONPATH")])])
    printed = tmp_path / "printed"
    with stand_in() as provider, printed.open("w") as output:
        installation.env |= provider.environment() | {"PYTHONPATH": path}
        with installation.serve(stdout=output):
            study = start_a_draft(page, printed)
            page.goto(f"{study}design/conditions/?add")
            for place, name in enumerate(["physician", "small", "large"]):
                page.locator(f"[name=rows-{place}-name]").fill(name)
                if place:
                    page.locator(f"[name=rows-{place}-hosted__endpoint]").select_option("lab")
                    page.locator(f"[name=rows-{place}-hosted__model]").fill(f"{name}-{'x' * place}")
            page.get_by_role("button", name="Save", exact=True).click()
            page.get_by_text("The design was saved").wait_for()

            press(page, "Overview")
            press(page, "Upload responses")
            page.get_by_label("Responses file").set_input_files(questions)
            assert (chosen(page, "Prompt"), chosen(page, "Response")) == ("Question", "Free_form_answer")
            assert page.get_by_label("the name of that condition").input_value() == "physician"
            page.get_by_label("A person wrote these responses").check()
            press(page, "Import the responses")
            page.get_by_text(f"{len(rows)} responses imported").wait_for()

            press(page, "Go to generation")
            page.get_by_text("sends the case texts to another service").wait_for()
            assert not provider.asked
            press(page, f"Send and generate {2 * len(rows)} responses")
            page.get_by_role("button", name="Review the responses").click(timeout=120_000)
            assert len(provider.asked) == 2 * len(rows)
            page.get_by_label("I understand").check()
            press(page, "Seal the study")
            page.get_by_role("link", name="Download the receipt").first.wait_for()
    with closing(sqlite3.connect(next(installation.home.glob("*.sqlite3")))) as database:
        stored = database.execute("SELECT condition, text, origin FROM clinstudy_response").fetchall()
    written = {text for _, text, origin in stored if json.loads(origin) == {"author": "person"}}
    assert written == {row["Free_form_answer"] for row in rows}
    versions = Counter((condition, json.loads(origin).get("model")) for condition, _, origin in stored)
    expected = [("physician", None), ("small", "small-x-2027-01-01"), ("large", "large-xx-2027-01-01")]
    assert versions == dict.fromkeys(expected, len(rows))


def test_a_refusal_keeps_the_file_and_the_answers(installation, page, tmp_path):
    book = Workbook()
    book.active.append(["Read me first"])
    outputs = book.create_sheet("Outputs")
    outputs.append(["id", "question", "gpt4", "claude"])
    outputs.append([1, "Knee?", "Rest.", "Ice."])
    book.save(wide := tmp_path / "wide.xlsx")
    printed = tmp_path / "printed"
    with printed.open("w") as output, installation.serve(stdout=output):
        study = start_a_draft(page, printed)
        page.goto(f"{study}responses/")
        page.get_by_label("Responses file").set_input_files(wide)
        assert (chosen(page, "Sheet"), chosen(page, "Case id")) == ("Outputs", "id")
        page.get_by_label("A person wrote these responses").check()
        press(page, "Import the responses")
        page.get_by_text("it is not clear which a person wrote").wait_for()
        page.get_by_label("A person wrote these responses").uncheck()
        press(page, "Import the responses")
        page.get_by_text("2 responses imported. The conditions are gpt4, claude.").wait_for()

        (cases := tmp_path / "cases.csv").write_text("Question,Notes\nWhat helps a cough?,new\n")
        page.goto(f"{study}cases/add/")
        page.get_by_label("Your files").set_input_files(cases)
        assert chosen(page, "Prompt") == "Question"
        press(page, "Screen and add")
        page.get_by_text("1 case kept").wait_for()
