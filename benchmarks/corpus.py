"""Time and peak memory of choosing a corpus from files shaped like MIMIC-IV's two.

    python benchmarks/corpus.py [--gigabytes 1] [--json]

The files are synthetic. They are written first, and then read in a fresh process that has imported all that a fit does.
"""

import argparse
import csv
import json
import random
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # Or generation.py here would hide the package.

from analysis.chapters import CHAPTERS

NOTE_BYTES = 10_500  # MIMIC-IV's discharge summaries are about this long
DIAGNOSES_PER_ADMISSION = 15
CODES = [(f"{chapter.first + 1:03}0", 9) for chapter in CHAPTERS] + [("I509", 10), ("M109", 10), ("E119", 10)]


def write_files(folder: Path, gigabytes: float) -> int:
    generator, count = random.Random(0), int(gigabytes * 1e9 / NOTE_BYTES)
    line = 'Patient was seen, treated and "discharged" home in a stable state.\n'
    body = line * (NOTE_BYTES // len(line))
    with open(folder / "discharge.csv", "w", newline="") as first, open(folder / "dx.csv", "w", newline="") as second:
        notes, diagnoses = csv.writer(first), csv.writer(second)
        notes.writerow(["note_id", "subject_id", "hadm_id", "note_type", "note_seq", "charttime", "storetime", "text"])
        diagnoses.writerow(["subject_id", "hadm_id", "seq_num", "icd_code", "icd_version"])
        for admission in range(20_000_000, 20_000_000 + count):
            patient = 10_000_000 + generator.randrange(count // 2)
            notes.writerow([f"{patient}-DS", patient, admission, "DS", 1, "", "", f"{admission}\n{body}"])
            codes = generator.choices(CODES, k=DIAGNOSES_PER_ADMISSION)
            diagnoses.writerows([patient, admission, place, *code] for place, code in enumerate(codes, 1))
    return count


def choose(folder: Path) -> dict:
    from generation.centers.build import read_corpus

    start = time.perf_counter()
    corpus = read_corpus(folder / "discharge.csv", folder / "dx.csv")
    return {
        "chosen_notes": len(corpus.selection) + len(corpus.evaluation),
        "seconds": time.perf_counter() - start,
        "peak_megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gigabytes", type=float, default=1.0)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        result: dict = {"notes": write_files(Path(name), args.gigabytes)}
        result["file_gigabytes"] = sum(file.stat().st_size for file in Path(name).iterdir()) / 1e9
        result |= pool.submit(choose, Path(name)).result()
    print(json.dumps(result, indent=2) if args.json else "\n".join(f"{key}: {value}" for key, value in result.items()))


if __name__ == "__main__":
    main()
