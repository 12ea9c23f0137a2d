"""How fast the analysis is: the paper's table, a million judgments or ratings, and the ranking beside evalica's.

python benchmarks/analyze.py [--evalica PYTHON] [--json]

PYTHON is the interpreter of a separate environment with evalica in it:
python -m venv ../evalica && ../evalica/bin/pip install evalica
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np

from analysis.judgments import read_judgments, write_judgments
from analysis.judgments.table import Coded
from analysis.judgments.write import columns_csv
from analysis.plan import DEFAULT_QUESTION
from analysis.stats import resampling
from analysis.stats.ranking import ranking
from analysis.stats.simulation import Design, simulate
from analysis.stats.votes import Votes

PAPER = Path(__file__).resolve().parents[1] / "fixtures/paper/judgments.csv"
DRAWS = 1000
RANKED = {"paper-sized": Design(38, 2, 3), "6 conditions": Design(500, 3, 6), "60 conditions": Design(6, 1, 60)}
EVALICA = """
import csv, json, sys, time, evalica
rows = list(csv.DictReader(open(sys.argv[1], encoding="utf-8-sig")))
outcome = {"left": evalica.Winner.X, "right": evalica.Winner.Y, "tie": evalica.Winner.Draw}
columns = [[row[name] for row in rows] for name in ("left_condition", "right_condition")]
columns.append([outcome[row["choice"]] for row in rows])
times = []
for draws in [10] + [int(sys.argv[2])] * int(sys.argv[3]):
    start = time.perf_counter()
    evalica.bootstrap(evalica.bradley_terry, *columns, n_resamples=draws, bootstrap_method="percentile", random_state=0)
    times.append(time.perf_counter() - start)
print(json.dumps({"version": evalica.__version__, "seconds": times[1:]}))
"""


def command(path: Path) -> dict[str, float]:
    """One `analyze --json`, with start-up."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "clinstudy", "analyze", path, "--json"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"analyze failed on {path}")
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "cpu_seconds": usage.ru_utime + usage.ru_stime, "peak_mb": usage.ru_maxrss / 1024}


def write(design: Design, path: Path) -> Path:
    path.write_bytes(write_judgments(simulate(design, np.random.default_rng(0))))
    return path


def write_ratings(rubric: bool, path: Path) -> None:
    """A million rows: two raters of 40 on each case's five responses, with ten scales or ten criteria."""
    random = np.random.default_rng(0)
    case, seat, condition, line = np.indices((10_000, 2, 5, 10)).reshape(4, -1)
    rater = (case + 7 * seat) % 40
    impression = random.normal(size=(10_000, 5))[case, condition] + 0.1 * condition + random.normal(size=len(case))

    def named(noun: str, codes: np.ndarray) -> Coded:
        return Coded(codes, [f"{noun}{number}" for number in range(codes.max() + 1)])

    columns = {"case": named("case ", case), "rater": named("Rater ", rater), "condition": named("model ", condition)}
    if rubric:
        columns |= {"question": named("rubric", 0 * line), "criterion": named("", line), "points": line - 2.0}
        columns |= {"case.theme": named("theme ", case % 7), "criterion.axis": named("axis ", line % 5)}
        columns["value"] = Coded((impression > 0).astype(int), ["not met", "met"])
    else:
        columns |= {"question": named("scale ", line), "value": np.clip(np.round(impression + 3.5), 1, 5)}
    with path.open("wb") as file:
        file.writelines(columns_csv(columns, len(case)))


def ranked(path: Path, evalica: str | None, repeats: int) -> dict[str, object]:
    """Both start from parsed columns, and fit the same number of resamples. Ours also models the ties."""
    table, times = read_judgments(path), []
    for _ in range(repeats):
        resampling.resampling_weights.cache_clear()
        start = time.perf_counter()
        ranking(Votes.of(table, DEFAULT_QUESTION, np.ones(len(table), dtype=bool)), DRAWS)
        times.append(time.perf_counter() - start)
    figures: dict[str, object] = {"judgments": len(table), "draws": DRAWS, "seconds": median(times)}
    if evalica:
        theirs = json.loads(subprocess.check_output([evalica, "-I", "-c", EVALICA, path, str(DRAWS), str(repeats)]))
        seconds = median(theirs["seconds"])
        figures |= {"evalica": theirs["version"], "evalica_seconds": seconds, "times_faster": seconds / median(times)}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--evalica", metavar="PYTHON")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    figures: dict[str, dict] = {"paper": sorted((command(PAPER) for _ in range(5)), key=lambda run: run["seconds"])[2]}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "judgments.csv")
        for name, cases in (("100,000 judgments", 16_667), ("1,000,000 judgments", 166_667)):
            # Written in another process, because a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as writer:
                writer.submit(write, Design(cases, 2, 3, correlation=0.3), path).result()
            figures[name] = command(path)
        for name, rubric in (("1,000,000 ratings on scales", False), ("1,000,000 ratings on a rubric", True)):
            with ProcessPoolExecutor(1) as writer:
                writer.submit(write_ratings, rubric, path).result()
            figures[name] = command(path)
        for name, design in RANKED.items():
            figures[f"ranking, {name}"] = ranked(write(design, path), args.evalica, args.repeats)
    if args.json:
        print(json.dumps(figures, indent=1))
        return
    for name, row in figures.items():
        print(f"{name}:", ", ".join(f"{key} {round(v, 3) if isinstance(v, float) else v}" for key, v in row.items()))


if __name__ == "__main__":
    main()
