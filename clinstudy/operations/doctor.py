"""Runs the checks side by side, each against a deadline, so that a server that hangs delays no other."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from django.db import connection

from clinstudy.operations import checks

OK, NOTE, FAILED = "ok", "note", "failed"


class Check(NamedTuple):
    function: Callable[[], str]
    remedy: str  # for a failure that the function did not foresee
    seconds: float = 8


class Finding(NamedTuple):
    check: str
    status: str
    found: str
    remedy: str = ""


DATABASE = "Start the database, or correct DATABASE_URL."
CHECKS = {
    "database": Check(checks.database, DATABASE),
    "guards": Check(checks.sealed_rows, DATABASE),
    "broker": Check(checks.broker, "Start the broker, or correct CELERY_BROKER_URL. Rating goes on without it."),
    "storage": Check(checks.storage, "Free some space or, for S3, check the server, bucket and keys in CLINSTUDY_S3."),
    "disk": Check(checks.disk, "Check that CLINSTUDY_HOME is mounted."),
    "workers": Check(checks.workers, DATABASE),
    "endpoints": Check(checks.endpoints, "Correct that variable."),
    "engine": Check(checks.engine, DATABASE),
    "mail": Check(
        checks.mail, "Correct EMAIL_HOST, EMAIL_PORT, EMAIL_USE_TLS, EMAIL_HOST_USER or EMAIL_HOST_PASSWORD."
    ),
    "gpu": Check(checks.gpu, "Install a working NVIDIA driver, and a CUDA build of torch that it supports.", 60),
}
OWN_WORKER = {"worker": Check(checks.own_worker, DATABASE)}


def examine(chosen: dict[str, Check]) -> list[Finding]:
    findings = {
        name: Finding(name, FAILED, f"No answer within {check.seconds:g} seconds.", check.remedy)
        for name, check in chosen.items()
    }

    def run(name: str) -> None:
        findings[name] = _finding(name, chosen[name])
        connection.close()

    start = time.monotonic()
    threads = {name: threading.Thread(target=run, args=[name], daemon=True) for name in chosen}
    for thread in threads.values():
        thread.start()
    for name, thread in threads.items():
        thread.join(max(0, start + chosen[name].seconds - time.monotonic()))
    return list(findings.values())


def _finding(name: str, check: Check) -> Finding:
    try:
        return Finding(name, OK, check.function())
    except Exception as error:  # Whatever went wrong, the other checks are still wanted.
        problem = (
            error if isinstance(error, checks.Problem) else checks.Problem(str(error) or repr(error), check.remedy)
        )
        return Finding(name, NOTE if isinstance(problem, checks.Note) else FAILED, problem.found, problem.remedy)
