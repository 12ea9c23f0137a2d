"""Times adding, replacing and erasing one rater in a sealed study that has many.

python -m benchmarks.raters [--cases 500] [--raters 2000] [--per-case 2] [--json]

The last rater added is the one that brings the study to `--raters`. `--per-case 0` has everyone rate everything.
"""

import argparse
import io
import json
import os
import re
import tempfile
import time

ACTOR = "command line"


def seconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return round(time.perf_counter() - start, 2)


def measure(cases, raters, per_case):
    from clinstudy.lifecycle import departures
    from clinstudy.lifecycle.seal import seal
    from clinstudy.lifecycle.unseal import outstanding
    from clinstudy.raters.roster import add_raters
    from clinstudy.responses.importer import import_new
    from clinstudy.studies.drafts import update_spec

    rows = (f"{case},Question {case},{name},Answer {case}\n" for case in range(cases) for name in ("one", "two"))
    file = io.BytesIO("".join(["case,prompt,condition,response\n", *rows]).encode())
    file.name = "responses.csv"
    study, _ = import_new("large", file)
    update_spec(study, study.spec.with_changes(rating={"raters_per_case": per_case or None, "repeats": 2}), ACTOR)
    seal(study, ACTOR)
    people = [(f"Rater {number + 1}", "") for number in range(raters - 2)]
    return {
        "add_the_others_seconds": seconds(add_raters, study, people, ACTOR),
        "replace_seconds": seconds(departures.replace, study.raters.get(number=1), "Heir", "", ACTOR),
        "add_one_seconds": seconds(add_raters, study, [("Newcomer", "")], ACTOR),
        "erase_seconds": seconds(departures.erase, study.raters.get(number=2), ACTOR),
        "outstanding_seconds": seconds(outstanding, study),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=500)
    parser.add_argument("--raters", type=int, default=2000)
    parser.add_argument("--per-case", type=int, default=2)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in [name for name in os.environ if re.match("CLINSTUDY_|DATABASE_URL|CELERY_", name)]:
            del os.environ[name]
        os.environ["CLINSTUDY_HOME"] = f"{scratch}/home"
        from clinstudy.core.startup import start

        start()
        result = measure(args.cases, args.raters, args.per_case)
    print(json.dumps(result, indent=1) if args.json else "\n".join(f"{name}: {took}" for name, took in result.items()))


if __name__ == "__main__":
    main()
