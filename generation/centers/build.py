"""Fit concept centers from labelled notes, and write their folder."""

import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import save_file

from analysis.errors import InputError
from generation.centers import auc
from generation.centers.about import About, CorpusCounts, SavedDictionary
from generation.centers.artifact import ABOUT, DIRECTIONS, FORMAT, Centers, dictionary_file
from generation.centers.corpus import read_corpus
from generation.centers.fit import Fit, local_dictionaries
from generation.centers.needs import require_room
from generation.centers.settings import FitSettings
from generation.checkpoints import checkpoint_folder, fingerprint
from generation.files import file_hash, replacing, value_hash, write_json
from generation.memory import explaining_out_of_memory
from generation.models import LoadedModel, load_model
from generation.progress import Progress, silent

CACHE = "cache"
MEMORY_REMEDY = "Stop other programs on this device, or use a narrower dictionary or a smaller --max-tokens."


def fit_centers(
    notes_path: str | Path,
    model: LoadedModel | str | Path,
    out_dir: str | Path,
    *,
    settings: FitSettings | None = None,
    progress: Progress = silent,
) -> Centers:
    """Resumes an interrupted fit, and returns at once if `out_dir` holds this same fit. It replaces any other."""
    out_dir, settings = Path(out_dir), settings or FitSettings()
    key = fit_key(notes_path, model, settings)
    with suppress(InputError):
        if (existing := Centers.load(out_dir)).about["fit"] == key:
            return existing
    # The notes are read before the model loads, so that a bad file is refused quickly.
    corpus = read_corpus(
        notes_path, settings.diagnoses, per_label=settings.per_label, seed=settings.seed, progress=progress
    )
    loaded = model if isinstance(model, LoadedModel) else load_model(model)
    fit = Fit(loaded, corpus, settings, out_dir / CACHE, progress)
    require_room(fit, trained=int(fit.steering_layer not in fit.published) + int(not fit.published))
    with explaining_out_of_memory("fitting concept centers", MEMORY_REMEDY):
        centers = write_centers(fit, out_dir, key, fit.steering_layer)
    if not settings.keep_cache:
        remove_cache(fit.cache)
    return centers


def remove_cache(cache: Path, *, tokens_only: bool = False) -> None:
    """Removes only what a fit wrote, in case the folder was there before."""
    states, fits = (f"{kind}-{'[0-9a-f]' * 24}" for kind in ("states", "fit"))
    for folder in [*cache.glob(f"{states}/[0-9]*")] if tokens_only else [*cache.glob(states), *cache.glob(fits)]:
        shutil.rmtree(folder)
    with suppress(OSError):
        cache.rmdir()


def fit_key(notes_path: str | Path, model: LoadedModel | str | Path, settings: FitSettings) -> str:
    """A hash of everything that decides a fit."""
    files = [file_hash(path) for path in (notes_path, settings.diagnoses) if path]
    if isinstance(model, LoadedModel):
        weights, settings = model.fingerprint, settings.resolved(model.id, gpu=model.device.type != "cpu")
    else:
        weights = fingerprint(checkpoint_folder(model))
        settings = settings.resolved(str(model), gpu=torch.cuda.is_available())
    return value_hash(FORMAT, files, weights, _deciding(settings), local_dictionaries(settings))


def _deciding(settings: FitSettings) -> dict[str, Any]:
    """The settings that change the result, and not only the time or the disk that it takes."""
    return {key: value for key, value in asdict(settings).items() if key not in ("diagnoses", "cache_gb", "keep_cache")}


def write_centers(fit: Fit, folder: Path, key: str, steering_layer: int, more_layers: tuple[int, ...] = ()) -> Centers:
    """`more_layers` get SAE directions too, from dictionaries trained for them if need be."""
    peak = fit.peak_layer
    traced = sorted({peak, steering_layer})
    layers = sorted({*traced, *more_layers, *fit.published})
    raw = np.stack([fit.raw_directions(layer) for layer in range(fit.depth)])
    directions, features = raw.copy(), {}
    for layer in layers:
        if decoded := fit.decoded(layer, layers):
            directions[layer], features[layer] = fit.sae_directions(decoded), decoded.features
    fit.evaluation.read([peak] if fit.pooling == "codes" else [])
    aucs = fit.held_out(peak, fit.decoded(peak))

    with replacing(folder / DIRECTIONS) as partial:
        save_file({"directions": directions, "raw_directions": raw}, partial)
    dictionaries = {str(n): _save_dictionary(fit, n, features[n], folder) for n in traced if n in features}
    names = [DIRECTIONS, *(dictionary_file(int(layer)) for layer in dictionaries)]
    about: About = {
        "format": FORMAT,
        "fit": key,
        "model": {"id": fit.model.id, "fingerprint": fit.model.fingerprint},
        "labels": fit.corpus.labels,
        "peak_layer": peak,
        "steering_layer": steering_layer,
        "sae_layers": list(features),
        "non_finite_layers": [layer for layer in layers if layer not in features],
        "peak_chosen_by": "best_feature" if fit.published else "raw_direction",
        "layer_scores": {str(layer): score for layer, score in fit.layer_scores.items()},
        "scores": {reader: auc.macro(values) for reader, values in aucs.items()},
        "label_scores": {
            label: {reader: float(values[place]) for reader, values in aucs.items()}
            for place, label in enumerate(fit.corpus.labels)
        },
        "corpus": _corpus_counts(fit),
        "settings": _deciding(fit.settings),
        "dictionaries": dictionaries,
        "files": {name: file_hash(folder / name) for name in names},
    }
    write_json(folder / ABOUT, about)
    for layer in set(range(fit.depth)) - set(traced):
        (folder / dictionary_file(layer)).unlink(missing_ok=True)
    return Centers.load(folder)


def _save_dictionary(fit: Fit, layer: int, features: np.ndarray, folder: Path) -> SavedDictionary:
    dictionary = fit.dictionary(layer)
    dictionary.save(folder / dictionary_file(layer))
    return {
        "source": fit.published[layer].name if layer in fit.published else "trained",
        "architecture": dictionary.sae.cfg.architecture(),
        "width": dictionary.width,
        "top_features": dict(zip(fit.corpus.labels, features.tolist(), strict=True)),
    }


def _corpus_counts(fit: Fit) -> CorpusCounts:
    corpus = fit.corpus
    return {
        "selection": Counter(note.label for note in corpus.selection),
        "evaluation": Counter(note.label for note in corpus.evaluation),
        "left_out": corpus.left_out,
        "skipped": corpus.skipped,
        "tokens": fit.selection.tokens + fit.evaluation.tokens,
        "shortened": fit.selection.shortened + fit.evaluation.shortened,
    }
