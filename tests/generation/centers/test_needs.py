"""What a fit says that it needs, against what it takes."""

import pytest
import torch

from analysis.errors import InputError
from generation.centers import FitSettings, fit_centers, needs
from generation.centers.corpus import read_corpus
from generation.centers.fit import Fit
from generation.dictionaries import download_bytes, find_published
from generation.lab import run_lab
from generation.lab.catalog import LabSettings
from generation.notices import notices_to
from tests.tiny_models import tiny_model


def test_the_stated_disk_is_near_what_the_fit_writes(notes, tmp_path):
    settings, said = FitSettings(keep_cache=True), []
    stated = needs.estimate(Fit(tiny_model(), read_corpus(notes), settings, tmp_path / "cache"), trained=2).disk
    with notices_to(said.append):
        fit_centers(notes, tiny_model(), tmp_path, settings=settings)
    written = sum(file.stat().st_size for file in tmp_path.rglob("*.safetensors"))
    assert written <= stated <= 2 * written
    assert said[0].startswith("This job needs about") and said[0].endswith("It downloads no dictionary.")


@pytest.mark.parametrize(("resource", "message"), [("free_disk", "on the disk of"), ("free_memory", "of memory")])
def test_work_that_cannot_fit_is_refused_before_a_note_is_read(resource, message, notes, tmp_path, monkeypatch):
    monkeypatch.setattr(needs, resource, lambda _: 1000)
    with pytest.raises(InputError, match=f"needs about .* {message}"):
        fit_centers(notes, tiny_model(), tmp_path)
    with pytest.raises(InputError, match=f"needs about .* {message}"):
        run_lab("existence", tiny_model(), notes, tmp_path)
    assert not list(tmp_path.rglob("*.safetensors"))


def test_the_downloads_of_the_largest_preset_are_known_beforehand(tmp_path, monkeypatch):
    monkeypatch.setattr("generation.dictionaries.HF_HUB_CACHE", tmp_path)
    published = find_published(FitSettings().resolved("Qwen/Qwen3.5-27B", gpu=True).dictionary, 64)
    assert round(download_bytes(list(published.values()), 5120) / 1e9) == 215


def test_existence_keeps_to_the_disk_budget(notes, tmp_path):
    settings = LabSettings(fit=FitSettings(cache_gb=0, keep_cache=True), layers=1)
    assert run_lab("existence", tiny_model(), notes, tmp_path, settings=settings)["existence"].found
    assert not list(tmp_path.glob("cache/states-*/[0-9]*"))


def test_running_out_of_memory_in_a_dictionary_gives_a_plain_message(notes, tmp_path, monkeypatch):
    def too_large(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.50 GiB")

    monkeypatch.setattr("generation.centers.fit.train_dictionary", too_large)
    with pytest.raises(InputError, match="Memory ran out while fitting concept centers"):
        fit_centers(notes, tiny_model(), tmp_path)
