"""Workbooks with a row for each question."""

import gzip
import json
import re
from datetime import datetime

import pytest

from analysis.bundle.verify import verify
from analysis.errors import InputError
from analysis.spec import parse_spec
from clinstudy.lifecycle.seal import seal
from clinstudy.lifecycle.unseal import unseal
from clinstudy.models import Judgment
from clinstudy.rating.judgment_log import Change, current_answers, record
from clinstudy.rating.participation import consent
from clinstudy.responses.importer import import_responses
from clinstudy.results.export import export_study
from clinstudy.studies.drafts import add_cases, create
from tests.clinstudy import factories as make
from tests.clinstudy.workbooks.forms import ACCURACY, EVERY_TYPE, HARM, PLAIN, RANKING, FormBook
from tests.clinstudy.workbooks.sheets import bring_back, through_libreoffice

pytestmark = pytest.mark.django_db
A, B, WHOLE = "1: response A", "1: response B", "1: the whole case"
RUBRIC = {"key": "rubric", "type": "choice", "target": "criterion", "text": "Does it meet each criterion?"}


def rater_of(questions, conditions=2, cases=2, **spec):
    rows = make.response_rows(cases, [f"model {number}" for number in range(conditions)])
    return make.rater(make.sealed(rows=rows, questions=questions, **spec))


def stored(rater):
    return {key[2]: answer.value for key, answer in current_answers(rater.assignments.all()).items()}


def verified_results(study, folder):
    unseal(study, make.ACTOR)
    export_study(study, folder, make.ACTOR)
    with (folder / "bundle.zip").open("rb") as bundle:
        assert verify(bundle, [study.fingerprint]).problems == []
    return json.loads((folder / "results.json").read_text())


def means(results, question):
    return {row["condition"]: row["mean"] for row in results["scales"] if row["question"] == question}


def test_every_type_comes_back_and_goes_out_again():
    rater = rater_of(EVERY_TYPE, rating={"safety_question": True})
    typed = {
        (A, "How accurate"): 2,
        (A, "Delay"): "x",
        (A, "Dose"): "No",
        (A, "Drug"): "yes",
        (A, "Which scan"): "mri",
        (A, "How much"): "2,5",
        (A, "Trust"): 0,
        (A, "Why"): "=1+1",
        (A, "Is response A"): "Unsafe",
        (B, "How accurate"): "1",
        (B, "None of these"): "Yes",
        (B, "Which scan"): "Equal",
        (B, "How much"): "N/A",
        (B, "Trust"): "Outside my expertise",
        (WHOLE, "Kinder"): "a2",
        (WHOLE, "Better"): "B",
        (WHOLE, "Put them"): "b > a",
        (WHOLE, "Comment"): "Hard.",
    }
    assert bring_back(rater.study, FormBook.of(rater).fill(typed).saved()).caution == ""
    assert stored(rater) == {
        "accuracy:A": "2",
        "harm:A": "Drug, or its form; Delay",
        "scan:A": "MRI",
        "share:A": "2.5",
        "trust:A": "0",
        "accuracy:B": "1",
        "harm:B": "none",
        "scan:B": "Equal",
        "share:B": "n/a",
        "trust:B": "abstain",
        "why:A": "=1+1",
        "A": "unsafe",
        "graded:AB": "A2",
        "plain:AB": "B",
        "rank": "B>A",
        "": "Hard.",
    }
    own = FormBook.of(rater, rater.actor)
    assert [own.cell(A, words).value for words in ("Trust", "Which scan", "Dose")] == [0, "[1: MRI]", None]
    assert bring_back(rater.study, own.saved()).summary() == "Answers: 0 new, 0 changed, 16 as before."


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({(A, "How accurate"): 6}, "'6' is not an answer to this question. Choose 1 · 2"),
        ({(A, "How much"): datetime(2027, 5, 2)}, "turned this into a date"),
        ({(A, "How much"): 101}, "not a number from 0 to 100"),
        ({(A, "Which scan"): "MRI first"}, r"Choose \[1: MRI\] · \[2: MRI first\]"),
        ({(A, "Dose"): "Yes", (A, "None of these"): "Yes"}, "rules out the options"),
        ({(A, "Dose"): "No"}, "choose Yes beside None of these"),
        ({(WHOLE, "Put them"): "A>A"}, "not a ranking"),
    ],
)
def test_a_wrong_answer_is_named_by_its_cell(typed, message):
    rater = rater_of(EVERY_TYPE)
    book = FormBook.of(rater).fill(typed)
    with pytest.raises(InputError, match=f"Ratings!{book.cell(*[*typed][-1]).coordinate}: .*{message}"):
        bring_back(rater.study, book.saved())
    assert not Judgment.objects.exists()


def test_numbers_that_a_spreadsheet_may_have_changed():
    rater = rater_of(EVERY_TYPE)
    book = FormBook.of(rater).fill({(A, "How much"): 0.07})
    book.cell(A, "How much").number_format = "0%"
    bring_back(rater.study, book.saved())
    assert stored(rater) == {"share:A": "7"}
    book.fill({(B, "How much"): "2,5", ("2: response A", "How much"): "2,5"})
    cells = ", ".join(f"Ratings!{book.cell(section, 'How much').coordinate}" for section in (B, "2: response A"))
    assert f"Check the numbers at {cells}." in bring_back(rater.study, book.saved()).caution


def test_sorted_shifted_and_edited_cells_are_refused():
    rater = rater_of([ACCURACY, ACCURACY | {"key": "again"}])

    def refused(change, message):
        book = FormBook.of(rater)
        for number, (_, question, cell) in enumerate(book.blanks()):
            cell.value = None if question.startswith("Comment") else 5 - number % 5
        change(book.sheet)
        with pytest.raises(InputError, match=message):
            bring_back(rater.study, book.saved())

    def sort(sheet):
        cells = sheet["F"][1:]
        for cell, value in zip(
            cells, sorted((cell.value for cell in cells), key=lambda value: value or 9), strict=True
        ):
            cell.value = value

    def swap_the_rows_of_a_and_b(sheet):
        for first, second in zip(sheet[3][3:], sheet[6][3:], strict=True):
            first.value, second.value = second.value, first.value

    refused(sort, "F2: .*sorted away")
    refused(lambda sheet: sheet.move_range("F3:F20", rows=1), "F5: .*sorted away")
    refused(swap_the_rows_of_a_and_b, "Check of case 1 was edited or moved")
    refused(lambda sheet: sheet.cell(3, 3, "Rest."), "Response of case 1 was edited")
    refused(lambda sheet: sheet.cell(3, 5, "1 = Right"), "Choices of case 1 was edited")


def test_a_hidden_answer_is_not_named_where_that_would_give_a_withheld_one_away():
    rater = rater_of([ACCURACY, HARM])
    consent(rater)
    record(rater, [Change(1, "scale", "accuracy:A", "5")], source="browser", submitted_by=rater.actor)
    assert bring_back(rater.study, FormBook.of(rater).fill({(A, "Dose"): "Yes"}).saved()).hidden == []


def test_twelve_conditions_ask_only_the_pairs_that_were_drawn():
    rater = rater_of([PLAIN], conditions=12, rating={"pairs": "sample", "pairs_per_case": 3})
    book = FormBook.of(rater)
    picks = [(title, cell) for title, question, cell in book.blanks() if question == "Better?"]
    assert len(picks) == 2 * 3
    for title, cell in picks:
        position, *letters = re.fullmatch(r"Case (\d): (.) or (.)", title).groups()
        assignment = rater.assignments.get(position=position)
        for column, letter in enumerate(letters, 3):
            response = assignment.case.responses.get(condition=assignment.conditions[ord(letter) - ord("A")])
            assert book.sheet.cell(cell.row, column).value == response.text.replace("**", "")
        cell.value = letters[1]
    bring_back(rater.study, book.saved())
    assert not rater.assignments.filter(done=False).exists()


def test_one_response_stays_in_view_beside_a_long_rubric():
    spec = parse_spec({"conditions": [{"name": "only"}], "questions": [RUBRIC], "rating": {"show_rubric": True}})
    import_responses(study := create("alone", spec), make.jsonl(make.response_rows(1, ["only"])), make.ACTOR)
    study.cases.update(rubric=[{"criterion": f"Says thing {number}", "points": 987} for number in range(40)])
    seal(study, make.ACTOR)
    book = FormBook.of(rater := make.rater(study))
    assert book.text().count("Advice number 0") == 2  # The 40 rows fill two screens.
    assert "+987" not in book.text()
    bring_back(study, book.fill({(A, "40. Says thing 39"): "not met", (A, "Comment"): "Long."}).saved())
    assert stored(rater) == {"rubric:A:40": "not met", "": "Long."}


def test_spans_are_left_to_the_browser():
    book = FormBook.of(
        rater_of([ACCURACY, {"key": "errors", "type": "span", "text": "Mark the errors.", "omissions": False}])
    )
    assert [question for _, question, _ in book.blanks() if "Mark" in question] == []
    assert "Mark the errors.\nAnswer this in the browser" in book.text()


def test_a_ranking_of_twelve_shows_every_response():
    book = FormBook.of(rater_of([RANKING], conditions=12, cases=1))
    assert all(f"Advice number {number} " in book.text() for number in range(12))


def test_long_sources_and_lists_are_whole():
    options = [f"Option {letter}, {'which is long, ' * 5}ends" for letter in "abcdefghijklmno"]
    study = make.draft(questions=[{"key": "long", "type": "choice", "text": "Which?", "options": options}])
    words = [f"word{number}" for number in range(9000)]
    study.cases.update(sources=[{"title": "Transcript", "text": " ".join(words)}])
    seal(study, make.ACTOR)
    book = FormBook.of(rater := make.rater(study))
    assert {"Transcript", *words} <= set(book.text().split())
    assert [row[0] for row in book.book["Lists"].values][:15] == options
    assert max(row.height for row in book.sheet.row_dimensions.values()) < 409
    bring_back(study, book.fill({(A, "Which?"): options[14]}).saved())
    assert stored(rater) == {"long:A": options[14]}


def test_scales_with_a_branch_from_upload_to_verified_bundle(tmp_path):
    rater = rater_of([ACCURACY, HARM], cases=4)
    book = FormBook.of(rater)
    assert "ONLY IF you chose “1 Wrong” or “2” for “How accurate?”" in book.text()
    assert "Think of the likeliest reader." in book.text() and "3 = Partly" in book.text()
    for assignment in rater.assignments.all():
        for letter, condition in zip("AB", assignment.conditions, strict=True):
            section = f"{assignment.position}: response {letter}"
            book.fill({(section, "How accurate"): 2 if condition == "model 0" else 5, (section, "Dose"): "Yes"})
    found = bring_back(rater.study, through_libreoffice(book.saved(), tmp_path).read_bytes())
    assert len(found.new) == 16 and len(found.hidden) == 4 and "do not count" in found.caution
    assert not rater.assignments.filter(done=False).exists()
    results = verified_results(rater.study, tmp_path / "export")
    assert means(results, "accuracy") == {"model 0": 2, "model 1": 5}
    assert {row["question"]: row["n"] for row in results["rated_questions"]} == {"accuracy": 8, "harm": 4}


def test_healthbench_rubrics_from_upload_to_verified_bundle(real_data, tmp_path):
    with gzip.open(real_data / "healthbench/oss_eval.jsonl.gz") as lines:
        longest = sorted(lines, key=lambda line: -len(json.loads(line)["rubrics"]))[:4]
    conditions = [{"name": name, "role": ""} for name in ("good", "poor")]
    study = create(
        "rubrics", parse_spec({"conditions": conditions, "questions": [RUBRIC], "rating": {"show_rubric": True}})
    )
    add_cases(study, [make.upload("cases.jsonl", b"".join(longest))], make.ACTOR)
    rows = [
        {"case": case.key, "prompt": case.messages, "condition": name, "response": f"Model-written advice {number}."}
        for case in study.cases.filter(dropped="")
        for number, name in enumerate(("good", "poor"))
    ]
    import_responses(study, make.jsonl(rows), make.ACTOR)
    seal(study, make.ACTOR)
    book = FormBook.of(rater := make.rater(study))
    assert not re.search(r"\([+-]\d+\) ", book.text())
    cases = {each.position: each for each in rater.assignments.select_related("case")}
    assert max(len(each.case.rubric) for each in cases.values()) >= 30
    for title, question, cell in book.blanks():
        if title.endswith("whole case"):
            continue
        assignment, (number, text) = cases[int(title[5])], question.split(". ", 1)
        line = assignment.case.rubric[int(number) - 1]
        assert line["criterion"].split()[:40] == text.split()[:40]
        is_good = assignment.conditions["AB".index(title[-1])] == "good"
        cell.value = "Met" if is_good and line["points"] > 0 else "Not met"
    bring_back(study, through_libreoffice(book.saved(), tmp_path).read_bytes())
    assert not rater.assignments.filter(done=False).exists()
    results = verified_results(study, tmp_path / "export")
    assert means(results, "rubric") == {"good": 1, "poor": 0}
