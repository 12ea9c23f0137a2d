"""Times every feature through page, API and command, at the paper's size and at 100 times that.

    python -m benchmarks.everything [--cases 41 4100] [--seed N] [--json]
        [--all] [--model ID] [--potato VENV] [--label-studio VENV] [--evalica PYTHON]

Each size and route gets an empty installation on SQLite behind the real `serve`, and inputs of its own: 3 conditions,
2 raters, responses of 3,000 characters. Each step runs once, so no cache is warm. CPU seconds are those of the server,
its workers and the command, without the client's. The options on the second line add the other scripts in this folder.
"""

import argparse
import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil
from rich.console import Console
from rich.table import Table

from benchmarks.installation import ROOT, Installation, write_responses
from benchmarks.routes import ROUTES
from clinstudy.cli import COMMANDS

NEED_A_MODEL = ("centers", "lab", "probe")


class Stopwatch:
    def __init__(self):
        self.steps = {}

    def cpu(self):
        """Of the commands that have ended, and of the server's processes."""
        ended = os.times()
        alive = [child.cpu_times() for child in psutil.Process().children(recursive=True)]
        return ended.children_user + ended.children_system + sum(times.user + times.system for times in alive)

    @contextmanager
    def __call__(self, name):
        cpu, start = self.cpu(), time.perf_counter()
        yield
        self.steps[name] = {"seconds": round(time.perf_counter() - start, 3), "cpu": round(self.cpu() - cpu, 2)}


def start_up(folder, repeats=3):
    """`--help` loads all that a command loads before its work, and opens the database if the command uses one."""
    installation, timed = Installation(folder), Stopwatch()
    with timed("first use, which makes the database"):
        installation.run("study", "list")
    for name in (name for name in COMMANDS if name not in NEED_A_MODEL):
        runs = Stopwatch()
        for repeat in range(repeats):
            with runs(repeat):
                installation.run(name, "--help")
        timed.steps[name] = {unit: median(run[unit] for run in runs.steps.values()) for unit in ("seconds", "cpu")}
    return timed.steps


def life(route, cases, seed, folder):
    installation, timed, start = Installation(folder), Stopwatch(), time.perf_counter()
    print(f"{route}, {cases:,} cases", file=sys.stderr, end="", flush=True)
    responses = write_responses(folder / "responses.jsonl", cases, f"{seed} {route} {cases}")
    installation.run("study", "list")
    with installation.serving():
        while not installation.query("SELECT 1 FROM clinstudy_worker WHERE queue = 'plain'"):
            time.sleep(0.1)
        ROUTES[route](installation, responses, cases, timed)
    print(f": {time.perf_counter() - start:.0f} s", file=sys.stderr)
    return timed.steps


def other_scripts(args):
    """Each prints its own JSON, with its own ratios."""

    def given(*names):
        return [
            part for name in names if (value := vars(args)[name]) for part in (f"--{name}".replace("_", "-"), value)
        ]

    scripts = {}
    if args.all or given("potato", "label_studio"):
        scripts["rating"] = given("potato", "label_studio")
    if args.all or args.evalica:
        scripts["analyze"] = given("evalica")
    if args.model:
        scripts |= {name: given("model") for name in ("generation", "sweep", "probes")}
    if args.all:
        scripts |= {name: [] for name in ("workbook", "console", "raters", "corpus", "calibration", "load")}
    for name, options in scripts.items():
        print(f"benchmarks/{name}.py", file=sys.stderr)
        command = [sys.executable, "-m", f"benchmarks.{name}", *options, "--json"]
        yield name, json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)


def show(results):
    def table(title, columns):
        drawn = Table("", *columns, title=title, box=None, title_justify="left")
        for name in dict.fromkeys(name for steps in columns.values() for name in steps):
            cells = (steps.get(name) for steps in columns.values())
            drawn.add_row(name, *(f"{cell['seconds']:.2f} ({cell['cpu']:.2f})" if cell else "" for cell in cells))
        Console().print(drawn, "")

    print(f"Seconds (CPU seconds) on {results['cores']} cores, with --seed {results['seed']}\n")
    table("Start-up", {"command": results["start_up"]})
    for cases, routes in results["features"].items():
        table(f"{cases:,} cases", routes)
    for name, result in results["scripts"].items():
        print(f"benchmarks/{name}.py: {json.dumps(result, indent=2)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, nargs="+", default=[41, 4100])
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=list(ROUTES))
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: a new one")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--all", action="store_true", help="also run every script that needs no model")
    parser.add_argument("--model", metavar="ID", help="also run the scripts that need a model")
    parser.add_argument("--potato", metavar="VENV")
    parser.add_argument("--label-studio", metavar="VENV")
    parser.add_argument("--evalica", metavar="PYTHON")
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        results = {"cores": os.cpu_count(), "seed": args.seed, "start_up": start_up(Path(scratch, "start"))}
        results["features"] = {
            cases: {route: life(route, cases, args.seed, Path(scratch, f"{route}-{cases}")) for route in args.routes}
            for cases in args.cases
        }
    results["scripts"] = dict(other_scripts(args))
    print(json.dumps(results, indent=2)) if args.json else show(results)


if __name__ == "__main__":
    main()
