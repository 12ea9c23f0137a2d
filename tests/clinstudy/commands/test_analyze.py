import json
import os
import shutil
import subprocess
import sys

import pytest
from pytest import approx

from analysis.errors import InputError
from clinstudy.cli import dispatch
from tests.analysis.studies import PAPER

JUDGMENTS = str(PAPER / "judgments.csv")


def test_the_papers_tables_without_django_or_heavy_libraries():
    command = [sys.executable, "-X", "importtime", "-m", "clinstudy", "analyze", JUDGMENTS, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    results = json.loads(done.stdout)
    for key, rows in json.loads((PAPER / "expected.json").read_text()).items():
        for ours, expected in zip(results[key], rows, strict=True):
            close = {field: approx(v, rel=1e-5) if isinstance(v, float) else v for field, v in expected.items()}
            assert {field: ours[field] for field in expected} == close
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"django", "scipy.stats", "pandas", "matplotlib", "openpyxl", "torch"}


def test_output_is_utf8_in_any_locale():
    command, env = [sys.executable, "-m", "clinstudy", "analyze", JUDGMENTS], os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "–".encode() in subprocess.run(command, env=env, capture_output=True, check=True).stdout


def test_readable_tables_under_pseudonyms(capsys):
    dispatch(["analyze", JUDGMENTS, "--pseudonyms", "--all"])
    text = capsys.readouterr().out
    assert "not pre-registered" in text and "66.0% (53.1 to 77.5)" in text and "Rater 2" in text
    assert "junior" not in text


def test_a_plan_from_a_spec_or_from_results(tmp_path, capsys):
    (tmp_path / "spec.toml").write_text('title = "x"\n[plan.primary]\nstratum = "top_half"\ntest = "p_case"\n')
    dispatch(["analyze", JUDGMENTS, "--json", "--plan", str(tmp_path / "spec.toml")])
    first = capsys.readouterr().out
    assert json.loads(first)["primary"]["p"] == approx(0.022006, rel=1e-5)
    (tmp_path / "results.json").write_text(first)
    dispatch(["analyze", JUDGMENTS, "--json", "--plan", str(tmp_path / "results.json")])
    assert capsys.readouterr().out == first
    (tmp_path / "spec.toml").write_text("[plan.primary]\nalpha = 5\n")
    with pytest.raises(InputError, match=r"spec.toml, plan.primary.alpha: Input should be less than 0.5"):
        dispatch(["analyze", JUDGMENTS, "--plan", str(tmp_path / "spec.toml")])


def test_out_never_replaces_a_judgments_file(tmp_path):
    own = tmp_path / "judgments.csv"
    shutil.copyfile(JUDGMENTS, own)
    with pytest.raises(InputError, match="holds other judgments"):
        dispatch(["analyze", JUDGMENTS, "--out", str(tmp_path)])
    dispatch(["analyze", str(own), "--out", str(tmp_path)])
    assert own.read_bytes() == (PAPER / "judgments.csv").read_bytes()
    assert (tmp_path / "report.html").exists()


def test_power(capsys):
    dispatch(["power", "--agreement", "75%", "--cases", "80", "--raters", "2", "--studies", "20", "--json"])
    (row,) = json.loads(capsys.readouterr().out)["sizes"]
    assert (row["judgments_per_rater"], row["power"]) == (240, 1)
    with pytest.raises(InputError, match="must be between 0.5 and 0.99, not 65"):
        dispatch(["power", "--agreement", "65"])
