"""What a rater who withdrew gave is in no result and no export, as the consent promised."""

import json

import pytest

from clinstudy.core import files
from clinstudy.lifecycle.departures import withdraw
from clinstudy.lifecycle.unseal import unseal
from clinstudy.operations.stale_files import delete_stale_files
from clinstudy.raters.oversight import comments
from clinstudy.results.case_view import pair_view
from clinstudy.results.closing_record import closing_receipt
from clinstudy.results.export import export_study
from clinstudy.results.stored_files import edition
from clinstudy.results.study_results import LoadedStudy, study_results
from tests.clinstudy import factories
from tests.clinstudy.factories import ACTOR
from tests.clinstudy.results import studies
from tests.clinstudy.results.forging import unpack

pytestmark = pytest.mark.django_db
THEIR_WORDS = (b"Rheumatology", b"5 to 9 years", b"red flags", b"A first thought")


def exported(study, folder):
    """Every exported file, and every file in the bundle or the spreadsheet. The bundle must verify."""
    found = {path.name: path.read_bytes() for path in export_study(study, folder, ACTOR, names=True)}
    receipts = (study.fingerprint, closing_receipt(study)["fingerprint"])
    assert studies.verdict_on(found["bundle.zip"], *receipts).problems == []
    for name in ("bundle.zip", "tables.xlsx"):
        found |= {f"{name}/{inner}": content for inner, content in unpack(found.pop(name)).items()}
    return found


def holding(export, *words):
    return [name for name, content in export.items() if any(each in content for each in words)]


def test_someone_who_withdrew_while_blind_is_nowhere(tmp_path):
    study = studies.rated()
    withdraw(study.raters.get(number=1), "rater 1")
    assert not comments(study)
    unseal(study, ACTOR)
    export = exported(study, tmp_path)
    assert holding(export, *THEIR_WORDS, b"Rater 1", b"Name One") == []
    assert {json.loads(line)["rater"] for line in export["bundle.zip/judgments.jsonl"].splitlines()} == {2, 3}
    results = study_results(study)
    (without_exclusions,) = results["sensitivity"]
    assert without_exclusions["counts"] | {"ties": 0} == {"judgments": 2 * 5 * 3, "ties": 0, "cases": 5, "raters": 2}
    assert results["tags"] == results["unsafe"] == results["guesses"] == results["probes_on_passages"] == []
    assert "Rater 1" not in json.dumps(pair_view(study, "case-0"))


def test_someone_who_withdraws_later_stays_in_the_primary_result_without_their_words(tmp_path):
    study = studies.unsealed()
    primary = study_results(study)["primary"]
    withdraw(study.raters.get(number=1), ACTOR)
    assert holding(exported(study, tmp_path), *THEIR_WORDS) == []
    assert study_results(study)["primary"] == primary


def test_a_study_whose_only_rater_withdrew_still_exports(tmp_path):
    study = factories.sealed()
    rater = factories.rater(study)
    factories.rate_all(rater)
    withdraw(rater, rater.actor)
    unseal(study, ACTOR)
    assert exported(study, tmp_path)["bundle.zip/judgments.jsonl"] == b""
    assert LoadedStudy(study).records.circumstances == {"withdrawal", "withdrawal of all"}


def test_a_consent_that_keeps_the_ratings_keeps_them(tmp_path):
    study = factories.sealed(consent={"on_withdrawal": "keep"})
    rater = factories.rater(study)
    factories.rate_all(rater)
    withdraw(rater, rater.actor)
    unseal(study, ACTOR)
    assert "judgments.csv" in holding(exported(study, tmp_path), b"Rater 1")
    assert study_results(study)["counts"]["raters"] == 1


def test_an_export_that_was_prepared_before_a_withdrawal_is_deleted():
    study = studies.unsealed()
    stored = files.put("exports", b"Holds their comments")
    result, params = stored._asdict(), {"edition": edition(study), "names": False}
    study.jobs.create(kind="export", state="done", params=params, result=result)
    delete_stale_files()
    assert files.get(*stored)
    withdraw(study.raters.get(number=1), ACTOR)
    delete_stale_files()
    with pytest.raises(files.Missing):
        files.get(*stored)
