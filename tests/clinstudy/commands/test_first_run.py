"""The program as a newcomer runs it."""

import csv
import json
import re

import pytest

from clinstudy.core.paths import FIXTURES
from tests.clinstudy.workbooks.sheets import Book


@pytest.fixture
def without_torch(installation, tmp_path):
    """Importing any of the models extra now fails, as it does where the extra is not installed."""
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nsys.modules.update(dict.fromkeys(['torch', 'transformers', 'sae_lens']))"
    )
    installation.env["PYTHONPATH"] = str(tmp_path)
    return installation


def test_a_whole_study_of_imported_responses_needs_no_torch(without_torch, tmp_path):
    run = without_torch.run
    run("study", "import", "knee", FIXTURES / "demo" / "responses.csv")
    fingerprint = run("study", "seal", "knee").stdout.splitlines()[-1]
    assert re.fullmatch(r"[0-9a-f]{64}", fingerprint)
    link = run("study", "add-rater", "knee", "First rater").stdout.splitlines()[-1]
    assert re.fullmatch(r"http://127\.0\.0\.1:8000/r/[\w-]{32}/", link)

    run("workbook", "export", "knee", "first rater", tmp_path / "out.xlsx")
    book = Book((tmp_path / "out.xlsx").read_bytes()).fill({(case, "A vs B"): "A" for case in range(1, 7)})
    (tmp_path / "back.xlsx").write_bytes(book.saved())
    assert "6 new" in run("workbook", "import", "knee", tmp_path / "back.xlsx").stdout
    assert "sealed" in run("study", "export", "knee", tmp_path / "early", check=False).stderr

    run("study", "unseal", "knee", "--yes")
    run("study", "export", "knee", out := tmp_path / "out")
    with (out / "judgments.csv").open(encoding="utf-8-sig") as table:
        assert [(row["rater"], row["choice"]) for row in csv.DictReader(table)] == [("Rater 1", "left")] * 6
    again = json.loads(run("analyze", out / "judgments.csv", "--json").stdout)
    assert again["agreement_by_gap"] == json.loads((out / "results.json").read_text())["agreement_by_gap"]
    run("verify", out / "bundle.zip", "--fingerprint", fingerprint)
    assert run("verify", out / "bundle.zip", "--fingerprint", "0" * 64, check=False).returncode == 1


def test_bad_input_ends_with_one_line_and_leaves_nothing(without_torch, tmp_path):
    (tmp_path / "typo.toml").write_text("[model]\ntemprature = 1")
    (tmp_path / "lost.toml").write_text('[cohort]\nsources = ["lost.jsonl"]')
    for arguments, cause in [
        (["study", "seal", "nothing"], "no study named 'nothing'"),
        (["study", "import", "knee", tmp_path / "absent.csv"], "absent.csv"),
        (["study", "import", "../knee", FIXTURES / "demo" / "responses.csv"], "cannot name a study"),
        (["study", "create", "knee", "--spec", tmp_path / "typo.toml"], "model.temprature: there is no such setting"),
        (["study", "create", "knee", "--spec", tmp_path / "lost.toml"], "lost.jsonl"),
        (["demo", "--finish", tmp_path / "out"], "Install the models extra"),
    ]:
        result = without_torch.run(*arguments, check=False)
        (line,) = result.stderr.strip().splitlines()
        assert (result.returncode, cause in line) == (1, True), line
    assert without_torch.run("study", "list").stdout == ""
