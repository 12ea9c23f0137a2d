"""The package installed outside the checkout. Its libraries come from the environment that runs the tests."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import takewhile
from urllib.request import HTTPCookieProcessor, build_opener

import pytest

from tests import servers
from tests.clinstudy.conftest import ROOT
from tests.tiny_models import tiny_folder


def pip(*arguments):
    offline = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "pip", arguments[0], *offline, *map(str, arguments[1:])], check=True)


@pytest.fixture
def demo(installation, tmp_path):
    """Installs the source, and returns a function that starts its demo in an empty folder."""

    def install(source):
        site = tmp_path / "site"
        pip("install", "--target", site, source)
        options = {"env": installation.env | {"PYTHONPATH": str(site)}, "cwd": tmp_path, "text": True}
        where = [sys.executable, "-c", "from clinstudy.core import paths; print(paths.TEMPLATES, paths.FIXTURES)"]
        assert subprocess.check_output(where, **options) == f"{site}/clinstudy/templates {site}/clinstudy/fixtures\n"

        def start(*arguments):
            command = [site / "bin" / "clinstudy", "demo", "--model", tiny_folder(), "--limit", 2, *arguments]
            started.append(
                subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, start_new_session=True, **options)
            )
            return started[-1]

        return start

    started = []
    yield install
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def test_a_wheel_serves_the_demo(demo, tmp_path):
    pip("wheel", "--wheel-dir", tmp_path, ROOT)
    process = demo(*tmp_path.glob("*.whl"))("--port", port := servers.free_port())
    printed = "".join(takewhile(lambda line: not line.startswith("Rate as a rater"), process.stdout))
    assert "Two simulated raters" in printed
    browser = build_opener(HTTPCookieProcessor())
    page = browser.open(re.search(rf"http://127.0.0.1:{port}/join/\S+", printed)[0]).read().decode()
    stylesheet = re.search(r'href="(/static/[^"]+)"', page)[1]
    assert browser.open(f"http://127.0.0.1:{port}{stylesheet}").status == 200

    process.kill()  # The web server must not outlive it, and hold on to the port.
    servers.wait_until(lambda: not servers.listening(port))


def test_a_git_url_runs_the_demo_and_it_resumes_after_a_kill(demo, installation, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    start = demo(f"git+{ROOT.as_uri()}")
    first = start("--finish", "out")

    def jobs():
        with closing(sqlite3.connect(installation.home / "clinstudy.sqlite3", timeout=30)) as database:
            return database.execute("SELECT kind FROM clinstudy_job ORDER BY id").fetchall()

    servers.wait_until(lambda: any((installation.home / "files" / "centers").glob("*")) and len(jobs()) == 2, 180)
    os.killpg(first.pid, signal.SIGKILL)
    second = start("--finish", "out")
    printed, _ = second.communicate(timeout=180)
    assert (second.returncode, jobs().count(("centers",))) == (0, 1)
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert {row["rater"] for row in results["agreement_by_rater"]} == {"Rater 1 (simulated)", "Rater 2 (simulated)"}
    installation.run("verify", tmp_path / "out" / "bundle.zip", "--fingerprint", re.search(r"[0-9a-f]{64}", printed)[0])
