"""Copies that outlive what was erased from the database."""

import shutil
from pathlib import Path

from django.db import connection


def empty_the_log(patience_ms: int = 1000) -> None:
    """SQLite's file and write-ahead log would otherwise hold old rows until they are next overwritten.

    Raters cannot save while this waits for a reader, so it gives up on one as slow as a backup.
    The backup calls it again when it ends, and so does the next command, in case the backup was killed.
    """
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return
    with connection.cursor() as cursor:
        (usual,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout = {patience_ms}")
        try:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {usual}")


def remove_killed_work(home: Path) -> None:
    """Release 0.1.0 wrote exports and piped backups under names in the home, where a kill left them."""
    for folder in home.glob("tmp????????"):
        if any(folder.glob(".partial-*")) or (folder / "bundle.zip").exists():
            shutil.rmtree(folder, ignore_errors=True)
    for backup in home.glob(f".{'[0-9a-f]' * 32}.backup-*.zip"):
        backup.unlink(missing_ok=True)
