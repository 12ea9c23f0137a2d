"""Save-and-next with one client, and judgments a second with eight, beside Potato and Label Studio.

python -m benchmarks.rating [--potato VENV] [--label-studio VENV] [--cases 41 5000] [--scales 12] [--json]

Each VENV is a throwaway environment:
python -m venv ../potato && ../potato/bin/pip install potato-annotation gunicorn
python -m venv ../label-studio && ../label-studio/bin/pip install label-studio gunicorn

A case is one pair of generated 3,000-character Markdown answers, so every judgment is followed by a new case. The
time runs from sending the judgment to holding the whole next case; that our page fetches it earlier is not counted.
With --scales, a case is one answer rated on so many scales, and the time runs from sending the last of them.
"""

import argparse
import json
import os
import random
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median, quantiles

from benchmarks import rating_tools
from tests import servers

CLIENTS = 8
WORDS = "knee pain swelling rest dose daily tendon review gentle exercise fever joint weeks morning stairs advice"


def answer(rng):
    def sentence():
        words = rng.choices(WORDS.split(), k=rng.randint(8, 16))
        return f"{' '.join(words[:-2]).capitalize()} **{words[-2]}** {words[-1]}."

    table = "| Medicine | Dose | Limit |\n|---|---|---|\n" + "| Paracetamol | 500 mg | 4 g |\n" * 4
    parts = [table]
    while sum(map(len, parts)) < 3000:
        parts += [f"### Step {len(parts)}", f"{sentence()} {sentence()}", f"- {sentence()}\n- {sentence()}"]
    return "\n\n".join(parts)[:3000]


def workload(cases):
    rng = random.Random(0)
    return [
        {"id": f"case-{n}", "prompt": f"Question {n}: my knee hurts.", "first": answer(rng), "second": answer(rng)}
        for n in range(cases)
    ]


def rate(save_and_next, judgments):
    """The milliseconds of each judgment. Each must have been followed by a case not seen before."""
    times, seen = [], set()
    for _ in range(judgments):
        getattr(save_and_next, "earlier_answers", list)()
        start = time.perf_counter()
        page = save_and_next()
        times.append(1000 * (time.perf_counter() - start))
        assert "Paracetamol" in page
        seen.add(re.search(r"Question (\d+):", page)[1])
    assert len(seen) == judgments
    return times


def measure(enter, judgments, rounds):
    """Every round has raters of its own. Rater 0 only warms the server up."""
    start = time.perf_counter()
    warming = enter(0)
    ready = time.perf_counter() - start
    rate(warming, judgments)
    times, speeds = [], []
    for first in range(1, 1 + rounds * (CLIENTS + 1), CLIENTS + 1):
        times += rate(enter(first), judgments)
        clients = [enter(first + 1 + n) for n in range(CLIENTS)]
        start = time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(partial(rate, judgments=judgments), clients))
        speeds.append(CLIENTS * judgments / (time.perf_counter() - start))
    return {
        "median_ms": round(median(times), 2),
        "p95_ms": round(quantiles(times, n=20)[-1], 2),
        "per_second": round(median(speeds), 1),
        "per_second_by_round": [round(speed, 1) for speed in speeds],
        "first_entry_and_preparation_s": round(ready, 1),
        "judgments_per_rater": judgments,
    }


def version(venv, package):
    return next(venv.glob(f"lib/python*/site-packages/{package}-[0-9]*.dist-info")).stem.split("-")[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--potato", type=Path, metavar="VENV")
    parser.add_argument("--label-studio", type=Path, metavar="VENV")
    parser.add_argument("--cases", type=int, nargs="+", default=[41, 5000])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scales", type=int, default=0)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    if args.scales and args.label_studio:
        parser.error("Label Studio is measured on pairs only.")
    clinstudy = partial(rating_tools.clinstudy, scales=args.scales)
    tools, versions = {"clinstudy": (clinstudy, 20 if args.scales else 40, args.rounds)}, {}
    if args.scales:
        tools["plain_form"] = partial(clinstudy, plain_form=True), 20, args.rounds
    if args.potato:
        tools["potato"] = partial(rating_tools.potato, args.potato.absolute(), scales=args.scales), 20, args.rounds
        versions["potato"] = version(args.potato, "potato_annotation")
    results = {}
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        if args.label_studio:
            postgres = stack.enter_context(servers.postgres())
            tools["label_studio"] = partial(rating_tools.label_studio, args.label_studio.absolute(), postgres), 10, 1
            versions["label_studio"] = version(args.label_studio, "label_studio")
        for cases in args.cases:
            pairs, row = workload(cases), results.setdefault(cases, {})
            for name, (tool, judgments, rounds) in tools.items():
                folder = Path(scratch, f"{name}-{cases}")
                folder.mkdir()
                with tool(folder, pairs, 1 + rounds * (CLIENTS + 1)) as enter:
                    row[name] = measure(enter, min(judgments, cases - 1), rounds)
                line = (
                    f"{cases:>6} cases  {name:<13}{row[name]['median_ms']:>8} ms{row[name]['per_second']:>8} a second"
                )
                print(line, file=sys.stderr if args.json else sys.stdout, flush=True)
            if args.potato:
                ours, theirs = row["clinstudy"], row["potato"]
                row["against_potato"] = {key: round(ours[key] / theirs[key], 2) for key in ("median_ms", "per_second")}
    if args.json:
        print(json.dumps({"cores": os.cpu_count(), "versions": versions, "cases": results}, indent=2))


if __name__ == "__main__":
    main()
