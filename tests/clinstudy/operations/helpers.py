"""Running commands as users do, and reading what they left."""

import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import requests

RELEASES = sorted(path.parent for path in Path(__file__).parents[2].glob("releases/*/facts.json"))
RELEASE = Path(__file__).parents[2] / "releases/0.1.0"  # a small installation with traces, for tests to start from


def refusal(result):
    """The one line of a command that failed. Progress bars may stand before it."""
    *bars, line = result.stderr.strip().splitlines()
    assert result.returncode == 1 and line.startswith("error: "), result.stderr
    assert all("━" in bar or not bar for bar in bars), result.stderr
    return line.removeprefix("error: ")


def capped(**limits):
    """For `preexec_fn`: FSIZE=n makes writing past n bytes of any file fail, as on a full disk."""

    def apply():
        for name, limit in limits.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (limit, limit))

    return apply


def run_capped(installation, *arguments, **limits):
    env = installation.env | {"PYTHONDONTWRITEBYTECODE": "1", "OPENBLAS_NUM_THREADS": "1"}
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 120}
    return subprocess.run(installation.command(*arguments), env=env, preexec_fn=capped(**limits), **options)


def sql(installation, statement):
    with closing(sqlite3.connect(installation.home / "clinstudy.sqlite3", timeout=30)) as database, database:
        return database.execute(statement).fetchall()


def stored_files(installation):
    return {path.name: path.read_bytes() for path in (installation.home / "files").rglob("*") if path.is_file()}


def state(installation):
    """Every row but the cache's, and every stored file."""
    with closing(sqlite3.connect(installation.home / "clinstudy.sqlite3", timeout=30)) as database:
        rows = [line for line in database.iterdump() if not line.startswith('INSERT INTO "clinstudy_cacheentry"')]
    return rows, stored_files(installation)


def unpack_home(release, installation):
    shutil.unpack_archive(release / "home.zip", installation.home)
    return installation


def members(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def signed_in(site, credentials, **options):
    """A browser's session, after the sign-in form."""
    session = requests.Session()
    page = session.get(f"{site}/accounts/login/", **options)
    form = credentials | {"csrfmiddlewaretoken": session.cookies["csrftoken"]}
    session.post(page.url, form, headers={"Origin": site}, **options).raise_for_status()
    return session
