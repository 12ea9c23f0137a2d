import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chi2

from analysis.errors import InputError
from clinstudy.cli import dispatch
from generation.centers import Centers, FitSettings
from generation.centers.auc import unit
from generation.lab import EXPERIMENTS, QUICK, run_lab
from generation.models import load_model
from tests.planted import planted_directions, save_planted_model, write_planted_notes
from tests.tiny_models import tiny_folder, tiny_model

SMALL = replace(QUICK, fit=FitSettings(), persistence_notes=3, persistence_tokens=32, diagnosis_tokens=3)
SMALL = replace(SMALL, diagnosis_notes=(4, 16))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return load_model(save_planted_model(tmp_path_factory.mktemp("planted")), device="cpu")


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    return write_planted_notes(tmp_path_factory.mktemp("notes") / "notes.jsonl")


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def results(model, notes, out):
    return run_lab("all", model, notes, out, settings=SMALL)


def by(key, rows):
    return {row[key]: row for row in rows}


def test_every_experiment_finds_the_planted_concepts(results, out):
    assert {name: result.found for name, result in results.items()} == dict.fromkeys(EXPERIMENTS, True)
    centers = Centers.load(out / "centers")
    assert centers.steering_layer == results["causal"].headline["layer"] == results["steering"].headline["layer"] < 3
    assert (unit(centers.directions[centers.steering_layer]) * unit(planted_directions())).sum(1).min() > 0.8


def test_no_control_does(results):
    changes = {name: row["change"] for name, row in by("direction", results["causal"].tables["controls"]).items()}
    assert changes.pop("center") > 0.8
    assert list(changes) == ["permuted_labels", "wrong_label", "random", "unembedding"]
    assert max(changes.values()) < 0.02
    steered = by("direction", results["steering"].tables["directions"])
    assert steered["random"]["p"] > 0.05
    assert steered["wrong"]["change"] < -0.2


def test_the_sweep_knows_where_and_which_way_the_concept_acts(results):
    for cell in results["causal"].tables["sweep"]:
        if cell["layer"] < 3:
            assert np.sign(cell["change"]) == np.sign(cell["strength"])
        else:  # the last block has read the concept already
            assert abs(cell["change"]) < 1e-3


def test_shuffled_labels_give_null_everywhere(model, notes, tmp_path):
    results = run_lab("all", model, notes, tmp_path, settings=replace(SMALL, shuffle_labels=True))
    assert {name: result.found for name, result in results.items()} == dict.fromkeys(EXPERIMENTS, False)
    assert "labels were shuffled" in (tmp_path / "causal" / "controls.csv").read_text()


def test_writes_tables_figures_and_a_report_without_a_note(results, out):
    assert {path.name for path in out.iterdir()} == {*EXPERIMENTS, "centers", "report.html"}
    for name, result in results.items():
        assert (out / name / "figure.svg").is_file()
        for key, rows in result.tables.items():
            written = list(csv.DictReader((out / name / f"{key}.csv").read_text("utf-8-sig").splitlines()))
            assert written == [{k: "" if v is None else str(v) for k, v in row.items()} for row in rows]
    assert (out / "report.html").read_text().count("data:image/svg+xml") == len(EXPERIMENTS)
    assert not any(b"tablet" in path.read_bytes() for path in out.rglob("*.*"))


def test_the_report_says_which_notes_what_an_auc_is_and_that_the_run_was_quick(results, out):
    report = (out / "report.html").read_text()
    assert "This was a quick run" in report
    assert "It used 320 notes with 10 labels from notes.jsonl" in report
    assert "160 from clinic, 160 from leaflet" in report
    assert "it is the mean over labels" in report
    assert "as a mean over 10 labels" in results["existence"].finding


def test_answering_by_name_finds_the_planted_concepts_too(results, model, notes, out, tmp_path):
    folder, settings = shutil.copytree(out, tmp_path / "lab"), replace(SMALL, answer_by="name", quick=False)
    named = run_lab(["causal", "priming"], model, notes, folder, settings=settings)
    assert [(result.found, result.headline["answer_by"]) for result in named.values()] == [(True, "name")] * 2
    assert "the correct name's probability" in named["causal"].finding
    assert named["causal"].headline["baseline"] != results["causal"].headline["baseline"]
    assert "This was not a quick run" in (folder / "report.html").read_text()


def test_resumes_in_mid_experiment_to_the_same_result(results, model, notes, tmp_path):
    def interrupt(step, done, total):
        if step == "Sampling diagnoses" and done == 100:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_lab("select", model, notes, tmp_path, settings=SMALL, progress=interrupt)
    for journal in tmp_path.glob("cache/*/*.jsonl"):
        journal.write_bytes(journal.read_bytes() + b'[101, {"cut sh')
    steps = []
    resumed = run_lab("select", model, notes, tmp_path, settings=SMALL, progress=lambda *step: steps.append(step))

    assert resumed["select"].headline == results["select"].headline
    assert min(done for step, done, _ in steps if step == "Sampling diagnoses") == 100
    assert [path.name for path in tmp_path.glob("cache/states-*/*")] == ["mean", "mean"]


def test_combines_models_by_fishers_method_without_running_again(results, model, notes, out, tmp_path):
    mine, other = shutil.copytree(out, tmp_path / "mine"), shutil.copytree(out, tmp_path / "other")
    settings, steps = replace(SMALL, combine=(other,)), set()
    with pytest.raises(InputError, match="among them twice"):
        run_lab("steering", model, notes, mine, settings=settings)
    stored = json.loads((other / "steering" / "result.json").read_text())
    stored["model"], stored["headline"]["p_one_sided"] = {"id": "other", "fingerprint": "0"}, 0.2
    (other / "steering" / "result.json").write_text(json.dumps(stored))

    combined = run_lab("steering", model, notes, mine, settings=settings, progress=lambda step, *_: steps.add(step))

    headline = combined["steering"].headline
    assert headline["p_fisher"] == pytest.approx(
        chi2.sf(-2 * np.log(0.2 * headline["p_one_sided"]), 4), abs=0, rel=1e-6
    )
    assert steps == {"Choosing notes", "Experiments"}


@pytest.fixture
def registers(notes, tmp_path):
    rows = [json.loads(line) for line in notes.read_text().splitlines()[:120]]
    for source in ("clinic", "leaflet"):
        (tmp_path / source).write_text("".join(json.dumps(row) + "\n" for row in rows if row["source"] == source))
    return tmp_path / "clinic", tmp_path / "leaflet"


def test_the_command_transfers_to_a_second_file(model, registers, tmp_path, capsys):
    command = ["lab", "transfer", "--model", model.id, "--notes", str(registers[0]), "--out", str(tmp_path), "--json"]
    with pytest.raises(InputError, match="needs a second register"):
        dispatch(command)
    dispatch([*command, "--other-notes", str(registers[1])])
    printed = json.loads(capsys.readouterr().out)["transfer"]
    assert (printed["found"], printed["notes"]) == (True, 60)


def test_a_base_model_continues_notes_and_an_impossible_experiment_stops_no_other(registers, tmp_path):
    settings = replace(SMALL, layers=1, persistence_notes=1, persistence_tokens=8, fit=FitSettings(max_tokens=12))
    base = tiny_folder("gemma3", chat=False)
    results = run_lab(["persistence", "transfer"], base, registers[0], tmp_path, settings=settings)
    assert {row["mode"] for row in results["persistence"].tables["stretches"]} == {"continuation"}
    assert results["transfer"].found is None


def test_refuses_an_unknown_experiment_and_a_senseless_setting(notes, tmp_path):
    with pytest.raises(InputError, match="no experiment 'casual'"):
        run_lab("casual", tiny_model(), notes, tmp_path)
    with pytest.raises(InputError, match="doses must be a positive number"):
        replace(QUICK, doses=(float("nan"),))
