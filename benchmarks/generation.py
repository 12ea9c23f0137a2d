"""Tokens a second of traced generation: ours beside transformers, nnsight and generate_batch.

    python benchmarks/generation.py --model HuggingFaceTB/SmolLM2-135M-Instruct --json --seed 1

nnsight is measured if it can be imported: `pip install --target DIR nnsight`, then set PYTHONPATH. docs/engine.md says
how the contenders are treated.
"""

import argparse
import gc
import json
import os
import platform
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # Or this file would hide the package of the same name.

import torch
import transformers

from benchmarks import generation_peers as peers
from benchmarks.generation_workload import RANDOM_MODELS, make_recorders, make_requests, open_model
from generation.checkpoints import first_line
from generation.engine import Engine, Recorder, Request, Response
from generation.models import LoadedModel

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
PEERS = ("transformers", "nnsight", "generate_batch")
DEFAULTS = {
    "cpu": {"requests": 24, "tokens": 64, "longest_prompt": 128, "batch_sizes": [8, 12, 24], "dictionary": 4096},
    "cuda": {
        "requests": 384,
        "tokens": 192,
        "longest_prompt": 1024,
        "batch_sizes": [128, 192, 384],
        "dictionary": 4096,
    },
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=SMOLLM2, help=f"an id, a folder, or one of {', '.join(RANDOM_MODELS)}")
    parser.add_argument("--tokenizer", default=SMOLLM2, help="for a random model")
    parser.add_argument("--cases", type=Path, help="a HealthBench file (default: from CLINSTUDY_TEST_DATA)")
    parser.add_argument("--requests", type=int, help="how many")
    parser.add_argument("--tokens", type=int, help="the mean length of a response")
    parser.add_argument("--longest-prompt", type=int, help="cases with longer prompts are left out")
    parser.add_argument("--dictionary", type=int, help="the width of the two dictionaries")
    parser.add_argument("--batch-sizes", type=int, nargs="+", help="to try for transformers")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--repeats", type=int, default=5, help="of our runs, in turns; the fastest counts")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", action="store_true")
    parser.set_defaults(**DEFAULTS["cuda" if torch.cuda.is_available() else "cpu"])
    args = parser.parse_args()
    if not args.cases and not os.environ.get("CLINSTUDY_TEST_DATA"):
        parser.error("give --cases, or set CLINSTUDY_TEST_DATA")
    args.cases = args.cases or Path(os.environ["CLINSTUDY_TEST_DATA"], "healthbench", "oss_eval.jsonl.gz")
    return args


class Stopwatch:
    def __init__(self, requests: Sequence[Request]) -> None:
        self.requests, self.tokens = requests, sum(request.max_tokens for request in requests)
        self.seconds: dict[str, list[float]] = defaultdict(list)

    def warm_up(self, run: Callable[[Sequence[Request]], int]) -> None:
        run([replace(request, max_tokens=3) for request in self.requests[:2]])

    def time(self, name: str, run: Callable[[Sequence[Request]], int]) -> None:
        gc.collect()
        start = time.perf_counter()
        tokens = run(self.requests)
        self.seconds[name].append(round(time.perf_counter() - start, 3))
        if tokens != self.tokens:
            raise RuntimeError(f"{name} gave {tokens} tokens, not {self.tokens}")
        print(f"{name}: {self.tokens / self.seconds[name][-1]:.1f} tokens/s", file=sys.stderr, flush=True)

    def rate(self, name: str) -> float:
        return round(self.tokens / min(self.seconds[name]), 1)


def run_ours(engine: Engine, recorder: Recorder, requests: Sequence[Request]) -> int:
    results = engine.generate(replace(request, recorder=recorder) for request in requests)
    return sum(len(result.trace.token_ids) for result in results if isinstance(result, Response))


def time_passes(engine: Engine, seconds: list[float]) -> Engine:
    def step() -> list:
        start, results = time.perf_counter(), Engine.step(engine)
        seconds.append(time.perf_counter() - start)
        return results

    engine.step = step
    return engine


def time_ours(model: LoadedModel, recorders: dict[str, Recorder], watch: Stopwatch, repeats: int) -> dict:
    start = time.perf_counter()
    engine = Engine(model)
    setup = time.perf_counter() - start
    if engine.batch_size > (most := max(1, len(watch.requests) * 2 // 3)):  # Finished rows must need replacing.
        del engine
        gc.collect()
        engine = Engine(model, batch_size=most)
    watch.warm_up(partial(run_ours, engine, recorders["ours"]))
    passes = {name: [[] for _ in range(repeats)] for name in recorders}
    for repeat in range(repeats):
        for name, recorder in recorders.items():
            watch.time(name, partial(run_ours, time_passes(engine, passes[name][repeat]), recorder))
    # Whole runs vary by more than these costs. They all make the same passes, so each pass's fastest time is summed.
    steady = {name: sum(map(min, zip(*runs, strict=True))) for name, runs in passes.items()}
    return {
        "batch_size": engine.batch_size,
        "setup_seconds": round(setup, 2),
        "cuda_graphs": engine.graphs,
        "tracing_cost": round(steady["ours"] / steady["ours_untraced"] - 1, 4),
        "ten_probes_cost": round(steady["ours_ten_probes"] / steady["ours"] - 1, 4),
    }


def time_peers(model: LoadedModel, recorder: Recorder, watch: Stopwatch, args: argparse.Namespace) -> dict:
    skipped = {}

    def attempt(name: str, measure: Callable[[], None]) -> None:
        gc.collect()
        torch.cuda.empty_cache()
        try:
            measure()
        except Exception as error:  # A peer may be missing, refuse the model, or run out of memory.
            skipped[name] = f"{type(error).__name__}: {first_line(error)[:200]}"
            watch.seconds.pop(name, None)

    def measure(name: str, run: Callable[[Sequence[Request]], int]) -> None:
        watch.warm_up(run)
        watch.time(name, run)

    def generate_batch() -> None:
        with peers.batching_manager(model, watch.requests) as manager:
            measure("generate_batch", partial(peers.with_generate_batch, manager))

    def nnsight() -> None:
        measure("nnsight", partial(peers.with_nnsight, model, peers.wrap_for_nnsight(model), recorder, size=best))

    sizes = {f"transformers, batch {size}": size for size in args.batch_sizes if "transformers" in args.peers}
    for name, size in sizes.items():
        attempt(name, partial(measure, name, partial(peers.with_hooks, model, recorder, size=size)))
    best = args.batch_sizes[0]
    if fastest := max(sizes.keys() & watch.seconds.keys(), key=watch.rate, default=None):
        best, watch.seconds["transformers"] = sizes[fastest], watch.seconds[fastest]
    for peer in (generate_batch, nnsight):  # nnsight last, since it stays attached to the model.
        if peer.__name__ in args.peers:
            attempt(peer.__name__, peer)
    return {"transformers_batch_size": best, "skipped": skipped}


def main() -> None:
    args = parse_arguments()
    transformers.utils.logging.set_verbosity_error()
    torch.backends.cuda.enable_cudnn_sdp(False)  # It plans anew for each length, which would slow the peers greatly.
    model = open_model(args.model, args.tokenizer, args.seed)
    requests = make_requests(model, args.cases, args.requests, args.tokens, args.longest_prompt, args.seed)
    traced, probed = make_recorders(model, args.dictionary)
    watch = Stopwatch(requests)
    ours = time_ours(
        model, {"ours": traced, "ours_untraced": Recorder(), "ours_ten_probes": probed}, watch, args.repeats
    )
    others = time_peers(model, traced, watch, args)
    rates = {name: watch.rate(name) for name in watch.seconds}
    cuda = model.device.type == "cuda"
    report = {
        "model": args.model,
        "device": torch.cuda.get_device_name() if cuda else f"{platform.machine()}, {torch.get_num_threads()} threads",
        "dtype": str(model.dtype).removeprefix("torch."),
        "versions": {"torch": torch.__version__, "transformers": transformers.__version__},
        "seed": args.seed,
        "requests": len(requests),
        "prompt_tokens": sum(len(request.prompt) for request in requests),
        "response_tokens": watch.tokens,
        "longest_response": max(request.max_tokens for request in requests),
        "dictionary_width": args.dictionary,
        **ours,
        **others,
        "seconds": dict(watch.seconds),
        "tokens_per_second": rates,
        "speedup": {peer: round(rates["ours"] / rates[peer], 2) for peer in PEERS if peer in rates},
    }
    print(json.dumps(report, indent=2) if args.json else "\n".join(f"{key}: {value}" for key, value in report.items()))


if __name__ == "__main__":
    main()
