"""Starts Django, and brings the database up to date on first use and after an upgrade."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import django
from django.db import DatabaseError, connection

from analysis.errors import InputError
from clinstudy.core import paths, stray_copies

MIGRATION_LOCK = 0x636C696E


def start() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "clinstudy.settings")
    django.setup()
    try:
        connection.ensure_connection()
    except DatabaseError as error:
        raise InputError(f"The database cannot be reached: {str(error).splitlines()[0]}") from error
    if not up_to_date():
        from django.core.management import call_command

        with _alone():
            call_command("migrate", verbosity=0, skip_checks=True)
    stray_copies.remove_killed_work(paths.home())
    with suppress(DatabaseError):  # a full disk must not stop a command that only reads
        stray_copies.empty_the_log(patience_ms=0)


def up_to_date() -> bool:
    """Compares file names with the applied migrations, which is far quicker than loading them."""
    from django.apps import apps

    from clinstudy.core import guards

    if not guards.installed():
        return False
    with connection.cursor() as cursor:
        cursor.execute("SELECT app, name FROM django_migrations")
        applied = set(cursor.fetchall())
    return all(
        (app.label, file.stem) in applied
        for app in apps.get_app_configs()
        for file in Path(app.path).glob("migrations/0*.py")
    )


@contextmanager
def _alone() -> Iterator[None]:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
            yield
            cursor.execute("SELECT pg_advisory_unlock(%s)", [MIGRATION_LOCK])
    else:
        with (paths.home() / "migrate.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
