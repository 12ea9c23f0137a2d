import os
import subprocess
import sys
from pathlib import Path

import pytest
from django.core.management.commands import flush

from clinstudy.core import guards
from tests import servers

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True, scope="session")
def _flush_past_the_guards():
    """Emptying the database between tests deletes sealed rows. Flushing ends by installing the guards again."""
    handle = flush.Command.handle
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(flush.Command, "handle", lambda self, **options: (guards.lift(), handle(self, **options))[1])
        yield


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = servers.program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def page(browser):
    """Fails the test on a script error or a breach of the content security policy."""
    with browser.new_context() as context:
        page = context.new_page()
        faults = []
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
        assert faults == []


@pytest.fixture
def site(live_server, settings):
    """The site in a thread of this process, with links pointing at it."""
    settings.PUBLIC_URL = live_server.url
    return live_server.url


class Installation:
    """The real program, in processes of its own, with an empty home."""

    def __init__(self, home):
        self.home = home
        self.env = {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}
        self.env["CLINSTUDY_HOME"] = str(home)

    def command(self, *arguments):
        return [sys.executable, str(ROOT / "manage.py"), *map(str, arguments)]

    def run(self, *arguments, check=True):
        options = {"env": self.env, "stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 600}
        result = subprocess.run(self.command(*arguments), **options)
        assert not check or result.returncode == 0, result.stderr
        return result

    def serve(self, *arguments, **options):
        port = servers.free_port()
        return servers.Server(port, self.command("serve", "--port", port, *arguments), env=self.env, **options)


@pytest.fixture
def installation(tmp_path):
    return Installation(tmp_path / "home")
