import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

from analysis.errors import InputError
from clinstudy.cli import dispatch
from generation.centers import Centers, FitSettings, activations, fit_centers
from generation.centers.corpus import read_corpus
from generation.centers.fit import Fit
from generation.dictionaries import Dictionary
from generation.engine import Engine, Request
from tests.planted import LABELS
from tests.tiny_models import tiny_folder, tiny_model


@pytest.fixture(scope="module")
def centers(notes, tmp_path_factory):
    return fit_centers(notes, tiny_model(), tmp_path_factory.mktemp("centers"))


def block_outputs(model, text, layer):
    """Independent of the fit: one unbatched pass, without the first token."""
    kept = []
    with model.blocks[layer].register_forward_hook(lambda _block, _inputs, output: kept.append(output[0, 1:])):
        model.module(torch.tensor([model.tokenizer(text)["input_ids"]]))
    return kept[0]


def contrasts(values, notes):
    inside = np.array([[note.label == label for note in notes] for label in LABELS])
    return np.stack([values[mask].mean(0) - values[~mask].mean(0) for mask in inside])


def test_directions_follow_the_method(centers, notes):
    selection = read_corpus(notes).selection
    assert centers.steering_layer == 2
    assert list(centers.dictionary_layers) == centers.about["sae_layers"] == sorted({centers.peak_layer, 2})
    for layer in range(4):
        states = [block_outputs(tiny_model(), note.text, layer) for note in selection]
        expected = contrasts(np.stack([tokens.mean(0) for tokens in states]), selection)
        np.testing.assert_allclose(centers.raw_directions[layer], expected, atol=1e-5)
        if layer in centers.dictionary_layers:
            sae = Dictionary.load(centers.folder / f"dictionary-{layer}.safetensors").sae
            expected = contrasts(np.stack([sae.encode(s).mean(0) for s in states]), selection) @ sae.W_dec.numpy()
        np.testing.assert_allclose(centers.directions[layer], expected, atol=1e-5)


def test_sinks_are_the_first_token_and_any_over_ten_times_the_median():
    states = torch.tensor([1.0, 1, 1, 10, 10.1, 1])[:, None]
    assert activations.content_mask(states).tolist() == [False, True, True, True, False, True]


def test_the_evaluation_half_shapes_nothing_but_the_scores(centers, notes, tmp_path, monkeypatch):
    corpus = read_corpus(notes)
    corpus.evaluation[:] = [note._replace(text=note.text[::-1]) for note in corpus.evaluation]
    monkeypatch.setattr("generation.centers.build.read_corpus", lambda *_, **__: corpus)

    other = fit_centers(notes, tiny_model(), tmp_path)

    assert (other.about["files"], other.peak_layer) == (centers.about["files"], centers.peak_layer)
    assert other.scores != centers.scores


def test_resumes_to_the_same_centers_and_then_returns_at_once(notes, tmp_path, monkeypatch):
    monkeypatch.setattr(activations, "CHUNK_TOKENS", 100)
    whole = fit_centers(notes, tiny_model(), tmp_path / "whole")

    def interrupt(step, done, total):
        if step == "Reading the evaluation half" and done > 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit_centers(notes, tiny_model(), tmp_path, progress=interrupt)
    steps = []
    resumed = fit_centers(notes, tiny_model(), tmp_path, progress=lambda *step: steps.append(step))

    assert resumed.hashes == whole.hashes
    assert {step[0] for step in steps} == {"Choosing notes", "Comparing layers", "Reading the evaluation half"}
    assert min(done for step, done, _ in steps if step.startswith("Reading")) > 10
    assert fit_centers(notes, tiny_folder(), tmp_path, progress=lambda *_: pytest.fail()).hashes == whole.hashes
    assert fit_centers(notes, tiny_model(), tmp_path, settings=FitSettings(seed=1)).hashes != whole.hashes


@pytest.mark.parametrize("layers", [0.9, 1.5])
def test_a_small_disk_budget_is_kept_and_changes_nothing(layers, centers, notes, tmp_path):
    budget = layers * Fit(tiny_model(), read_corpus(notes), FitSettings(), tmp_path).selection.layer_bytes

    def check_disk(*_):
        for half in tmp_path.glob("cache/states-*"):
            assert len([folder for folder in half.glob("[0-9]*") if any(folder.iterdir())]) <= layers

    settings = FitSettings(cache_gb=budget / 1e9)
    assert fit_centers(notes, tiny_model(), tmp_path, settings=settings, progress=check_disk).hashes == centers.hashes


def test_a_subset_is_read_from_the_same_pass(notes, tmp_path):
    fit = Fit(tiny_model(), read_corpus(notes), FitSettings(), tmp_path)
    subset = fit.selection.subset([7, 2])
    np.testing.assert_array_equal(subset.means(1), fit.selection.means(1)[[7, 2]])
    assert {note: len(states) + 1 for note, states in subset.states(1)} == {
        0: len(fit.selection.ids[7]),
        1: len(fit.selection.ids[2]),
    }


def test_the_folder_is_flat_and_holds_no_note(centers):
    assert sorted(centers.folder.iterdir()) == sorted(centers.files)
    assert not any(b"tablet" in file.read_bytes() for file in centers.files)


def test_traces_and_steers_through_the_engine(centers):
    model, steering = tiny_model(), centers.steering("echo", 0.5)
    requests = [Request(n, "the patient", max_tokens=1, steering=s) for n, s in enumerate([None, steering])]
    traces = {result.key: result.trace for result in Engine(model, centers.recorder(model)).generate(requests)}

    shift = (traces[1].projections - traces[0].projections)[0, 2, LABELS.index("echo")]
    assert shift == pytest.approx(0.5 * np.median(np.linalg.norm(centers.raw_directions[2], axis=1)), rel=1e-3)
    assert tuple(traces[0].firings) == centers.dictionary_layers
    with pytest.raises(InputError, match="have no 'skin'"):
        centers.steering("skin", 1)
    with pytest.raises(InputError, match="were fitted for"):
        centers.recorder(tiny_model(seed=1))


def test_a_copy_opens_without_torch_and_a_damaged_one_is_refused(centers, tmp_path):
    copy = shutil.copytree(centers.folder, tmp_path / "copy")
    script = "import sys; sys.modules['torch'] = None; from generation.centers import Centers as C; "
    script += "print(C.load(sys.argv[1]).hashes['centers'])"
    assert subprocess.check_output([sys.executable, "-c", script, copy], text=True).strip() == centers.hashes["centers"]

    (copy / "directions.safetensors").write_bytes(b"")
    with pytest.raises(InputError, match="directions.safetensors has changed"):
        Centers.load(copy)
    (copy / "centers.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="newer clinstudy"):
        Centers.load(copy)


def test_the_command_prints_the_scores(centers, notes, capsys):
    dispatch(["centers", "fit", str(notes), "--model", str(tiny_folder()), "--out", str(centers.folder), "--json"])
    assert json.loads(capsys.readouterr().out) == centers.about | {"hashes": centers.hashes}
    dispatch(["centers", "show", str(centers.folder)])
    last = capsys.readouterr().out.splitlines()[-1].split()
    assert last == ["Macro", "AUC", "60", *(f"{score:.3f}" for score in centers.scores.values())]
