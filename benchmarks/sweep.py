"""The causal sweep of one note, against a hooked forward pass for each variant.

    python benchmarks/sweep.py [--model ID] [--json]

The sweep runs the paper's whole grid: every layer, ten strengths, two axes. A hooked pass costs the same for every
variant, and all of them would take many minutes, so a random sample is timed and scaled up. `--hooked 0` times all.
"""

import argparse
import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # Or generation.py here would hide the package.

import torch
from torch import Tensor

from analysis.chapters import KEYS
from generation.lab import LabSettings, prompts
from generation.lab.classification import ByLetter
from generation.lab.sweep import sweep
from generation.models import LoadedModel, load_model

# Model-written.
NOTE = (
    "A 67-year-old woman was admitted with three days of worsening breathlessness and swollen ankles. She has "
    "hypertension and had a myocardial infarction six years ago. On examination the jugular venous pressure was raised "
    "and there were crackles at both lung bases. Echocardiography showed an ejection fraction of 30%. She improved "
    "with intravenous furosemide and went home on day five."
)


@torch.no_grad()
def hooked_pass(
    model: LoadedModel, prompt: Sequence[int], answers: Sequence[int], layer: int, vector: Tensor
) -> Tensor:
    """The usual way, with nothing wasted on a cache or on the logits of earlier positions."""

    def add(_block: torch.nn.Module, _inputs: tuple, output: Tensor) -> None:
        output[0, -1] += vector.to(output)

    with model.blocks[layer].register_forward_hook(add):
        ids = torch.tensor([prompt], device=model.device)
        logits = model.module(input_ids=ids, use_cache=False, logits_to_keep=1).logits
    return logits[0, -1, answers].float().softmax(-1).cpu()


def compare(model: LoadedModel, hooked: int, seed: int) -> dict:
    generator = torch.Generator().manual_seed(seed)
    task = ByLetter(model, KEYS, model.is_chat)
    prompt, answers = task.prompt(NOTE, prompts.CODER), task.answers
    strengths = [sign * strength for strength in LabSettings().strengths for sign in (-1, 1)]
    axes = torch.nn.functional.normalize(torch.randn(len(model.blocks), 2, model.width, generator=generator), dim=-1)
    variants = [(layer, size * axis) for layer, pair in enumerate(axes) for axis in pair for size in strengths]
    layers, vectors = [layer for layer, _ in variants], torch.stack([vector for _, vector in variants])
    sample = torch.randperm(len(variants), generator=generator)[: hooked or None].tolist()

    hooked_pass(model, prompt, answers, *variants[0])  # both ways warm up first
    sweep(model, prompt, answers, layers[:2], vectors[:2])
    start = time.perf_counter()
    swept = sweep(model, prompt, answers, layers, vectors).variants
    middle = time.perf_counter()
    expected = torch.stack([hooked_pass(model, prompt, answers, *variants[index]) for index in sample])
    ours, theirs = middle - start, (time.perf_counter() - middle) * len(variants) / len(sample)
    return {
        "model": model.id,
        "device": str(model.device),
        "threads": torch.get_num_threads(),
        "prompt_tokens": len(prompt),
        "variants": len(variants),
        "hooked_variants_timed": len(sample),
        "seconds": {"ours": ours, "hooked": theirs},
        "speedup": theirs / ours,
        "largest_probability_difference": float((swept[sample] - expected).abs().max()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--hooked", type=int, default=40, metavar="N", help="hooked passes to time (default: 40)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    result = compare(load_model(args.model), args.hooked, args.seed)
    print(json.dumps(result, indent=2) if args.json else "\n".join(f"{key}: {value}" for key, value in result.items()))


if __name__ == "__main__":
    main()
