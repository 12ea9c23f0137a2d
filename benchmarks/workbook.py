"""Times a workbook's export and import through the commands, start-up included.

python -m benchmarks.workbook [--cases 500] [--scales 12] [--json]
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

import openpyxl

CONDITIONS = ("first", "second", "third")
SCALE = """
[[questions]]
key = "axis{0}"
type = "scale"
text = "How good is it on axis {0}?"
labels = ["Poor", "", "Fair", "", "Good"]
"""


def answers() -> list[str]:
    """Real model answers cut to 3,000 characters, or without the data folder the demo's, repeated to that length."""
    if data := os.environ.get("CLINSTUDY_TEST_DATA"):
        with gzip.open(Path(data, "healthbench", "markdown_answers.jsonl.gz")) as lines:
            return [json.loads(line)["answer"][:3000] for line in lines]
    from analysis.tables import read_table
    from clinstudy.core.paths import FIXTURES

    return [
        ((row["response"] + "\n\n") * 20)[:3000] for row in read_table(FIXTURES / "demo/responses.csv", ["response"])
    ]


def measure(cases: int, folder: Path, scales: int = 0) -> dict[str, float]:
    def run(*arguments: object) -> float:
        command, start = [sys.executable, "-m", "clinstudy", *map(str, arguments)], time.perf_counter()
        env = os.environ | {"CLINSTUDY_HOME": str(folder / "home")}
        subprocess.run(command, env=env, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        return round(time.perf_counter() - start, 2)

    texts = cycle(answers())
    with (folder / "responses.jsonl").open("w") as file:
        for case in range(cases):
            for condition in CONDITIONS:
                text = f"{next(texts)}\n\nReference {case} {condition}."  # no two alike, so that no cache helps
                print(
                    json.dumps({"case": case, "prompt": f"Question {case}", "condition": condition, "response": text}),
                    file=file,
                )
    if scales:
        conditions = "".join(f'[[conditions]]\nname = "{name}"\n' for name in CONDITIONS)
        (folder / "spec.toml").write_text(conditions + "".join(SCALE.format(number) for number in range(scales)))
        run("study", "create", "bench", "--spec", folder / "spec.toml")
    run("study", "import", "bench", folder / "responses.jsonl")
    run("study", "seal", "bench", "--yes")
    run("study", "add-rater", "bench", "Rater 1")
    run("study", "add-rater", "bench", "Rater 2")
    export = run("workbook", "export", "bench", "1", folder / "out.xlsx")
    book = openpyxl.load_workbook(folder / "out.xlsx")
    for row in book["Ratings"].iter_rows(min_row=2):
        if scales and not row[5].protection.locked:
            row[5].value = 4
        elif not scales and row[0].value:
            row[5].value, row[6].value, row[7].value, row[8].value = "A", "Tie", "C", "A comment."
    book.save(folder / "back.xlsx")
    return {
        "cases": cases,
        "export_seconds": export,
        "next_export_seconds": run("workbook", "export", "bench", "2", folder / "next.xlsx"),
        "import_seconds": run("workbook", "import", "bench", folder / "back.xlsx"),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=500)
    parser.add_argument("--scales", type=int, default=0, help="ask so many of each response, in place of a preference")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure(args.cases, Path(scratch), args.scales), indent=None if args.json else 2))
