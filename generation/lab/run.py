"""Run experiments, or resume them, and write their tables and the report."""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

from scipy.stats import combine_pvalues

from analysis.errors import InputError
from analysis.number_text import p_statement
from generation.centers.about import ModelIdentity
from generation.centers.build import MEMORY_REMEDY, fit_key, remove_cache
from generation.checkpoints import checkpoint_folder, fingerprint
from generation.engine import Engine
from generation.files import file_hash, value_hash, write_json
from generation.lab.catalog import EXPERIMENTS, QUICK, LabSettings, NotApplicable, NotesUsed, Result, Run
from generation.lab.report import write_experiment, write_report
from generation.lab.workspace import Lab
from generation.memory import explaining_out_of_memory
from generation.models import LoadedModel
from generation.progress import Progress, silent

FORMAT = 1
RESULT = "result.json"
# What each experiment depends on, besides the notes, the model and the fit.
SETTINGS_USED = {
    "existence": ("layers",),
    "specificity": (),
    "causal": ("layers", "prompt_tokens", "strengths", "sweep_notes", "answer_by"),
    "persistence": ("prompt_tokens", "persistence_notes", "persistence_tokens"),
    "priming": ("layers", "prompt_tokens", "priming_notes", "answer_by"),
    "steering": ("prompt_tokens", "doses", "diagnosis_notes", "diagnosis_tokens"),
    "transfer": ("fit_source",),
    "select": ("prompt_tokens", "diagnosis_notes", "diagnosis_tokens", "candidates"),
}
AT_STEERING_LAYER = ("priming", "steering")


def run_lab(
    names: str | Iterable[str],
    model: LoadedModel | str | Path,
    notes_path: str | Path,
    out_dir: str | Path,
    *,
    quick: bool = False,
    settings: LabSettings | None = None,
    progress: Progress = silent,
    engine: Engine | None = None,
) -> dict[str, Result]:
    """Runs the named experiments, or "all", and returns their results. What `out_dir` has finished is not redone.

    The report also holds the earlier results in `out_dir` that belong to the same notes, model and settings.
    `settings` take the place of the preset that `quick` chooses. Pass the model's `engine` if it has one already.
    """
    names, out_dir, settings = _ordered(names), Path(out_dir), settings or (QUICK if quick else LabSettings())
    if (out_dir / "report.html").exists() and not any(out_dir.glob(f"*/{RESULT}")):
        raise InputError(f"{out_dir / 'report.html'} is not a lab's, and would be replaced. Choose another folder.")
    others = [_steering_of(Path(folder)) for folder in settings.combine]
    other_notes = settings.other_notes and file_hash(settings.other_notes)
    key = value_hash(FORMAT, fit_key(notes_path, model, settings.fit), settings.shuffle_labels)
    lab = Lab(Path(notes_path), model, out_dir, settings, key, progress, engine)
    identity = _identity(model)
    models = [identity["fingerprint"], *(other["model"]["fingerprint"] for other in others)]
    if len(set(models)) < len(models):
        raise InputError("Fisher's method needs independent results, and one model is among them twice.")
    about = Run(
        format=FORMAT,
        model=identity,
        shuffled_labels=settings.shuffle_labels,
        quick=settings.quick,
        notes=asdict(_notes_used(lab)),
    )

    results: dict[str, Result] = {}
    for name in EXPERIMENTS:
        used = {setting: getattr(settings, setting) for setting in SETTINGS_USED[name]}
        inputs = value_hash(
            key, used, name in AT_STEERING_LAYER and lab.swept_layer, name == "transfer" and other_notes
        )
        result = _finished(out_dir / name, inputs)
        if name in names:
            progress("Experiments", names.index(name), len(names))
            if result is None or (result.found is None and len(names) == 1):
                result = _measure(lab, name, alone=len(names) == 1)
                write_json(out_dir / name / RESULT, {**about, "inputs": inputs, "settings": used, **asdict(result)})
        if result is None:
            continue
        if name == "causal" and result.found is not None:
            lab.swept_layer = result.headline["layer"]
            lab.centers()
        results[name] = _with_fisher(result, about, others) if name == "steering" and others else result
        if name in names:
            write_experiment(out_dir / name, name, results[name], about)
    write_report(out_dir, about, results)
    progress("Experiments", len(names), len(names))
    if not settings.fit.keep_cache:
        remove_cache(lab.cache, tokens_only=len(results) < len(EXPERIMENTS))
    return {name: results[name] for name in names}


def _ordered(names: str | Iterable[str]) -> list[str]:
    wanted = {names} if isinstance(names, str) else set(names)
    if unknown := sorted(wanted - {"all", *EXPERIMENTS}):
        raise InputError(f"There is no experiment {unknown[0]!r}. Choose all, or any of: {', '.join(EXPERIMENTS)}.")
    return [name for name in EXPERIMENTS if wanted & {name, "all"}]


def _identity(model: LoadedModel | str | Path) -> ModelIdentity:
    if isinstance(model, LoadedModel):
        return {"id": model.id, "fingerprint": model.fingerprint}
    return {"id": str(model), "fingerprint": fingerprint(checkpoint_folder(model))}


def _notes_used(lab: Lab) -> NotesUsed:
    corpus, notes = lab.corpus, [*lab.corpus.selection, *lab.corpus.evaluation]
    return NotesUsed(
        file=lab.notes_path.name,
        sha256=file_hash(lab.notes_path),
        labels=len(corpus.labels),
        selection=len(corpus.selection),
        evaluation=len(corpus.evaluation),
        sources=dict(Counter(note.source for note in notes if note.source)),
        left_out=sorted(corpus.left_out),
    )


def _measure(lab: Lab, name: str, *, alone: bool) -> Result:
    try:
        with explaining_out_of_memory(f"running the experiment {name}", MEMORY_REMEDY):
            return import_module(f"generation.lab.{name}").measure(lab)
    except NotApplicable as reason:
        if alone:
            raise
        return Result(None, str(reason))


def _finished(folder: Path, inputs: str) -> Result | None:
    with suppress(FileNotFoundError, ValueError, KeyError):
        stored = json.loads((folder / RESULT).read_bytes())
        if stored["inputs"] == inputs:
            return Result(stored["found"], stored["finding"], stored["headline"], stored["tables"])
    return None


def _steering_of(folder: Path) -> dict[str, Any]:
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError):
        stored = json.loads((folder / "steering" / RESULT).read_bytes())
        if "p_one_sided" in stored["headline"] and not stored["shuffled_labels"]:
            return stored
    raise InputError(f"{folder} holds no steering result on real labels. Run `clinstudy lab steering` there first.")


def _with_fisher(result: Result, about: Run, others: list[dict[str, Any]]) -> Result:
    """One-sided p-values are combined, so that a model which steering harms adds no evidence that it helps."""
    columns = ("dose", "notes", "change", "discordant", "p_one_sided", "ordered")
    rows = [
        {"model": run["model"]["id"]} | {column: run["headline"][column] for column in columns}
        for run in [{**about, **asdict(result)}, *others]
    ]
    combined = float(combine_pvalues([row["p_one_sided"] for row in rows], method="fisher").pvalue)
    finding = f"{result.finding} Over {len(rows)} models, Fisher's method gives {p_statement(combined)}."
    return Result(result.found, finding, result.headline | {"p_fisher": combined}, result.tables | {"models": rows})
