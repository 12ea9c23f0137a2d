import errno
import io
import json
import zipfile
from tempfile import TemporaryFile

import pytest
from django.core.files.storage import default_storage

from analysis.bundle.folder import staged
from analysis.canonical import sha256
from analysis.errors import InputError
from analysis.exports import write_exports
from analysis.judgments import from_rows, read_judgments
from analysis.results import analyze
from clinstudy.cli import dispatch
from clinstudy.core import files
from clinstudy.core.states import WrongState
from clinstudy.lifecycle import departures
from clinstudy.lifecycle.exclusion import exclude
from clinstudy.lifecycle.unseal import unseal
from clinstudy.models import Judgment, Response
from clinstudy.queue.runner import drain
from clinstudy.results import downloads, export
from clinstudy.results.closing_record import closing_receipt
from clinstudy.results.export import export_study
from clinstudy.results.stored_files import discard_stored, stored_folder
from clinstudy.results.study_results import study_results
from tests.analysis.studies import full_study, judged
from tests.clinstudy import factories
from tests.clinstudy.factories import ACTOR
from tests.clinstudy.results import studies

pytestmark = pytest.mark.django_db
FROM_THE_TABLE = (
    "primary", "secondary", "counts", "predictor", "agreement_by_gap", "agreement_by_rater", "rivals", "trend",
    "preference", "ranking", "adjusted_ranking", "inter_rater", "reliability", "disagreements", "position_bias",
    "circular", "time", "other_predictors", "sensitivity", "simulated_raters",
)  # fmt: skip


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_export_verifies_and_its_table_gives_the_same_statistics(tmp_path):
    study = studies.unsealed()
    exclude(study.cases.get(key="case-1"), "Second thoughts", ACTOR)
    written = export_study(study, tmp_path / "new" / "out", ACTOR, names=True)
    out = tmp_path / "new" / "out"
    assert sorted(written) == sorted(path for path in out.rglob("*") if path.is_file())
    assert {path.name for path in out.iterdir()} == {
        "ratings.csv",
        *("judgments.csv", "results.json", "tables.xlsx", "report.html", "bundle.zip", "tables", "figures"),
        "passages.csv",
    }
    stored, again = json.loads((out / "results.json").read_text()), analyze(read_judgments(out / "judgments.csv"))
    assert {key: again[key] for key in FROM_THE_TABLE} == {key: stored[key] for key in FROM_THE_TABLE}
    assert "Name One" in (out / "judgments.csv").read_text()
    with zipfile.ZipFile(out / "bundle.zip") as bundle:
        assert not any(b"Name One" in bundle.read(name) for name in bundle.namelist())
    fingerprints = study.fingerprint, closing_receipt(study)["fingerprint"]
    assert studies.verdict_on((out / "bundle.zip").read_bytes(), *fingerprints).problems == []
    assert study.events.latest("number").details == {"file": "everything", "names": True}


def test_a_study_that_nobody_rated_exports_and_verifies(tmp_path):
    study = factories.sealed()
    unseal(study, ACTOR)
    export_study(study, tmp_path, ACTOR)
    assert studies.verdict_on((tmp_path / "bundle.zip").read_bytes(), study.fingerprint).problems == []


def test_a_study_whose_raters_came_and_went_verifies():
    rows = [row | {"score": 1e17 * row["score"]} for row in factories.response_rows(12)]
    questions = [{"key": key, "text": "Which?"} for key in ("overall", "clear")]
    plan = {"primary": {"question": "clear", "predictor": "score"}}
    study = factories.sealed(rows=rows, rating={"raters_per_case": 2, "repeats": 2}, questions=questions, plan=plan)
    first, second, third = (factories.rater(study) for _ in range(3))
    factories.rate_all(first)
    studies.say(first, first.assignments.filter(active=True).first().case.key, "comment", "", "Private words")
    departures.replace(second, "A newcomer", "", ACTOR)
    departures.withdraw(third, ACTOR)
    factories.rater(study)
    for rater in study.raters.filter(state="active"):
        factories.rate_all(rater)
    unseal(study, ACTOR)
    receipt = closing_receipt(study)
    departures.erase(first, ACTOR)
    verdict = studies.verdict_on(studies.bundle_of(study), receipt["fingerprint"])
    assert verdict.problems == []
    table, results, _ = verdict.analysis
    assert (table.questions, results["question"]) == (["clear", "overall"], "clear")
    assert results["deviations"][-2:] == [
        "Rater 2 was replaced before unsealing.",
        "1 rater withdrew before unsealing. As the consent promised, their ratings are in no table.",
    ]
    assert table.text["comment"].values == [""]


def test_a_sealed_study_is_not_exported(tmp_path):
    with pytest.raises(WrongState, match="still sealed"):
        export_study(factories.sealed(), tmp_path / "out", ACTOR)
    assert list(tmp_path.iterdir()) == []


def test_a_full_disk_leaves_an_earlier_export_as_it_was(tmp_path, monkeypatch):
    def fill_up(folder, *_):
        (folder / "judgments.csv").write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    study = studies.unsealed()
    export_study(study, tmp_path, ACTOR)
    earlier = contents(tmp_path)
    monkeypatch.setattr(export, "write_exports", fill_up)
    with pytest.raises(InputError, match="No space left on device"):
        export_study(study, tmp_path, ACTOR)
    assert contents(tmp_path) == earlier
    assert study.events.filter(action="exported").count() == 1


def test_an_export_replaces_only_its_own_studys_files(tmp_path):
    study, other = studies.unsealed(), factories.sealed(slug="other")
    unseal(other, ACTOR)
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="report.html is not from these results"):
        export_study(study, tmp_path, ACTOR)
    (tmp_path / "report.html").rename(tmp_path / "mine.html")
    export_study(study, tmp_path, ACTOR)
    earlier = contents(tmp_path)
    with pytest.raises(InputError, match="holds the results of another study"):
        export_study(other, tmp_path, ACTOR)
    with pytest.raises(InputError, match="holds the results of another study"):
        dispatch(["analyze", str(tmp_path / "judgments.csv"), "--out", str(tmp_path)])
    assert contents(tmp_path) == earlier and not other.events.filter(action="exported").exists()

    (tmp_path / ".partial-abcd1234").mkdir()
    (tmp_path / ".partial-abcd1234" / "judgments.csv").write_text("left by a kill")
    written = export_study(study, tmp_path, ACTOR)
    assert set(contents(tmp_path)) == {*written, tmp_path / "mine.html"}


def test_a_table_that_the_results_no_longer_have_is_removed(tmp_path):
    rows, _ = full_study()
    for some in (rows, [judged("1", "left")]):
        results = analyze(from_rows(some))
        with staged(tmp_path, results) as stage:
            count = len(write_exports(stage, None, results))
        assert len(contents(tmp_path)) == count


def test_a_worker_killed_during_an_export_leaves_nothing_after_an_erasure(tmp_path, settings):
    settings.HOME, settings.MEDIA_ROOT = tmp_path, tmp_path / "files"
    study = studies.unsealed()
    before, seen = set(tmp_path.rglob("*")), set()
    with TemporaryFile() as packed:
        export.export_zip(study, packed, ACTOR, names=True, progress=lambda *_: seen.update(tmp_path.rglob("*")))
        assert seen == before
        unnamed = [files.put(folder, packed).key for folder in ("exports", stored_folder(study))]
    departures.erase(study.raters.first(), ACTOR)
    assert not any(map(default_storage.exists, unnamed))


def test_a_lost_trace_leaves_no_folder(tmp_path):
    study = studies.unsealed()
    files.delete(Response.objects.filter(condition="aligned").last().trace_key)
    with pytest.raises(files.StorageError):
        export_study(study, tmp_path / "new" / "out", ACTOR)
    assert list(tmp_path.iterdir()) == []


def test_the_closing_receipt_outlasts_later_changes_and_erasure():
    study = studies.unsealed()
    receipt = closing_receipt(study)
    before = zipfile.ZipFile(io.BytesIO(studies.bundle_of(study)))
    assert sha256(before.read("closing.json")) == receipt["fingerprint"]
    assert b"red flags" in before.read("results.json") and b"Rheumatology" in before.read("results.json")
    assert "red flags" in str(study_results(study))
    exclude(study.cases.get(key="case-1"), "Second thoughts", ACTOR)
    Judgment.objects.filter(kind="comment").update(salt="", text="")
    study.raters.filter(number=1).update(name="", specialty="", experience="", salt="", erased=True, state="withdrawn")
    bundle = studies.bundle_of(study)
    after = zipfile.ZipFile(io.BytesIO(bundle))
    everything = b"".join(map(after.read, after.namelist())) + str(study_results(study)).encode()
    assert [words for words in (b"red flags", b"first thought", b"Rheumatology") if words in everything] == []
    verdict = studies.verdict_on(bundle, receipt["fingerprint"])
    assert (closing_receipt(study), verdict.problems) == (receipt, [])
    assert any("erased or left out (3)" in each for each in verdict.unproven)


@pytest.mark.django_db(transaction=True)
def test_a_large_study_is_exported_in_the_background(monkeypatch):
    monkeypatch.setattr(downloads, "MAX_TRACES_ON_REQUEST", 10)
    study = studies.unsealed()
    with pytest.raises(WrongState, match="large"):
        downloads.download(study, "bundle.zip", ACTOR)
    job = downloads.start_export(study, ACTOR)
    assert downloads.start_export(study, ACTOR) == job
    drain("plain")
    with downloads.download(study, "export.zip", ACTOR) as file, zipfile.ZipFile(file) as archive:
        assert studies.verdict_on(archive.read("bundle.zip")).problems == []
    with pytest.raises(WrongState, match="Prepare one"):
        downloads.download(study, "export.zip", ACTOR, names=True)
    exclude(study.cases.get(key="case-1"), "Second thoughts", ACTOR)
    with pytest.raises(WrongState, match="Prepare one"):
        downloads.download(study, "export.zip", ACTOR)
    job.refresh_from_db()
    discard_stored(study)
    assert not default_storage.exists(job.result["key"])
