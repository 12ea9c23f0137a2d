"""Real workers and real servers, killed at the worst moment."""

import json
import os
import signal
import sqlite3
import subprocess
from contextlib import ExitStack, closing

import psycopg
import pytest

from tests import servers
from tests.servers import wait_until
from tests.tiny_models import tiny_folder

CASES = 16
RESPONSES = 3 * CASES
CHECK_TRACES = """
from clinstudy.core import files
from clinstudy.models import Response
print(len({files.get(row.trace_key, row.trace_sha256) for row in Response.objects.all()}))
"""
START_TWICE = """
from clinstudy.models import Study
from clinstudy.queue.dispatch import wake
from clinstudy.responses import generation
generation.start(Study.objects.get(), "test")
wake("model")
"""
COUNT_STORES = """
CREATE TABLE stores (response bigint, worker text);
CREATE FUNCTION note_store() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN INSERT INTO stores VALUES (NEW.id, OLD.worker); RETURN NEW; END $$;
CREATE TRIGGER note_store AFTER UPDATE ON clinstudy_response
    FOR EACH ROW WHEN (NEW.state = 'done') EXECUTE FUNCTION note_store();
"""


@pytest.fixture
def spec(tmp_path):
    cases = [
        {"case": f"case-{n}", "prompt": f"I have had knee osteoarthritis for {n + 2} years."} for n in range(CASES)
    ]
    (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    (tmp_path / "spec.toml").write_text(
        f'[cohort]\nchapter = "musculoskeletal"\nsources = ["cases.jsonl"]\n'
        f'[model]\nid = "{tiny_folder()}"\nmax_tokens = 50\n'
    )
    return tmp_path / "spec.toml"


def shell(installation, code):
    return installation.run("shell", "--no-imports", "-c", code).stdout.strip()


def test_workers_on_shared_servers_store_each_response_once(installation, spec, tmp_path):
    with ExitStack() as stack:
        postgres, redis, s3 = (stack.enter_context(s) for s in (servers.postgres(), servers.redis(), servers.s3()))
        installation.env |= {
            "DATABASE_URL": postgres.url(),
            "CELERY_BROKER_URL": f"redis://127.0.0.1:{redis.port}",
            "CLINSTUDY_S3": servers.new_bucket(s3),
            "CLINSTUDY_LEASE_SECONDS": "4",
            "CLINSTUDY_BATCH_SIZE": "2",
        }
        installation.run("study", "create", "knee", "--spec", spec)
        database = stack.enter_context(psycopg.connect(postgres.url(), autocommit=True))
        database.execute(COUNT_STORES)

        def holds_a_batch(worker):
            sql = "SELECT count(*) FROM clinstudy_response WHERE state = 'running' AND worker LIKE %s"
            return database.execute(sql, [f"%:{worker.pid}:%"]).fetchone()[0]

        def start_worker(host):
            env = installation.env | {"CLINSTUDY_HOME": str(tmp_path / host)}  # no disk in common
            worker = subprocess.Popen(installation.command("worker"), env=env, stderr=subprocess.DEVNULL)
            stack.callback(lambda: (worker.kill(), worker.wait()))
            return worker

        def stop_in_mid_batch(worker):
            worker.send_signal(signal.SIGSTOP)
            open_transactions = (
                "SELECT count(*) FROM pg_stat_activity WHERE xact_start IS NOT NULL AND query LIKE '%clinstudy_%'"
            )
            if holds_a_batch(worker) and database.execute(open_transactions).fetchone()[0] == 1:  # this query's own
                return True
            worker.send_signal(signal.SIGCONT)
            return False

        killed = start_worker("first")
        shell(installation, START_TWICE)
        wait_until(lambda: database.execute("SELECT count(*) FROM stores").fetchone()[0], 120, "the first response")
        wait_until(lambda: stop_in_mid_batch(killed))
        killed.kill()

        # Its successors start while the broker is down, and every message is lost.
        redis.kill()
        frozen, last = start_worker("second"), start_worker("third")
        redis.start()

        # One hangs past its lease, so its batch is done twice. It must not store its copy when it wakes.
        wait_until(lambda: holds_a_batch(frozen) and stop_in_mid_batch(frozen), 120, "the second worker")
        wait_until(lambda: database.execute("SELECT state FROM clinstudy_job").fetchone() == ("done",), 180, "the job")
        frozen.send_signal(signal.SIGCONT)
        idle = "SELECT count(*) FROM clinstudy_worker WHERE doing = '' AND name LIKE %s"
        wait_until(lambda: database.execute(idle, [f"%:{frozen.pid}:%"]).fetchone()[0], what="the hung worker")

        stores = database.execute("SELECT count(*), count(DISTINCT response), count(DISTINCT worker) FROM stores")
        total, distinct, workers = stores.fetchone()
        assert (total, distinct) == (RESPONSES, RESPONSES)
        assert workers >= 2 and last.poll() is None
        assert shell(installation, CHECK_TRACES) == str(RESPONSES)


def test_the_embedded_worker_survives_a_kill_and_a_broken_message(installation, spec):
    installation.env["CLINSTUDY_BATCH_SIZE"] = "2"
    installation.run("study", "create", "knee", "--spec", spec)
    (installation.home / "broker").mkdir(exist_ok=True)
    (installation.home / "broker" / "0_empty.model.msg").touch()
    command = installation.command("study", "generate", "knee")
    with (
        subprocess.Popen(command, env=installation.env, stdout=subprocess.PIPE, text=True) as generating,
        closing(sqlite3.connect(installation.home / "clinstudy.sqlite3", timeout=30)) as database,
    ):
        try:
            in_mid_batch = (
                "SELECT worker FROM clinstudy_response WHERE state = 'running'"
                " AND EXISTS (SELECT 1 FROM clinstudy_response WHERE state = 'done')"
            )
            ((worker,), *_) = wait_until(lambda: database.execute(in_mid_batch).fetchall(), 120)
            os.kill(int(worker.split(":")[-2]), signal.SIGKILL)
            output, _ = generating.communicate(timeout=180)
        finally:
            generating.kill()
        assert output == f"{RESPONSES} of {RESPONSES} responses are ready.\n"
        assert database.execute("SELECT max(attempts) FROM clinstudy_response").fetchone() == (2,)
    assert shell(installation, CHECK_TRACES) == str(RESPONSES)
