"""One round trip, which every type of question must pass: page, API, workbook, backup, bundle, verify and erasure.

Two toy types, defined here and nowhere else, pass it too.
"""

import json
from types import SimpleNamespace
from typing import ClassVar, Literal

import pytest

from analysis.bundle.verify import verify
from analysis.errors import InputError
from analysis.questions import TYPES, Cell, Option, Question, Widget, register
from analysis.questions.results import Heading, Report
from analysis.report.document import Column, Table
from analysis.spec import ShownCase, items, parse_spec
from clinstudy.lifecycle.departures import erase
from clinstudy.lifecycle.seal import seal
from clinstudy.lifecycle.unseal import unseal
from clinstudy.models import Judgment
from clinstudy.operations.backup import back_up
from clinstudy.rating.judgment_log import current_answers
from clinstudy.rating.participation import finish
from clinstudy.rating.simulation import rate_by_simulation
from clinstudy.results.case_answers import Panel, answers_to
from clinstudy.results.export import export_study
from generation.progress import silent
from tests.clinstudy import factories as make
from tests.clinstudy.api.callers import Caller
from tests.clinstudy.operations.conftest import _migrated_home, empty  # noqa: F401
from tests.clinstudy.operations.helpers import members, sql
from tests.clinstudy.rating.conftest import enter  # noqa: F401
from tests.clinstudy.rating.samples import GUESSABLE
from tests.clinstudy.workbooks.sheets import Book, bring_back, copy_answers

WORDS = "=Ü, a model-written remark"
RUBRIC = [{"criterion": "Asks about fever", "points": 5}, {"criterion": "Orders a scan", "points": -2}]


class Scan(Question):
    """Its options are words that a workbook must not take for a tie, or change the case of."""

    type: Literal["scan"] = "scan"
    target: Literal["criterion"] = "criterion"
    kind: ClassVar[str] = "scan"

    def options(self, item):
        return Option("Equal", "Equal"), Option("MRI first", "MRI first")

    def cell(self, item, several):
        return Cell(options=self.options(item))

    def simulate(self, item, impressions):
        return "MRI first"

    @classmethod
    def results(cls):
        table = Table("scans", "Scans ordered", [Column("n", "Answers", "whole")], [])
        return SimpleNamespace(
            REPORT=Report(Heading("scans", "Scans"), [table]),
            statistics=lambda given: {"scans": [{"n": len(given.ratings)}]},
        )


class Remark(Question):
    type: Literal["remark"] = "remark"
    target: Literal["response"] = "response"
    kind: ClassVar[str] = "remark"
    erasable: ClassVar[bool] = True
    required: bool = False

    def parse(self, item, value):
        return value

    def widget(self, item):
        return Widget("text", self.text, place="response", settings={"limit": 100})

    def cell(self, item, several):
        return Cell(entry="words")


TOYS = {"scan": Scan, "remark": Remark}


def asking(**settings):
    own = {"key": "own", "text": "What do you make of it?"} | settings
    return {"questions": [{"key": "overall", "text": "Better?"}, own]}


# For each type: the settings that ask it, an answer to its last item, that answer's part, and its table in the results.
EXAMPLES = {
    "preference": (asking(), "C", "", "preference"),
    "safety": ({"rating": {"safety_question": True}}, "unsafe", "", "unsafe"),
    "guess": ({"conditions": GUESSABLE, "rating": {"guess_cases": 4}}, GUESSABLE[0]["guess_label"], "", "guesses"),
    "comment": ({}, WORDS, "", None),
    "tag": ({}, "good", ":0:6", "tags"),
    "scale": (asking(type="scale", labels=["Poor", "", "Good"], not_applicable=True), "2", "", None),
    "choice": (asking(type="choice", options=["Equal", "MRI first"]), "Equal", "", None),
    "number": (asking(type="number", maximum=10), "2.5", "", None),
    "text": (asking(type="text"), WORDS, "", None),
    "ranking": (asking(type="ranking"), "B>A=C", "", "preference"),
    "span": (asking(type="span"), "major: invented", ":0:0:6", "spans"),
    "span_note": (asking(type="span"), WORDS, ":0:0:6", None),
    "scan": (asking(type="scan"), "Equal", "", "scans"),
    "remark": (asking(type="remark"), WORDS, "", None),
}


@pytest.fixture
def with_toys():
    for toy in TOYS.values():
        register(toy)
    yield
    for name in TOYS:
        del TYPES[name]


def exported(study, folder):
    export_study(study, folder, make.ACTOR)
    with (folder / "bundle.zip").open("rb") as bundle:
        assert verify(bundle, [study.fingerprint]).problems == []
    return members(folder / "bundle.zip")


@pytest.mark.parametrize("name", [*TYPES, *TOYS])
def test_round_trip(name, with_toys, transactional_db, enter, empty, settings, tmp_path):  # noqa: F811
    settings.MEDIA_ROOT = tmp_path / "files"
    spec, value, part, table = EXAMPLES[name]
    study = make.draft(**spec)
    study.cases.update(rubric=RUBRIC, sources=[{"title": "Visit", "text": "Doctor: Any fever?\nPatient: No."}])
    seal(study, make.ACTOR)
    asked = items(study.spec, ShownCase(study.spec.condition_names, len(RUBRIC)))
    item = [each for each in asked if each.question.type == name][-1]
    question, stored = item.question, {"kind": item.question.kind, "item": item.name + part}
    rater = make.rater(study)
    page = enter(rater)
    api = Caller(page.cookies["rater"].value)
    if question.closing:
        make.rate_all(rater)
        finish(rater)

    assert f'data-kind="{question.kind}" data-item="{item.name}"' in " ".join(
        page.get("/rate/knee/case/1/").text.split()
    )
    form = {"position": 1, "value": value, "base": 0, "rater": page.get("/rate/knee/case/1/").context["signature"]}
    assert page.post("/rate/knee/save/", stored | form).json()["answer"] == {"value": value, "revision": 1}

    api("POST", "rating/answers/", {"changes": [stored | {"position": 2, "value": value}]})
    assert stored | {"value": value, "revision": 1} in api("GET", "rating/cases/2/")["answers"]
    api("POST", "rating/answers/", {"changes": [stored | {"position": 2, "item": "Z:9", "value": value}]}, status=400)

    positions = [1, 2]
    if question.cell(item, several=False):
        book = Book.of(rater, rater.actor)
        copy_answers(book, 1, 3)
        bring_back(study, book.saved(), rater=rater)
        positions.append(3)
    answers = current_answers(rater.assignments.all())
    assert [answers[position, *stored.values()].value for position in positions] == [value] * len(positions)

    back_up(tmp_path / "backup.zip", silent)
    empty.run("restore", tmp_path / "backup.zip")
    kept = list(Judgment.objects.order_by("id").values_list("kind", "item", "value", "text"))
    assert sql(empty, "SELECT kind, item, value, text FROM clinstudy_judgment ORDER BY id") == kept

    simulated = make.rater(study)
    rate_by_simulation(simulated)
    assert not simulated.assignments.filter(done=False).exists()
    unseal(study, make.ACTOR)
    read = answers_to(Panel(study), list(study.cases.all()), [rater.number])
    assert sum(each.question == question.name for given in read.values() for each in given) == len(positions)
    bundle = exported(study, tmp_path / "before")
    if table:
        assert json.loads(bundle["results.json"])[table] and (tmp_path / f"before/tables/{table}.csv").exists()
    assert (b"model-written remark" in bundle["erasable.jsonl"]) == question.erasable
    assert b"model-written remark" not in bundle["judgments.jsonl"]

    erase(rater, make.ACTOR)
    assert b"model-written remark" not in b"".join(exported(study, tmp_path / "after").values())
    assert not Judgment.objects.exclude(text="").exists()


def test_a_bundle_with_an_answer_of_an_unknown_kind_is_refused(db, tmp_path):
    study = make.sealed()
    make.rate_all(rater := make.rater(study))
    rater.assignments.first().judgments.create(kind="scan", item="own:A:1", revision=1, value="Equal", source="api")
    unseal(study, make.ACTOR)
    with pytest.raises(InputError, match="did not ask for the 'scan' answer"):
        export_study(study, tmp_path / "out", make.ACTOR)


def test_a_type_that_is_not_registered_is_named():
    with pytest.raises(InputError, match="questions.2: a question's type must be one of "):
        parse_spec(asking(type="scan"))
