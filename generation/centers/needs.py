"""What a fit will take in downloads, disk and memory. It is said before the work starts, and checked."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import torch
from huggingface_hub.constants import HF_HUB_CACHE

from analysis.errors import InputError
from generation.centers.fit import TRAINING_BYTES, Fit
from generation.dictionaries import default_width, dictionary_bytes, download_bytes, training_bytes
from generation.memory import free_memory
from generation.sizes import existing_parent, free_disk, size_text

log = logging.getLogger(__name__)

FLOAT_BYTES = 4
CODE_COPIES = 3  # of one half's codes, while they are cross-validated
SAVED_DICTIONARIES = 2  # the peak layer's and the steering layer's


@dataclass(frozen=True)
class Needs:
    """In bytes, beside the model's own weights."""

    downloads: float
    disk: float
    host_memory: float
    gpu_memory: float


def estimate(fit: Fit, trained: int) -> Needs:
    """`trained` is how many dictionaries will be trained."""
    model, settings, halves = fit.model, fit.settings, (fit.selection, fit.evaluation)
    trained_width = (settings.width or default_width(fit.selection.tokens, model.width)) if trained else 0
    widest = max([trained_width, *(published.width for published in fit.published.values())])
    note_vectors = len(fit.corpus.selection) * model.width * FLOAT_BYTES

    averages = 2 * fit.depth * note_vectors
    decoded = (len(fit.published) + trained) * note_vectors
    reads_tokens = trained or fit.pooling == "codes"
    token_states = sum(half.layers_in_budget * half.layer_bytes for half in halves) if reads_tokens else 0
    dictionaries = trained * dictionary_bytes(trained_width, model.width)
    dictionaries += SAVED_DICTIONARIES * dictionary_bytes(widest, model.width)
    written = sum(file.stat().st_size for file in fit.cache.rglob("*.safetensors"))

    # Training and scoring take turns. Joining a sample, or loading a dictionary, holds it twice for a moment.
    sample = 2 * min(fit.selection.layer_bytes, TRAINING_BYTES) if trained else 0
    host = max(sample, CODE_COPIES * len(fit.corpus.selection) * widest * FLOAT_BYTES)
    device = max(2 * dictionary_bytes(widest, model.width), training_bytes(trained_width, model.width))
    on_gpu = model.device.type == "cuda"
    return Needs(
        downloads=download_bytes(list(fit.published.values()), model.width),
        disk=max(0, averages + decoded + token_states + dictionaries - written),
        host_memory=host if on_gpu else host + device,
        gpu_memory=device if on_gpu else 0,
    )


def require_room(fit: Fit, trained: int) -> None:
    """Logs what the work needs, and refuses it if this host has less."""
    needs = estimate(fit, trained)
    memory = f"{size_text(needs.host_memory)} of memory"
    if needs.gpu_memory:
        memory += f" and {size_text(needs.gpu_memory)} of GPU memory"
    downloads = f"{size_text(needs.downloads)} of dictionaries" if needs.downloads else "no dictionary"
    log.info(
        "This job needs about %s of disk, and %s beside the model. It downloads %s.",
        size_text(needs.disk),
        memory,
        downloads,
    )
    _require_disk(needs, fit.cache)
    for kind, needed, device in (
        ("memory", needs.host_memory, torch.device("cpu")),
        ("GPU memory", needs.gpu_memory, fit.model.device),
    ):
        if needed > (free := free_memory(device)):
            raise InputError(
                f"This job needs about {size_text(needed)} of {kind} beside the model, and {size_text(free)} is free. "
                "Use a larger host, fewer notes (--per-label) or a narrower dictionary (--width, --dictionary)."
            )


def _require_disk(needs: Needs, cache: Path) -> None:
    """The downloads and the cache may share a disk, and then need their sum."""
    on_disk: Counter[int] = Counter()
    for folder, needed in ((cache, needs.disk), (Path(HF_HUB_CACHE), needs.downloads)):
        disk = existing_parent(folder).stat().st_dev
        on_disk[disk] += int(needed)
        if on_disk[disk] > (free := free_disk(folder)):
            raise InputError(
                f"This job needs about {size_text(on_disk[disk])} on the disk of {folder}, and {size_text(free)} is "
                "free. Free some space, or use fewer notes (--per-label), a smaller --cache-gb or one layer's "
                "--dictionary. HF_HOME moves the downloads."
            )
