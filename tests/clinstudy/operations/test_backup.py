import json
import shutil
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import psycopg
import pytest
from django.db import connection

from analysis.errors import InputError
from clinstudy.core import files, guards
from clinstudy.lab import lab_jobs
from clinstudy.lifecycle.departures import erase
from clinstudy.models import Judgment, Rater, Study
from clinstudy.operations.backup import back_up
from clinstudy.operations.restore import restore
from clinstudy.queue import dispatch
from generation.progress import silent
from tests.clinstudy import factories as make
from tests.clinstudy.conftest import ROOT
from tests.clinstudy.operations.helpers import RELEASE, members, refusal, sql, unpack_home
from tests.clinstudy.workbooks.sheets import Book, bring_back

BACKUP = RELEASE / "backup.zip"
LATER_MIGRATION = """
import os
from django.db import migrations, models

def fill(apps, editor):
    studies = apps.get_model("clinstudy", "Study").objects
    if studies.update(short_name=models.F("slug")) and os.environ.get("BREAK"):
        raise SystemExit("error: the migration broke")

class Migration(migrations.Migration):
    dependencies = [("clinstudy", "{last}")]
    operations = [
        migrations.AddField("study", "short_name", models.TextField(default="")),
        migrations.RenameField("study", "unseal_requested_by", "requester"),
        migrations.RenameField("study", "requester", "unseal_requested_by"),
        migrations.RunPython(fill),
    ]
"""


@pytest.fixture
def storage(transactional_db, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "files"
    return settings.MEDIA_ROOT


def elsewhere(function, *arguments):
    """On a connection of its own, which must not have to wait."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: (function(*arguments), connection.close())).result(timeout=20)


def with_an_upload():
    rater = make.rater(make.sealed())
    bring_back(rater.study, Book.of(rater).fill({(1, "A vs B"): "A", (1, "Comment"): "Mine to erase."}).saved())
    return rater, rater.handouts.get().uploads.get().key


def test_rating_goes_on_during_a_backup_and_stays_out_of_it(storage, tmp_path):
    study = make.sealed()
    make.rate_all(make.rater(study))
    late = make.rater(study)
    index = back_up(tmp_path / "b.zip", lambda step, done, total: done == 1 and elsewhere(make.rate_all, late))
    assert (index.tables["clinstudy_judgment"].rows, Judgment.objects.count()) == (12, 24)
    assert stat.S_IMODE((tmp_path / "b.zip").stat().st_mode) == 0o600


def test_an_erasure_during_a_backup_starts_it_again(storage, tmp_path):
    rater, _ = with_an_upload()
    steps = iter([lambda: elsewhere(erase, rater, make.ACTOR)])
    assert back_up(tmp_path / "b.zip", lambda *_: next(steps, bool)()).files == {}
    assert b"Mine to erase" not in b"".join(members(tmp_path / "b.zip").values())


def test_a_lost_file_is_named_and_the_last_whole_backup_kept(storage, tmp_path):
    _, key = with_an_upload()
    assert list(back_up(path := tmp_path / "b.zip", silent).files) == [key]
    whole = path.read_bytes()
    for harm in (lambda file: file.write_bytes(b"rotten"), lambda file: file.unlink()):
        harm(storage / key)
        with pytest.raises(InputError, match=f"missing or damaged .1., such as {key}. The rest is in .*incomplete"):
            back_up(path, silent)
        assert path.read_bytes() == whole
        assert members(tmp_path / "b.zip.incomplete")["tables/clinstudy_judgment.jsonl"].count(b"\n") == 2


def test_only_files_that_are_still_wanted_are_copied(storage, tmp_path):
    make.draft(rows=[row | {"case": f"set/{'a' * 32}"} for row in make.response_rows(1)])
    files.put("traces", b"named by no row")
    ended, waiting = (lab_jobs.start_lab("all", "model", make.upload("notes.csv", name)) for name in "ab")
    dispatch.cancel(ended)
    assert back_up(tmp_path / "b.zip", silent).files == {}
    files.delete(waiting.params["uploads"]["notes"][1])  # as after a restore
    with pytest.raises(InputError, match="backups leave notes out. Upload it again"), lab_jobs._workspace(waiting):
        pass


def test_a_name_erased_during_a_backup_leaves_the_databases_files(storage, tmp_path):
    rater = make.rater(make.sealed())
    Rater.objects.update(name="Quirinus Zeldenrust")
    steps = iter([lambda: elsewhere(erase, rater, make.ACTOR)])
    back_up(tmp_path / "b.zip", lambda *_: next(steps, bool)())
    assert Rater.objects.get().name == ""
    if connection.vendor == "sqlite":
        # In another process, because closing the file here would release SQLite's locks.
        paths = [connection.settings_dict["NAME"] + suffix for suffix in ("", "-wal")]
        assert subprocess.run(["grep", "-q", "Zeldenrust", *paths]).returncode == 1


def test_a_backup_replaces_only_a_backup(storage, tmp_path):
    (path := tmp_path / "results.zip").write_text("mine")
    with pytest.raises(InputError, match="is not a backup, and would be replaced"):
        back_up(path, silent)
    assert path.read_text() == "mine"
    (tmp_path / f".{'a' * 32}.b.zip").write_text("left by a kill")
    for _ in range(2):
        back_up(tmp_path / "b.zip", silent)
    assert {path.name for path in tmp_path.glob("*.zip")} == {"results.zip", "b.zip"}


def test_an_open_home_keeps_nothing_readable_or_left_over(empty):
    unpack_home(RELEASE, empty)
    (killed := empty.home / "tmpabcd1234" / ".partial-abcd1234").mkdir(parents=True)
    (own := empty.home / "tmp12345678").mkdir()
    for path in [empty.home, *empty.home.rglob("*")]:
        path.chmod(0o755 if path.is_dir() else 0o644)
    empty.run("study", "list")
    for name in ("clinstudy.sqlite3", "secret_key", "files", "cache"):
        assert (empty.home / name).stat().st_mode & 0o077 == 0, name
    assert own.exists() and not killed.parent.exists()


def changed_index(**changes):
    return lambda parts: {"backup.json": json.dumps(json.loads(parts["backup.json"]) | changes)}


def last_file(parts):
    return [name for name in parts if name.startswith("files/")][-1]


def without_first_row(table):
    def change(parts):
        index, name = json.loads(parts["backup.json"]), f"tables/{table}.jsonl"
        index["tables"][table]["rows"] -= 1
        return {name: parts[name].partition(b"\n")[2], "backup.json": json.dumps(index)}

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda parts: {last_file(parts): b"rotten"}, "is damaged"),
        (lambda parts: {"tables/clinstudy_judgment.jsonl": b""}, "is damaged"),
        (lambda parts: {"backup.json": b"[" * 100_000}, "is damaged"),
        (lambda parts: changed_index(files={"../key": ""})(parts) | {"files/../key": b""}, "is damaged"),
        (without_first_row("clinstudy_case"), "The database refused the rows"),
        (changed_index(format=2), "later release: this one lacks backup format 2"),
        (changed_index(migrations=[["clinstudy", "9999_next"]]), "lacks the migration 'clinstudy.9999_next'"),
    ],
)
def test_a_bad_backup_leaves_the_installation_empty(storage, tmp_path, change, message):
    parts = members(BACKUP)
    with ZipFile(tmp_path / "bad.zip", "w") as bad:
        for name, content in (parts | change(parts)).items():
            bad.writestr(name, content)
    with (tmp_path / "bad.zip").open("rb") as file, pytest.raises(InputError, match=message):
        restore(file, "bad.zip", silent)
    assert (Study.objects.count(), guards.missing(), list(storage.glob("*/*"))) == (0, set(), [])


@pytest.mark.parametrize("occupy", [make.draft, make.user])
def test_a_restore_replaces_nothing(storage, occupy):
    occupy()
    with BACKUP.open("rb") as file, pytest.raises(InputError, match="already holds studies, accounts or jobs"):
        restore(file, "backup.zip", silent)
    assert not storage.exists()


def test_pipes_carry_a_backup_and_files_already_there_stay(empty):
    shutil.unpack_archive(RELEASE / "home.zip", old := empty.home / "old")
    first, second, *_ = sorted((old / "files").rename(empty.home / "files").glob("*/*"))
    written, whole = first.stat().st_mtime_ns, second.read_bytes()
    second.write_bytes(b"half")
    subprocess.run(empty.command("restore", "-"), env=empty.env, input=BACKUP.read_bytes(), check=True)
    assert (first.stat().st_mtime_ns, second.read_bytes()) == (written, whole)
    with (empty.home / "piped.zip").open("wb") as target:
        subprocess.run(empty.command("backup", "-"), env=empty.env, stdout=target, check=True)
    assert members(empty.home / "piped.zip").keys() >= members(BACKUP).keys()
    assert not list(empty.home.glob("backup*"))


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_later_release_migrates_the_backup_forward_or_restores_nothing(empty, postgres, tmp_path, database):
    later = shutil.copytree(ROOT / "clinstudy/migrations", tmp_path / "later")
    (later / "9000_later.py").write_text(LATER_MIGRATION.format(last=max(later.glob("0*.py")).stem))
    (tmp_path / "next.py").write_text("from clinstudy.settings import *\nMIGRATION_MODULES = {'clinstudy': 'later'}")
    empty.env |= {"DJANGO_SETTINGS_MODULE": "next", "PYTHONPATH": str(tmp_path), "BREAK": "1"}
    if database == "postgresql":
        empty.env["DATABASE_URL"] = postgres.new_database()

    def query(statement):
        if database == "sqlite":
            return sql(empty, statement)
        with psycopg.connect(empty.env["DATABASE_URL"]) as link:
            return link.execute(statement).fetchall()

    assert refusal(empty.run("restore", BACKUP, check=False)) == "the migration broke"
    assert (query("SELECT * FROM clinstudy_study"), list(empty.home.glob("files/*/*"))) == ([], [])
    del empty.env["BREAK"]
    empty.run("restore", BACKUP)
    assert query("SELECT short_name FROM clinstudy_study ORDER BY id") == [("finished",), ("open",)]
