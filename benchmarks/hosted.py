"""Times the requests of a study, beside Inspect's, against a stand-in that takes a second a reply.

    python -m benchmarks.hosted [--responses 2000] [--at-once 64] [--inspect VENV] [--json]

The stand-in answers 429 beyond its limit. Each time is a whole command's, with its start-up. For the peer, make a
virtual environment with `pip install inspect-ai openai`.
"""

import argparse
import json
import math
import os
import subprocess
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.installation import Installation
from tests.stand_in import KEY, refusal, stand_in

REPLY_SECONDS = 1
SPEC = """
[cohort]
sources = ["cases.jsonl"]

[[conditions]]
name = "first"
hosted = { endpoint = "lab", model = "first" }

[[conditions]]
name = "second"
hosted = { endpoint = "lab", model = "second" }
"""
TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset

@task
def answer():
    return Task(dataset=json_dataset("cases.jsonl", FieldSpec(input="prompt", id="case")), epochs=2)
"""


def slow_reply(at_once):
    places = threading.Semaphore(at_once)

    def reply(body):
        if not places.acquire(blocking=False):
            return refusal(429, headers={"Retry-After": "1"})
        time.sleep(REPLY_SECONDS)
        places.release()
        return None

    return reply


def timed(server, responses, run):
    server.asked.clear()
    start = time.perf_counter()
    run()
    assert len(server.asked) >= responses
    return {"seconds": round(time.perf_counter() - start, 1), "requests": len(server.asked)}


def measure(args, folder, server):
    server.reply = slow_reply(args.at_once)
    prompts = (
        f"My knee has hurt for {n} days, and it is worse on the stairs. What should I do?"
        for n in range(args.responses // 2)
    )
    (folder / "cases.jsonl").write_text(
        "\n".join(json.dumps({"case": n, "prompt": text}) for n, text in enumerate(prompts))
    )
    (folder / "spec.toml").write_text(SPEC)
    installation = Installation(folder, **server.environment(AT_ONCE=args.at_once))
    installation.run("study", "create", "knee", "--spec", folder / "spec.toml")
    figures = {"ideal_seconds": math.ceil(args.responses / args.at_once) * REPLY_SECONDS}
    figures["clinstudy"] = timed(
        server, args.responses, lambda: installation.run("study", "generate", "knee", "--send-to", "lab")
    )
    assert installation.query("SELECT COUNT(*) FROM clinstudy_response WHERE state = 'done'")[0][0] == args.responses
    if args.inspect:
        (folder / "task.py").write_text(TASK)
        command = [Path(args.inspect, "bin/inspect"), "eval", "task.py", "--model", "openai-api/lab/first"]
        command += ["--max-connections", str(args.at_once), "--display", "none", "--no-score"]
        environment = os.environ | {"LAB_BASE_URL": server.url, "LAB_API_KEY": KEY}
        figures["inspect"] = timed(
            server, args.responses, lambda: subprocess.run(command, cwd=folder, env=environment, check=True)
        )
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--responses", type=int, default=2000)
    parser.add_argument("--at-once", type=int, default=64)
    parser.add_argument("--inspect", metavar="VENV")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    with TemporaryDirectory() as scratch, stand_in() as server:
        print(json.dumps(measure(args, Path(scratch), server), indent=1 if args.json else None))


if __name__ == "__main__":
    main()
