"""Tokens a second of traced generation: ours beside llama.cpp, transformers, nnsight and generate_batch.

    python benchmarks/generation.py --model HuggingFaceTB/SmolLM2-135M-Instruct --json --seed 1

llama.cpp needs `pip install gguf`, and `llama-server` on the path or in --llama-server. Build it on the machine that
you measure, since a portable build can be several times slower:

    cmake -B build -DGGML_NATIVE=ON -DLLAMA_OPENSSL=OFF -DLLAMA_USE_PREBUILT_UI=OFF
    cmake --build build --target llama-server

nnsight must be importable: `pip install --target DIR nnsight`, then set PYTHONPATH. A peer that cannot run is listed
under `skipped`. docs/engine.md says how the contenders are treated.
"""

import argparse
import gc
import json
import os
import platform
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # Or this file would hide the package of the same name.

import torch
import transformers

from benchmarks import generation_ceiling as ceiling
from benchmarks import generation_llama_cpp as llama_cpp
from benchmarks import generation_peers as peers
from benchmarks.generation_workload import RANDOM_MODELS, make_recorders, make_requests, open_model
from generation.checkpoints import first_line
from generation.engine import Engine, Recorder, Request, Response, Result
from generation.models import LoadedModel

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
OURS = ("ours", "ours_untraced", "ours_ten_probes")
PEERS = ("llama_cpp", "transformers", "generate_batch", "nnsight")  # nnsight last: it stays attached to the model
DEFAULTS = {
    "cpu": {"requests": 36, "tokens": 256, "longest_prompt": 600, "batch_sizes": [12], "repeats": 1},
    "cuda": {"requests": 384, "tokens": 256, "longest_prompt": 1024, "batch_sizes": [128, 192, 384], "repeats": 3},
}
Run = Callable[[Sequence[Request]], int]  # answers the requests, and says how many wanted tokens it made


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--model", default=SMOLLM2, help=f"an id, a folder, or one of {', '.join(RANDOM_MODELS)}")
    add("--tokenizer", default=SMOLLM2, help="for a random model")
    add("--cases", type=Path, help="a HealthBench file (default: more.jsonl.gz in CLINSTUDY_TEST_DATA)")
    add("--requests", type=int, help="how many")
    add("--tokens", type=int, help="the mean length of a response")
    add("--longest-prompt", type=int, help="cases with longer prompts are left out")
    add("--dictionary", type=int, default=4096, help="the width of the two dictionaries")
    add("--ours", nargs="*", choices=OURS, default=OURS)
    add("--peers", nargs="*", choices=PEERS, default=PEERS[:2])
    add("--batch-sizes", type=int, nargs="+", help="to try for transformers and nnsight")
    add("--llama-server", default="llama-server", help="the program")
    add("--gguf", type=Path, help="the model's F16 weights for llama.cpp (default: converted here)")
    add("--slots", type=int, nargs="+", help="to try for llama.cpp (default: a third of the requests, and all)")
    add("--flash-attention", nargs="+", choices=["off", "on"], default=["off", "on"], help="to try for llama.cpp")
    add("--repeats", type=int, help="of every contender and setting, in turns; the median counts")
    add("--seed", type=int, default=0)
    add("--json", action="store_true")
    parser.set_defaults(**DEFAULTS["cuda" if torch.cuda.is_available() else "cpu"])
    args = parser.parse_args()
    if not args.cases and not os.environ.get("CLINSTUDY_TEST_DATA"):
        parser.error("give --cases, or set CLINSTUDY_TEST_DATA")
    args.cases = args.cases or Path(os.environ["CLINSTUDY_TEST_DATA"], "healthbench", "more.jsonl.gz")
    args.slots = args.slots or sorted({max(1, args.requests // 3), args.requests})
    return args


class Entry(NamedTuple):
    """A contender at one of its settings."""

    contender: str
    setting: str
    start: Callable[[], AbstractContextManager[Run]]

    @property
    def name(self) -> str:
        return ", ".join(filter(None, [self.contender, self.setting]))


class Contenders:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args, self.scratch = args, scratch
        self.model = model = open_model(args.model, args.tokenizer, args.seed)
        self.requests = make_requests(model, args.cases, args.requests, args.tokens, args.longest_prompt, args.seed)
        self.traced, probed = make_recorders(model, args.dictionary)
        self.recorders = dict(zip(OURS, (self.traced, Recorder(), probed), strict=True))
        self.passes: dict[str, list[list[float]]] = defaultdict(list)  # the seconds of each pass in each of our runs
        self.about_ours: dict[str, Any] = {}  # from its first run, before any peer has taken memory

    def entries(self) -> list[Entry]:
        args = self.args
        entries = [Entry(name, "", partial(self._ours, name)) for name in OURS]
        for slots, flash in product(args.slots, args.flash_attention):
            setting = f"{slots} slots, flash attention {flash}"
            entries.append(Entry("llama_cpp", setting, partial(self._llama_cpp, slots, flash)))
        entries += [Entry("transformers", f"batch {n}", partial(self._transformers, n)) for n in args.batch_sizes]
        entries.append(Entry("generate_batch", "", self._generate_batch))
        entries += [Entry("nnsight", f"batch {n}", partial(self._nnsight, n)) for n in args.batch_sizes]
        return [entry for entry in entries if entry.contender in (*args.ours, *args.peers)]

    @contextmanager
    def _ours(self, name: str) -> Iterator[Run]:
        engine = Engine(self.model, self.recorders[name])
        passes: list[float] = []

        def timed_step() -> list[Result]:
            start, results = time.perf_counter(), Engine.step(engine)
            passes.append(time.perf_counter() - start)
            return results

        def run(requests: Sequence[Request]) -> int:
            engine.tokens_read, engine.step = 0, timed_step
            passes.clear()
            results = engine.generate(requests)
            return sum(len(result.trace.token_ids) for result in results if isinstance(result, Response))

        yield run
        self.passes[name].append(passes)
        self.about_ours = self.about_ours or {
            "batch_size": engine.batch_size,
            "cuda_graphs": engine.graphs,
            "tokens_read": engine.tokens_read,
            "peak_memory_gb": round(ceiling.peak_memory() / 1e9, 2),
        }

    @cached_property
    def _gguf(self) -> Path:
        llama_cpp.write_gguf(self.model, path := self.scratch / "model.gguf")
        return path

    def _llama_cpp(self, slots: int, flash_attention: str) -> AbstractContextManager[Run]:
        if not (program := shutil.which(self.args.llama_server)):
            raise FileNotFoundError(f"there is no {self.args.llama_server}; --help says how to build it")
        return llama_cpp.serving(program, self.args.gguf or self._gguf, self.requests, slots, flash_attention)

    @cached_property
    def _stock(self) -> LoadedModel:
        """Without our packed layers, as transformers' own users have it."""
        if self.model.device.type != "cpu":
            return self.model
        return open_model(self.args.model, self.args.tokenizer, self.args.seed, torch.float32)

    @contextmanager
    def _transformers(self, size: int) -> Iterator[Run]:
        yield partial(peers.with_hooks, self._stock, self.traced, size=size)

    @contextmanager
    def _generate_batch(self) -> Iterator[Run]:
        with peers.batching_manager(self._stock, self.requests) as manager:
            yield partial(peers.with_generate_batch, manager)

    @contextmanager
    def _nnsight(self, size: int) -> Iterator[Run]:
        yield partial(peers.with_nnsight, self._stock, peers.wrap_for_nnsight(self._stock), self.traced, size=size)


def time_once(entry: Entry, requests: Sequence[Request]) -> float:
    """The one rule: start afresh, warm up, then time from handing over all the requests to holding the last result."""
    gc.collect()
    torch.cuda.empty_cache()
    with entry.start() as run:
        run([replace(request, prompt=request.prompt[-16:], max_tokens=3) for request in requests[:2]])
        start = time.perf_counter()
        tokens = run(requests)
        seconds = time.perf_counter() - start
    if tokens != (wanted := sum(request.max_tokens for request in requests)):
        raise RuntimeError(f"it gave {tokens} tokens, not {wanted}")
    print(f"{entry.name}: {tokens / seconds:.1f} tokens/s", file=sys.stderr, flush=True)
    return round(seconds, 3)


def race(contenders: Contenders, repeats: int) -> dict[str, Any]:
    """Each contender counts at its best setting, and each setting by its median run."""
    entries, tokens = contenders.entries(), sum(request.max_tokens for request in contenders.requests)
    seconds: dict[str, list[float]] = defaultdict(list)
    skipped: dict[str, str] = {}
    for entry in entries * repeats:
        try:
            if entry.name not in skipped:
                elapsed = time_once(entry, contenders.requests)
                seconds[entry.name].append(elapsed)
        except Exception as error:  # A peer may be missing, refuse the model, or run out of memory.
            if entry.contender in OURS:
                raise
            skipped[entry.name] = f"{type(error).__name__}: {first_line(error)[:200]}"
    medians = {entry: statistics.median(seconds[entry.name]) for entry in entries if entry.name in seconds}
    best = {entry.contender: entry for entry in sorted(medians, key=medians.__getitem__, reverse=True)}
    rates = {contender: tokens / medians[entry] for contender, entry in best.items()}
    return {
        "skipped": skipped,
        "seconds": dict(seconds),
        "best_setting": {contender: entry.setting for contender, entry in best.items() if entry.setting},
        "tokens_per_second": {contender: round(rate, 2) for contender, rate in rates.items()},
        "speedup": {peer: round(rates["ours"] / rates[peer], 2) for peer in PEERS if {"ours", peer} <= rates.keys()},
    }


def tracing_costs(passes: dict[str, list[list[float]]]) -> dict[str, float]:
    """Whole runs vary by more than these costs. All make the same passes, so each pass's fastest time is summed."""
    steady = {name: sum(map(min, zip(*runs, strict=True))) for name, runs in passes.items()}
    pairs = {"tracing_cost": ("ours", "ours_untraced"), "ten_probes_cost": ("ours_ten_probes", "ours")}
    return {cost: round(steady[a] / steady[b] - 1, 4) for cost, (a, b) in pairs.items() if {a, b} <= steady.keys()}


def cpu_shares(contenders: Contenders, seconds: float) -> dict[str, float]:
    model, rate = contenders.model, ceiling.matrix_rate()
    response_tokens = sum(request.max_tokens for request in contenders.requests)
    operations = ceiling.matrix_operations(model, contenders.about_ours["tokens_read"], response_tokens)
    return {
        "weights_gb": round(sum(file.stat().st_size for file in model.folder.glob("*.safetensors")) / 1e9, 2),
        "machine_gflops": round(rate / 1e9, 1),
        "our_gflops": round(operations / seconds / 1e9, 1),
        "share_of_matrix_rate": round(operations / seconds / rate, 3),
    }


def main() -> None:
    args = parse_arguments()
    transformers.utils.logging.set_verbosity_error()
    torch.backends.cuda.enable_cudnn_sdp(False)  # It plans anew for each length, which would slow the peers greatly.
    with tempfile.TemporaryDirectory() as scratch:
        contenders = Contenders(args, Path(scratch))
        results = race(contenders, args.repeats)
    model, requests = contenders.model, contenders.requests
    cuda = model.device.type == "cuda"
    if not cuda and "ours" in args.ours:
        results |= cpu_shares(contenders, statistics.median(results["seconds"]["ours"]))
    report = {
        "model": args.model,
        "device": torch.cuda.get_device_name() if cuda else f"{platform.machine()}, {torch.get_num_threads()} threads",
        "dtype": str(model.dtype).removeprefix("torch."),
        "versions": {"torch": torch.__version__, "transformers": transformers.__version__},
        "seed": args.seed,
        "requests": len(requests),
        "prompt_tokens": sum(len(request.prompt) for request in requests),
        "response_tokens": sum(request.max_tokens for request in requests),
        "longest_response": max(request.max_tokens for request in requests),
        "dictionary_width": args.dictionary,
        **contenders.about_ours,
        **results,
        **tracing_costs(contenders.passes),
    }
    print(json.dumps(report, indent=2) if args.json else "\n".join(f"{key}: {value}" for key, value in report.items()))


if __name__ == "__main__":
    main()
