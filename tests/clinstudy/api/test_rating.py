import io

import openpyxl
import pytest

from clinstudy.models import Judgment
from tests.clinstudy import factories
from tests.clinstudy.api.callers import KNEE, as_rater


@pytest.fixture
def study(owner):
    conditions = [{"name": name, "role": "", "guess_label": f"Kind {n}"} for n, name in enumerate(factories.CONDITIONS)]
    return factories.sealed(owner=owner, conditions=conditions, rating={"guess_cases": 1})


@pytest.fixture
def rater(study):
    caller = as_rater(factories.rater(study))
    caller("GET", "rating/cases/1/", status=409)
    assert caller("POST", "rating/consent/", {"specialty": "Surgery"})["stage"] == "rating"
    return caller


def answer(value, item="overall:AB", **more):
    return {"changes": [{"position": 1, "item": item, "value": value, **more}]}


def test_a_repeat_does_nothing_and_a_stale_change_is_refused(api, rater):
    saved = {"position": 1, "kind": "choice", "item": "overall:AB", "value": "A", "revision": 1}
    assert [rater("POST", "rating/answers/", answer("A"))["answers"] for _ in range(2)] == [[saved]] * 2
    assert rater("POST", "rating/answers/", answer("B"), status=409)["current"] == [saved]
    rater("POST", "rating/answers/", answer("C", base=1), status=400)
    rater("POST", "rating/answers/", answer("B", base=1, seconds=2.5))
    rater("POST", "rating/answers/", answer("Both are vague.", "", kind="comment"))
    assert list(
        Judgment.objects.filter(kind="choice").order_by("revision").values_list("value", "source", "seconds")
    ) == [
        ("A", "api", None),
        ("B", "api", 2.5),
    ]
    assert [(row["rater"], row["text"]) for row in api.rows(KNEE + "comments/")] == [(1, "Both are vague.")]
    rater("GET", "rating/cases/99/", status=404)


def test_from_the_last_answer_to_the_closing_question_and_leaving(api, rater):
    for item in ("overall:AB", "overall:AC", "overall:BC"):
        progress = rater("POST", "rating/answers/", answer("tie", item))["progress"]
    assert progress == {"done": 1, "total": 4, "next": 2}
    assert [case["done"] for case in rater.rows("rating/cases/")] == [True, False, False, False]
    assert api.rows(KNEE + "progress/") == [
        {"number": 1, "pseudonym": "Rater 1", "status": "Rating", "done": 1, "total": 4}
    ]

    rater("POST", "rating/finish/")
    rater("POST", "rating/answers/", answer("A", base=1), status=409)
    assert {question["kind"] for question in rater("GET", "rating/cases/1/")["questions"]} == {"guess"}
    for letter in "ABC":
        rater("POST", "rating/answers/", answer("Kind 1", letter, kind="guess"))
    assert rater.rows("rating/closing/") == [{"position": 1, "done": True}]
    rater("POST", "rating/withdraw/")
    rater("GET", "rating/", status=401)


def filled(content, value):
    book = openpyxl.load_workbook(io.BytesIO(content))
    heading = next(cell for sheet in book for row in sheet.iter_rows() for cell in row if cell.value == "Pick:\nA vs B")
    cell = heading.offset(row=1)
    cell.value = value
    book.save(file := factories.upload("filled.xlsx", b""))
    file.seek(0)
    return file, f"{cell.parent.title}!{cell.coordinate}"


def test_a_workbook_is_previewed_and_then_applied(api, study, rater):
    blank = api("POST", KNEE + "raters/1/workbook/")
    file, cell = filled(blank, "C")
    assert cell in api("POST", KNEE + "workbooks/", file=file, status=400)["problems"][0]

    own = rater("POST", "rating/workbooks/", file=filled(rater("POST", "rating/workbook/"), "A")[0])
    assert (own["new"], own["applied"], Judgment.objects.count()) == (1, False, 0)
    as_rater(factories.rater(study))("POST", f"rating/workbooks/{own['upload']}/apply/", status=400)
    assert rater("POST", f"rating/workbooks/{own['upload']}/apply/")["applied"]

    theirs = api("POST", KNEE + "workbooks/", file=filled(blank, "B")[0])
    assert (theirs["conflicts"], theirs["withheld"]) == ([], [cell])
    old = rater("POST", "rating/workbooks/", file=filled(blank, "Tie")[0])
    assert old["conflicts"] == [cell]
    rater("POST", f"rating/workbooks/{old['upload']}/apply/", status=409)
    rater("POST", f"rating/workbooks/{old['upload']}/apply/", {"on_conflict": "overwrite", "token": old["token"]})
    assert list(Judgment.objects.order_by("revision").values_list("value", "submitted_by")) == [
        ("A", "rater 1"),
        ("tie", "rater 1"),
    ]
