import json
import socket
import time

import pytest
from django.db import connection
from django.utils import timezone

from clinstudy.core import guards
from clinstudy.models import Job, Worker
from clinstudy.operations import checks, doctor
from clinstudy.queue import heartbeat
from tests import servers
from tests.clinstudy.operations.helpers import refusal


def look(name, check=None):
    (finding,) = doctor.examine({name: check or (doctor.CHECKS | doctor.OWN_WORKER)[name]})
    return finding


def test_a_new_installation_is_sound_and_is_not_migrated(installation):
    findings = json.loads(installation.run("doctor", "--json").stdout)
    assert [finding["check"] for finding in findings if finding["status"] == "ok"][:4] == [
        *("database", "broker", "storage", "disk")
    ]
    assert "It is empty" in findings[0]["found"] and not list(installation.home.glob("files/*/*"))


def test_with_every_server_down_it_says_how_to_mend_each_and_shows_no_password(installation):
    with socket.socket() as closed:  # ours, and it does not listen
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        bucket = {"bucket_name": "b", "endpoint_url": f"http://127.0.0.1:{port}", "region_name": "us-east-1"}
        installation.env |= {
            "DATABASE_URL": f"postgres://user:hunter2@127.0.0.1:{port}/name",
            "CELERY_BROKER_URL": f"redis://:hunter2@127.0.0.1:{port}",
            "CLINSTUDY_S3": json.dumps(bucket | {"access_key": "key", "secret_key": "hunter2"}),
            "EMAIL_HOST": "127.0.0.1",
            "EMAIL_PORT": str(port),
        }
        result = installation.run("doctor", check=False)
    assert refusal(result) == "To be mended: database, broker, storage, mail."
    assert all(name in result.stdout for name in ("DATABASE_URL", "CELERY_BROKER_URL", "CLINSTUDY_S3", "EMAIL_HOST"))
    assert "hunter2" not in result.stdout


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [("CLINSTUDY_S3", "bucket", "a JSON object"), ("EMAIL_PORT", "smtp", "a whole number")],
)
def test_a_bad_setting_is_named(installation, name, value, expected):
    installation.env[name] = value
    assert refusal(installation.run("doctor", check=False)) == f"The environment variable {name} must be {expected}."


def test_a_server_that_hangs_is_given_up_on(settings):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = silent.getsockname()
        start = time.monotonic()
        assert look("mail", doctor.CHECKS["mail"]._replace(seconds=0.3)).found == "No answer within 0.3 seconds."
        assert time.monotonic() - start < 5


def test_a_guard_that_was_switched_off_is_found(transactional_db):
    assert (look("database").status, look("guards").status) == ("ok", "ok")
    off = "DROP TRIGGER {}" if connection.vendor == "sqlite" else "ALTER TABLE clinstudy_judgment DISABLE TRIGGER {}"
    connection.cursor().execute(off.format("clinstudy_guard_judgment_update"))
    finding = look("guards")
    guards.install()
    assert finding.status == "failed" and "(1), such as clinstudy_guard_judgment_update" in finding.found


def test_a_missing_worker_matters_once_a_job_waits(transactional_db):
    Worker.objects.create(name="another-host:1:0000/plain", queue="plain", seen_at=timezone.now())
    assert (look("workers").status, look("worker").status) == ("note", "failed")
    Job.objects.create(kind="lab")
    assert look("workers")[1:3] == ("failed", "No worker serves the model queue, and jobs are waiting (1).")
    Job.objects.all().delete()
    heartbeat.beat(["model"])
    assert (look("workers").status, look("worker").status) == ("ok", "ok")


def test_a_broken_driver_is_reported_in_its_own_words(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text(f"#!{servers.program('sh')}\necho Driver and library differ; exit 1")
    (tmp_path / "nvidia-smi").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert look("gpu")[1:3] == ("failed", "Driver and library differ")
    monkeypatch.setattr(checks, "find_spec", lambda name: None)
    assert look("gpu").status == "note"
