"""Times unseal, export, verify and the results page on a very large study, beside an earlier checkout.

python benchmarks/results.py OLD_CHECKOUT [--cases 5000] [--raters 20] [--folder DIR] [--only old|new] [--json]

The earlier checkout imports and seals a study with six responses of about 2,000 characters to a case. Simulated raters
then judge every pair, each with its own time, and comment on one case in twenty. Each checkout works on a copy.
With --folder, the study is kept there and used again, as are the figures of a checkout that --only leaves out.
"""

import argparse
import csv
import hashlib
import json
import os
import random
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from datetime import datetime, timedelta
from functools import partial
from itertools import combinations
from pathlib import Path

SCRIPT = Path(__file__).resolve()
CONDITIONS = ("first", "second", "third", "fourth", "fifth", "sixth")
ADVICE = "as a rule my advice is that I would rest the knee from an early stage and see your doctor if pain lasts"
WORDS = ADVICE.split()


def write_responses(path, cases):
    rng = random.Random(0)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["case", "prompt", "condition", "response", "score"])
        for case in range(cases):
            prompt = " ".join(rng.choices(WORDS, k=100))
            for condition in CONDITIONS:
                text = "\n\n".join(" ".join(rng.choices(WORDS, k=rng.randint(90, 130))) + "." for _ in range(4))
                writer.writerow([case, prompt, condition, text, rng.random()])


def simulated_judgments(assignments):
    rng, clock = random.Random(0), datetime(2026, 1, 1)
    for assignment, shown in assignments:
        conditions = json.loads(shown)
        merit = {"ABCDEF"[place]: rng.gauss(CONDITIONS.index(name) / 4, 1) for place, name in enumerate(conditions)}
        for left, right in combinations("ABCDEF", 2):
            value = "tie" if rng.random() < 0.1 else max(left, right, key=merit.get)
            seconds = round(rng.uniform(2, 40), 1)
            clock += timedelta(seconds=seconds, microseconds=rng.randrange(1000))
            yield assignment, "choice", f"overall:{left}{right}", value, seconds, str(clock), "", ""
        if assignment % 20 == 0:
            salt, text = f"{assignment:032x}", f"Simulated comment {assignment}."
            salted = hashlib.sha256(f"{salt}{text}".encode()).hexdigest()
            yield assignment, "comment", "", salted, None, str(clock), salt, text


def build(checkout, home, cases, raters):
    """The judgments go in by SQL, since saving them one by one would take far longer than the benchmark."""
    study = partial(timed, checkout, home, "manage.py", "study")
    write_responses(responses := home.with_name("responses.csv"), cases)
    study("import", "large", responses)
    for number in range(raters):
        study("add-rater", "large", f"Simulated rater {number + 1}")
    study("seal", "large", *yes_flag(checkout, home))
    with closing(sqlite3.connect(home / "clinstudy.sqlite3")) as database, database:
        database.executemany(
            "INSERT INTO clinstudy_judgment (assignment_id, kind, item, value, seconds, created_at, salt, text,"
            " revision, source, submitted_by, upload) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 1, 'simulated',"
            " 'command line', '')",
            simulated_judgments(database.execute("SELECT id, conditions FROM clinstudy_assignment").fetchall()),
        )
        database.execute("UPDATE clinstudy_assignment SET done = TRUE, answered = 15")


def visit_results():
    """One request for the page, from the whole Django stack in this process. Prints its status and seconds."""
    from django.contrib.auth import get_user_model
    from django.test import Client

    from clinstudy.models import Member, Study

    user, _ = get_user_model().objects.get_or_create(username="benchmark")
    Member.objects.get_or_create(study=Study.objects.get(), user=user, defaults={"role": "admin", "number": 1})
    client = Client(HTTP_HOST="localhost")
    client.force_login(user)
    start = time.perf_counter()
    status = client.get("/studies/large/results/").status_code
    print(json.dumps({"status": status, "request_seconds": round(time.perf_counter() - start, 2)}))


def run_jobs():
    from clinstudy.queue.runner import drain

    drain("plain")


def environment(checkout, home):
    own = {name: value for name, value in os.environ.items() if not re.match("CLINSTUDY_|DATABASE_URL|CELERY_", name)}
    return own | {"CLINSTUDY_HOME": str(home), "PYTHONPATH": str(checkout)}


def timed(checkout, home, *arguments):
    """One process, with its start-up."""
    command = [sys.executable, "-P", *arguments]  # -P: this folder has modules named like the packages
    start = time.perf_counter()
    with subprocess.Popen(command, env=environment(checkout, home), cwd=checkout, stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{arguments} failed in {checkout}")
    figures = {
        "seconds": round(time.perf_counter() - start, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_mb": usage.ru_maxrss // 1024,
    }
    return figures | (json.loads(output) if "visit" in arguments else {})


def measure(checkout, sealed, folder):
    shutil.rmtree(folder, ignore_errors=True)
    home, results = shutil.copytree(sealed, folder / "home"), folder / "results"
    timed(checkout, home, "manage.py", "study", "list")  # an upgrade's migrations are no part of unsealing
    figures = {
        "unseal": timed(checkout, home, "manage.py", "study", "unseal", "large", *yes_flag(checkout, home)),
        "export": timed(checkout, home, "manage.py", "study", "export", "large", results),
        "verify": timed(checkout, home, "manage.py", "verify", results / "bundle.zip"),
        "first visit": timed(checkout, home, SCRIPT, checkout, "--step", "visit"),
    }
    if figures["first visit"]["status"] == 202:
        figures["worker"] = timed(checkout, home, SCRIPT, checkout, "--step", "jobs")
        figures["later visit"] = timed(checkout, home, SCRIPT, checkout, "--step", "visit")
    return figures


def yes_flag(checkout, home):
    """Release 0.1.0 asks no question, and does not know the flag."""
    command = [sys.executable, "manage.py", "study", "unseal", "--help"]
    usage = subprocess.check_output(command, cwd=checkout, env=environment(checkout, home))
    return ["--yes"] if b"--yes" in usage else []


def compare(args, folder):
    checkouts, sealed = {"old": args.old.resolve(), "new": SCRIPT.parents[1]}, folder / "sealed"
    if not sealed.exists():
        folder.mkdir(parents=True, exist_ok=True)
        build(checkouts["old"], sealed, args.cases, args.raters)
    figures = {}
    for name, checkout in checkouts.items():
        kept = folder / f"{name}.json"
        if args.only in (None, name):
            kept.write_text(json.dumps(measure(checkout, sealed, folder / name)))
        if kept.exists():
            figures[name] = json.loads(kept.read_text())
    if len(figures) == 2:
        for step in ("unseal", "export", "verify"):
            old, new = figures["old"][step], figures["new"][step]
            new["times_faster"] = round(old["seconds"] / new["seconds"], 1)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("old", type=Path, metavar="OLD_CHECKOUT")
    parser.add_argument("--cases", type=int, default=5000)
    parser.add_argument("--raters", type=int, default=20)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--only", choices=["old", "new"])
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--step", help=argparse.SUPPRESS)  # how this script runs itself inside a checkout
    args = parser.parse_args()
    if args.step:
        import django

        os.environ["DJANGO_SETTINGS_MODULE"] = "clinstudy.settings"
        django.setup()
        {"visit": visit_results, "jobs": run_jobs}[args.step]()
        return
    with tempfile.TemporaryDirectory() as scratch:
        figures = compare(args, (args.folder or Path(scratch)).resolve())
    if args.json:
        print(json.dumps(figures, indent=1))
        return
    for name, steps in figures.items():
        for step, row in steps.items():
            print(f"{name}, {step}:", ", ".join(f"{key} {value}" for key, value in row.items()))


if __name__ == "__main__":
    main()
