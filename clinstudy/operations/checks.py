"""What `doctor` looks at. Each check returns what it found, or raises a `Problem` that says how to mend it."""

import os
import shutil
import socket
import subprocess
import sys
from importlib.util import find_spec
from tempfile import TemporaryFile

from django.conf import settings
from django.db import DatabaseError, connection

from clinstudy.core import files, guards, startup
from clinstudy.core.endpoints import endpoint_named, endpoint_names
from clinstudy.models import Job
from clinstudy.queue.dispatch import live_workers
from clinstudy.queue.kinds import KINDS, MODEL, PLAIN

LEAST_FREE_BYTES = 200 * 2**20


class Problem(Exception):
    def __init__(self, found: object, remedy: str) -> None:
        self.found = " ".join(str(found).split())[:300]
        self.remedy = remedy


class Note(Problem):
    """Something is absent that an installation can do without."""


def _set_up() -> bool:
    return "clinstudy_study" in connection.introspection.table_names()


def _require_tables() -> None:
    try:
        if not _set_up():
            raise Note("Not checked, since the database is still empty.", "")
    except DatabaseError as error:
        raise Note("Not checked, since the database does not answer.", "") from error


def database() -> str:
    given, local = connection.settings_dict, connection.vendor == "sqlite"
    name = f"SQLite at {given['NAME']}" if local else f"PostgreSQL at {given['HOST']}, database {given['NAME']}"
    try:
        if not _set_up():
            return f"{name}. It is empty, and the first command that needs it will set it up."
        if guards.installed() and not startup.up_to_date():
            raise Problem(f"{name} has the schema of an earlier release.", "Take a backup with that release first.")
        with connection.cursor() as cursor:
            cursor.execute("SELECT 'on'" if local else "SELECT current_setting('fsync')")
            if cursor.fetchone()[0] != "on":
                raise Problem(f"{name} has fsync off, so a power cut can lose judgments.", "Set fsync = on.")
    except DatabaseError as error:
        remedy = "Free some disk space and check the file's owner; if it is damaged, restore a backup."
        raise Problem(error, remedy if local else "Start PostgreSQL, or correct DATABASE_URL.") from error
    return f"{name}."


def sealed_rows() -> str:
    _require_tables()
    if missing := guards.missing():
        raise Problem(
            f"Triggers that protect sealed rows are gone or disabled ({len(missing)}), such as {min(missing)}.",
            "Run `clinstudy migrate`, which installs them again, and find out who removed them.",
        )
    return "The database refuses changes to sealed rows."


def broker() -> str:
    from clinstudy.queue.tasks import app

    if settings.BROKER_URL == "filesystem://":
        TemporaryFile(dir=settings.HOME / "broker").close()
        return f"The folder {settings.HOME / 'broker'}, for workers on this host."
    with app.connection_for_write() as link:
        link.ensure_connection(max_retries=0)
        return f"{link.as_uri()} answers."


def storage() -> str:
    content = os.urandom(1024)
    stored = files.put("doctor", content)
    try:
        files.get(*stored)
    finally:
        files.delete(stored.key)
    bucket = settings.STORAGES["default"].get("OPTIONS", {}).get("bucket_name")  # type: ignore[attr-defined]
    return f"Wrote, read and deleted a file in {f'the bucket {bucket}' if bucket else settings.MEDIA_ROOT}."


def disk() -> str:
    free = shutil.disk_usage(settings.HOME).free
    found = f"{free / 2**30:,.1f} GB is free under {settings.HOME}."
    if free < LEAST_FREE_BYTES:
        raise Problem(found, "Free some space, or move CLINSTUDY_HOME to a larger disk.")
    return found


def workers() -> str:
    _require_tables()
    alive = list(live_workers())
    unserved = {MODEL, PLAIN} - {worker.queue for worker in alive}
    kinds = [name for name, kind in KINDS.items() if kind.queue in unserved]
    found = "; ".join(f"{worker.queue} on {worker.name.split(':')[0]} ({worker.device})" for worker in alive)
    remedy = "Run `clinstudy serve` or `clinstudy worker`. The model queue needs the models extra."
    absent = f"No worker serves the {' or '.join(sorted(unserved))} queue"
    if waiting := Job.objects.filter(state__in=Job.OPEN, kind__in=kinds).count():
        raise Problem(f"{absent}, and jobs are waiting ({waiting:,}).", remedy)
    if unserved:
        others = f" Alive: {found}." if alive else ""
        raise Note(f"{absent}. No job is waiting.{others}", remedy)
    return f"Alive: {found}."


def engine() -> str:
    _require_tables()
    if slow := live_workers().exclude(warning="").first():
        raise Note(
            f"On {slow.name.split(':')[0]}: {slow.warning}",
            "Results are right, but slow. Mend the cause (Triton needs a C compiler), and restart that worker.",
        )
    return "No worker that is alive has had to leave the fast path."


def own_worker() -> str:
    if not live_workers().filter(name__startswith=f"{socket.gethostname()}:").exists():
        raise Problem("No worker on this host has reported lately.", "Run `clinstudy worker`, and read its log.")
    return "A worker on this host is alive."


def endpoints() -> str:
    """Reads their settings, and sends nothing."""
    named = [f"{name} at {endpoint_named(name).host}" for name in endpoint_names()]
    return f"Studies can use: {', '.join(named)}." if named else "None is set up."


def mail() -> str:
    """Connects and signs in, and sends nothing."""
    from django.core.mail import get_connection

    if not settings.EMAIL_HOST:
        raise Note(
            "No mail server is set, so links are shown to be passed on by hand.", "To send them, set EMAIL_HOST."
        )
    with get_connection():
        return f"{settings.EMAIL_HOST}:{settings.EMAIL_PORT} takes mail from {settings.DEFAULT_FROM_EMAIL}."


def gpu() -> str:
    """torch takes seconds to load, so it is asked only where there is a card."""
    if not find_spec("torch"):
        raise Note("The models extra is not installed, so no model runs here.", 'To run one: pip install ".[models]"')
    if not shutil.which("nvidia-smi"):
        raise Note(
            "No NVIDIA driver is installed, so models run without CUDA.",
            "For large models, run a worker on a host with a GPU.",
        )
    cards = _ask("nvidia-smi", "--query-gpu=name,memory.total", "--format=csv,noheader")
    _ask(sys.executable, "-c", "import torch; torch.ones(1, device='cuda').sum().item()")
    found = f"torch computes on {'; '.join(cards.splitlines())}."
    if not any(map(shutil.which, [os.environ["CC"]] if os.environ.get("CC") else ["gcc", "clang"])):
        raise Note(f"{found} There is no C compiler, so generation will take a slower path.", "Install gcc.")
    return found


def _ask(*command: str) -> str:
    reply = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=50)
    if reply.returncode:
        lines = (reply.stdout + reply.stderr).strip().splitlines()
        raise RuntimeError(lines[-1] if lines else "It failed.")
    return reply.stdout.strip()
