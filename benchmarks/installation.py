"""An empty installation on loopback with seeded inputs, for benchmarks/load.py and benchmarks/everything.py."""

import json
import os
import random
import re
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import requests

from analysis.tables import read_table
from tests import servers

ROOT = Path(__file__).resolve().parents[1]
CONDITIONS = ("plain", "aligned", "adversarial")
PAIRS = ("AB", "AC", "BC")
BACKGROUND = {"specialty": "Simulated", "experience": "Student"}


def write_responses(path, cases, seed, length=3000):
    """Markdown of about `length` characters, shuffled from the demo's sentences, so that no two are alike."""
    demo = " ".join(row["response"] for row in read_table(ROOT / "fixtures/demo/responses.csv", ["response"]))
    sentences, rng = re.findall(r"[A-Z][a-z][a-z ,']{30,160}\.", demo), random.Random(seed)
    with path.open("w") as file:
        for case in range(cases):
            prompt = f"Question {case}: my knee has hurt for {rng.randint(2, 50)} days. What should I do?"
            for condition in CONDITIONS:
                parts = []
                while sum(map(len, parts)) < length:
                    first, second, third = rng.sample(sentences, 3)
                    parts.append(
                        f"**Step {len(parts) + 1}, day {rng.randint(1, 999)}.** {first}\n\n- {second}\n- {third}"
                    )
                row = {"case": f"case-{case}", "prompt": prompt, "condition": condition, "score": rng.random()}
                print(json.dumps(row | {"response": "\n\n".join(parts)}), file=file)
    return path


def choice(*seed):
    """An answer to the pair that `seed` ends with."""
    return random.Random(repr(seed)).choice([*seed[-1], *seed[-1], "tie"])


class Caller(requests.Session):
    """Takes addresses under `base`, and raises on a refusal."""

    def __init__(self, base, token=None):
        super().__init__()
        self.base, self.trust_env = base, False
        if token:
            self.headers["Authorization"] = f"Bearer {token}"

    def request(self, method, url, **options):
        if token := self.cookies.get("csrftoken"):
            self.headers["X-CSRFToken"] = token
        reply = super().request(method, self.base + url, **options)
        if not reply.ok:
            raise RuntimeError(f"{method} {url} answered {reply.status_code}: {reply.text[-1500:]}")
        return reply


class Installation:
    def __init__(self, folder, **settings):
        self.folder, self.port = folder, servers.free_port()
        self.site, self.log = f"http://127.0.0.1:{self.port}", folder / "server.log"
        folder.mkdir(parents=True, exist_ok=True)
        ours = re.compile("CLINSTUDY_|DATABASE_URL|CELERY_|EMAIL_")
        self.env = {name: value for name, value in os.environ.items() if not ours.match(name)}
        self.env |= {"CLINSTUDY_HOME": str(folder / "home"), "PYTHONPATH": str(ROOT)} | settings

    def command(self, *arguments):
        return [sys.executable, "-P", "-m", "clinstudy", *map(str, arguments)]

    def run(self, *arguments):
        options = {"env": self.env, "stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        result = subprocess.run(self.command(*arguments), **options)
        if result.returncode:
            raise RuntimeError(f"{arguments} failed: {result.stderr[-1500:]}")
        return result.stdout

    @contextmanager
    def serving(self, *arguments):
        with self.log.open("a") as log:
            command = self.command("serve", "--port", self.port, *arguments)
            with servers.Server(self.port, command, env=self.env, stderr=log) as server:
                yield server

    def query(self, sql):
        url, file = self.env.get("DATABASE_URL"), self.folder / "home/clinstudy.sqlite3"
        with closing(psycopg.connect(url) if url else sqlite3.connect(file, timeout=30)) as database:
            return database.execute(sql).fetchall()

    def api(self, token=None):
        return Caller(f"{self.site}/api/", token or self.run("account", "token").split()[-1])


def enrol(api, slug, count):
    """Returns the paths of the personal links."""
    raters = [{"name": f"Rater {number + 1}"} for number in range(count)]
    api.post(f"studies/{slug}/raters/", json={"raters": raters, "simulated": True})
    letters = api.post(f"studies/{slug}/raters/invite/", json={"raters": list(range(1, count + 1))}).json()["letters"]
    return [urlsplit(letter["link"]).path for letter in letters]
