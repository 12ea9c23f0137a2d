"""A large model's shape on a GPU, with random weights: traced generation, then a fit, then transformers.

    python benchmarks/gpu.py --cases oss_eval.jsonl.gz

Each result is printed as a line of JSON. docs/benchmarks.md has the method.
"""

import argparse
import gc
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # Or generation.py here would hide the package.

import numpy as np
import torch
import transformers
from sae_lens import TopKSAE, TopKSAEConfig

from benchmarks.generation_peers import with_hooks
from benchmarks.generation_workload import make_recorders, make_requests, open_model
from generation.centers import Centers, FitSettings, fit_centers
from generation.engine import Engine, Recorder, Request, Response
from generation.engine.verification import shares_of_tolerance
from generation.memory import is_out_of_memory
from generation.models import LoadedModel
from generation.notices import notices_to

LABELS, NOTES_PER_LABEL, NOTE_TOKENS = 17, 4, 1000
WORDS = ("the", "patient", "has", "pain", "fever", "and", "was", "given", "blood", "after", "surgery", "with")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=Path, required=True, help="a HealthBench file")
    parser.add_argument("--model", default="random:qwen3.5-27b")
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--requests", type=int, default=144)
    parser.add_argument("--tokens", type=int, default=128, help="the mean length of a response")
    parser.add_argument("--longest-prompt", type=int, default=512)
    parser.add_argument("--batch-sizes", type=int, nargs="*", default=[144, 72, 48], help="to try for transformers")
    parser.add_argument("--longest-note", type=int, default=32768, help="0 leaves out the fit")
    parser.add_argument("--dictionary", type=int, default=81920, help="the width of the fit's two dictionaries")
    parser.add_argument("--seed", type=int, default=1)
    return parser.parse_args()


@contextmanager
def measured(name: str) -> Iterator[dict]:
    """Prints the block's time and peak memory, with whatever it adds to the result."""
    result: dict = {"name": name, "notices": []}
    if torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
    start = time.perf_counter()
    with notices_to(result["notices"].append):
        yield result
    seconds = time.perf_counter() - start
    result["seconds"] = round(seconds, 1)
    if "tokens" in result:
        result["tokens_per_second"] = round(result["tokens"] / seconds, 1)
    if torch.cuda.is_available():
        result["peak_gb"] = round(torch.cuda.max_memory_allocated() / 1e9, 1)
    print(json.dumps(result), flush=True)


def time_generation(name: str, run: Callable[[Sequence[Request]], int], requests: Sequence[Request]) -> None:
    """Every contender has one short warm-up and one timed run. Ours captures most of its graphs in the timed one."""
    run([replace(request, max_tokens=3) for request in requests[:2]])
    with measured(name) as result:
        result["tokens"] = run(requests)
    if result["tokens"] != sum(request.max_tokens for request in requests):
        raise RuntimeError(f"{name} did not give every token.")


def with_engine(engine: Engine, recorder: Recorder, requests: Sequence[Request]) -> int:
    results = engine.generate(replace(request, recorder=recorder) for request in requests)
    return sum(len(result.trace.token_ids) for result in results if isinstance(result, Response))


def write_dictionaries(model: LoadedModel, width: int, folder: Path) -> None:
    depth = len(model.blocks)
    for layer in (2 * depth // 3, 5 * depth // 6):
        config = TopKSAEConfig(d_in=model.width, d_sae=width, k=100, device=str(model.device))
        config.metadata.hook_name = f"blocks.{layer}.hook_resid_post"
        TopKSAE(config).save_model(folder / f"layer{layer}")


def write_notes(longest: int, path: Path, seed: int) -> None:
    """Random words, of a token each. One note has the longest length."""
    random = np.random.default_rng(seed)
    lengths = [longest, *[min(longest, NOTE_TOKENS)] * (LABELS * NOTES_PER_LABEL - 1)]
    notes = [
        {"label": f"label {number % LABELS}", "text": " ".join(random.choice(WORDS, length))}
        for number, length in enumerate(lengths)
    ]
    path.write_text("\n".join(map(json.dumps, notes)))


def time_fit(model: LoadedModel, longest_note: int, folder: Path) -> Centers:
    settings = FitSettings(dictionary=str(folder / "dictionaries"), pooling="states", max_tokens=longest_note)
    with measured("fit") as result:
        centers = fit_centers(folder / "notes.jsonl", model, folder / "centers", settings=settings)
        result["tokens"] = centers.about["corpus"]["tokens"]
    return centers


def time_ours(model: LoadedModel, recorder: Recorder, requests: Sequence[Request], args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if args.longest_note:
            write_dictionaries(model, args.dictionary, folder / "dictionaries")
            write_notes(args.longest_note, folder / "notes.jsonl", args.seed)
        with measured("set-up and check") as result:
            engine = Engine(model)
            result |= {"path": engine.path.name, "batch_size": engine.batch_size}
        time_generation("ours", partial(with_engine, engine, recorder), requests)
        with measured("the check's differences, as shares of its tolerance") as result:
            result |= shares_of_tolerance(model, engine.generate)
        if args.longest_note:  # The engine still holds its cache, as on a worker that has just generated.
            fitted = time_fit(model, args.longest_note, folder).recorder(model)
            time_generation("ours, with the fit's dictionaries", partial(with_engine, engine, fitted), requests)
        engine.release()


def time_transformers(model: LoadedModel, recorder: Recorder, requests: Sequence[Request], size: int) -> None:
    name = f"transformers, batch {size}"
    gc.collect()
    torch.cuda.empty_cache()
    torch.backends.cuda.enable_cudnn_sdp(False)  # It plans anew for each length, which would slow transformers greatly.
    try:
        time_generation(name, partial(with_hooks, model, recorder, size=size), requests)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        print(json.dumps({"name": name, "skipped": "out of memory"}), flush=True)


def main() -> None:
    args = parse_arguments()
    transformers.utils.logging.set_verbosity_error()
    model = open_model(args.model, args.tokenizer, args.seed)
    model.config.max_position_embeddings = max(model.context_length, args.longest_note)
    vars(model)["fingerprint"] = args.model  # Random weights have no files to hash.
    requests = make_requests(model, args.cases, args.requests, args.tokens, args.longest_prompt, args.seed)
    recorder, _ = make_recorders(model, 4096)
    about = {
        "model": args.model,
        "device": model.device_name,
        "precision": model.precision,
        "versions": {"torch": torch.__version__, "transformers": transformers.__version__},
        "prompt_tokens": sum(len(request.prompt) for request in requests),
        "longest_response": max(request.max_tokens for request in requests),
    }
    print(json.dumps(about), flush=True)
    time_ours(model, recorder, requests, args)
    for size in args.batch_sizes:
        time_transformers(model, recorder, requests, size)


if __name__ == "__main__":
    main()
