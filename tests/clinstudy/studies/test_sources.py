"""A case's sources, from the file to the seal. The texts are model-written."""

import csv
import io

import pytest

from analysis.canonical import digest
from analysis.errors import InputError
from analysis.manifest import case_entry
from analysis.spec import Spec
from clinstudy.responses.importer import import_new, import_responses
from clinstudy.studies import drafts, review
from clinstudy.studies.presets import copy_study
from clinstudy.studies.sources import with_sources
from tests.clinstudy.factories import ACTOR

TALK, OTHER = "Doctor: Any fever?\nPatient: No.", "Doctor: Any cough?\nPatient: Yes."


def table(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    file = io.BytesIO(text.getvalue().encode())
    file.name = "file.csv"
    return file


def summaries(source=TALK, conditions="xy"):
    return table(["case", "source", "condition", "response"], *(["1", source, name, name * 9] for name in conditions))


def test_sources_come_with_responses_and_need_no_prompt(db):
    file = table(
        ["case", "Source.Visit", "source.Lab results", "condition", "response"],
        ["1", TALK.replace("\n", "\r\n"), "CRP 4", "x", "No fever."],
        ["1", "", "", "y", "Fever."],
        ["2", OTHER, "", "x", "A cough."],
    )
    study, _ = import_new("notes", file)
    assert list(study.cases.order_by("key").values_list("messages", "sources")) == [
        ([], [{"title": "Visit", "text": TALK}, {"title": "Lab results", "text": "CRP 4"}]),
        ([], [{"title": "Visit", "text": OTHER}]),
    ]
    assert copy_study(study, "again").cases.get(key="2").sources == [{"title": "Visit", "text": OTHER}]


def test_a_source_that_differs_by_condition_is_refused_since_it_may_name_the_model(db):
    header = ["case", "prompt", "source", "condition", "response"]
    with pytest.raises(InputError, match="row 3: case '1' has another source"):
        import_new("notes", table(header, ["1", "Hi", "model x", "x", "a"], ["1", "Hi", "model y", "y", "b"]))


def test_changing_a_source_takes_replace_and_all_of_the_responses(db):
    study, _ = import_new("notes", summaries())
    with pytest.raises(InputError, match="gives it other sources"):
        import_responses(study, summaries(OTHER), ACTOR)
    with pytest.raises(InputError, match="has other responses already"):
        import_responses(study, summaries(OTHER, "x"), ACTOR, replace=True)
    import_responses(study, summaries(OTHER), ACTOR, replace=True)
    assert study.cases.get().sources == [{"title": "Source", "text": OTHER}]


def test_cases_that_share_a_prompt_are_no_duplicates_and_keep_their_sources(db):
    study, notices = drafts.create("notes", Spec()), []
    rows = [["1", "Sum it up.", TALK], ["2", "Sum it up.", OTHER], ["3", "Sum it up.", ""]]
    assert drafts.add_cases(study, [table(["case", "prompt", "source"], *rows)], ACTOR, notices.append) == (3, 0)
    assert "Raters will read the column 'source'" in notices[0]
    import_responses(
        study, table(["case", "prompt", "condition", "response"], ["1", "Sum it up.", "plain", "Ok."]), ACTOR
    )
    case = study.cases.get(key="1")
    assert with_sources(case.messages, case.sources) == [{"role": "user", "content": f"Source:\n{TALK}\n\nSum it up."}]
    assert [finding.case for finding in review.findings(study) if finding.kind == "source"] == ["3"]


def test_the_seal_covers_sources_and_a_case_without_any_keeps_its_hash():
    case = {"key": "1", "messages": [], "rubric": [], "practice": False}
    hashes = [case_entry(case | {"sources": sources}, {})["sha256"] for sources in ([], [{"title": "", "text": TALK}])]
    assert hashes[0] == digest({"messages": [], "rubric": []}) != hashes[1]
