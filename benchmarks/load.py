"""Many raters at once through `clinstudy serve`, while it is killed, the database crashes and a backup is taken.

    python -m benchmarks.load [--database sqlite postgresql] [--raters 200] [--judgments 20000] [--json]

Each rater does what the rating page does: fetch the case, send each judgment, and send it again until it is
acknowledged. They never pause, so the waits are those of a saturated server. SQLite has no process to crash: killing
every process that has it open makes it recover from its log. It exits non-zero if anything in `faults` is not zero.
"""

import argparse
import json
import math
import re
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPException
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory

from benchmarks.installation import BACKGROUND, PAIRS, Installation, choice, enrol, write_responses
from benchmarks.rating_tools import Client
from tests import servers

STORED = """
    SELECT r.number, a.position, j.item, j.value FROM clinstudy_judgment j
    JOIN clinstudy_assignment a ON a.id = j.assignment_id JOIN clinstudy_rater r ON r.id = a.rater_id"""
MISCOUNTED = """
    SELECT count(*) FROM clinstudy_assignment a
    WHERE answered <> (SELECT count(*) FROM clinstudy_judgment j WHERE j.assignment_id = a.id)"""


class Crowd:
    def __init__(self, port, raters, seconds):
        self.port, self.deadline = port, time.monotonic() + seconds
        self.ready = threading.Barrier(raters)
        self.acknowledged, self.waits, self.resent = [], [], []

    def ask(self, client, path, **body):
        while time.monotonic() < self.deadline:
            try:
                return client.ask(path, **body)
            except (OSError, HTTPException):
                self.resent.append("no reply")
            except RuntimeError as refusal:
                status = re.search(r"answered (\d+)", str(refusal))[1]
                if status not in ("500", "503"):
                    raise
                self.resent.append(status)
            client.connection.close()
            time.sleep(0.5)
        raise TimeoutError("The run was stopped, or went past its time limit.")

    def rate(self, number, link, judgments):
        client = Client(self.port)
        client.headers["Accept"] = "application/json"
        signature = re.search('data-rater="(.+?)"', self.ask(client, link))[1]
        client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
        self.ask(client, "/rate/load/", form=BACKGROUND | {"agree": "on"})
        self.ready.wait(self.deadline - time.monotonic())
        for count in range(judgments):
            position, pair = count // len(PAIRS) + 1, PAIRS[count % len(PAIRS)]
            if pair == PAIRS[0]:
                self.ask(client, f"/rate/load/case/{position}/")
            change = {"position": position, "item": f"overall:{pair}", "value": choice(number, position, pair)}
            start = time.perf_counter()
            reply = self.ask(
                client, "/rate/load/save/", form=change | {"kind": "choice", "base": 0, "rater": signature}
            )
            self.waits.append(time.perf_counter() - start)
            assert json.loads(reply)["answer"] == {"value": change["value"], "revision": 1}
            self.acknowledged.append((number, *change.values()))
        client.connection.close()


def disturb(crowd, work, total, installation, server, postgres):
    """Returns what had been acknowledged when the backup began."""

    def once_past(share):
        while len(crowd.acknowledged) < share * total:
            for rater in work:
                if rater.done():
                    rater.result()  # raises what stopped the rater
            time.sleep(0.02)

    def kill_server():
        server.kill()
        servers.wait_until(lambda: not servers.listening(server.port))
        server.start()

    once_past(0.2)
    kill_server()
    once_past(0.4)
    if postgres:
        postgres.stop()  # at once, with no checkpoint
        postgres.start()
    else:
        kill_server()
    once_past(0.6)
    kill_server()
    once_past(0.7)
    before = set(crowd.acknowledged)
    installation.run("backup", installation.folder / "backup.zip")
    return before


def prove(database, raters, judgments, folder, seconds=1800, serve=()):
    each = math.ceil(judgments / raters)
    with ExitStack() as stack:
        postgres = stack.enter_context(servers.postgres()) if database == "postgresql" else None
        installation = Installation(folder / "live", **({"DATABASE_URL": postgres.url()} if postgres else {}))
        installation.run("study", "import", "load", write_responses(folder / "r.jsonl", math.ceil(each / 3), seed=0))
        installation.run("study", "seal", "load", "--yes")
        server = stack.enter_context(installation.serving(*serve))
        links, crowd = enrol(installation.api(), "load", raters), Crowd(installation.port, raters, seconds)
        start = time.perf_counter()
        with ThreadPoolExecutor(raters) as pool:
            work = [pool.submit(crowd.rate, number, link, each) for number, link in enumerate(links, 1)]
            try:
                before_backup = disturb(crowd, work, each * raters, installation, server, postgres)
                for rater in work:
                    rater.result()
            finally:
                crowd.deadline = 0
                crowd.ready.abort()
        took = time.perf_counter() - start
        server.kill()
        stored, ((miscounted,),) = Counter(installation.query(STORED)), installation.query(MISCOUNTED)
    copy = Installation(folder / "restored")
    copy.run("restore", installation.folder / "backup.zip")
    restored, acknowledged = set(copy.query(STORED)), set(crowd.acknowledged)
    cuts = quantiles(crowd.waits, n=100)
    return {
        "raters": raters,
        "acknowledged": len(acknowledged),
        "stored": stored.total(),
        "in_backup": len(restored),
        "requests_sent_again": dict(Counter(crowd.resent)),
        "seconds": round(took, 1),
        "wait_seconds": {"median": round(cuts[49], 2), "p99": round(cuts[98], 2), "most": round(max(crowd.waits), 2)},
        "faults": {
            "lost": len(acknowledged - set(stored)),
            "stored_twice": stored.total() - len(stored),
            "never_sent": len(set(stored) - acknowledged),
            "progress_miscounted": miscounted,
            "database_is_locked": installation.log.read_text().count("database is locked"),
            "missing_from_backup": len(before_backup - restored),
            "backup_inconsistent": copy.query(MISCOUNTED)[0][0] + len(restored - acknowledged),
        },
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--database", nargs="+", choices=["sqlite", "postgresql"], default=["sqlite", "postgresql"])
    parser.add_argument("--raters", type=int, default=200)
    parser.add_argument("--judgments", type=int, default=20_000)
    parser.add_argument("--json", action="store_true", help="on one line")
    args, results = parser.parse_args(), {}
    for database in args.database:
        with TemporaryDirectory() as folder:
            results[database] = prove(database, args.raters, args.judgments, Path(folder))
    print(json.dumps(results, indent=None if args.json else 2))
    sys.exit(any(any(result["faults"].values()) for result in results.values()))


if __name__ == "__main__":
    main()
