"""Filling an empty installation from a backup, of this release or an earlier one: all of it, or nothing."""

import json
import zlib
from contextlib import suppress
from itertools import islice
from typing import IO
from zipfile import BadZipFile, ZipFile

from django.apps import apps
from django.apps.registry import Apps
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management.color import no_style
from django.core.management.sql import emit_post_migrate_signal
from django.db import DatabaseError, DataError, IntegrityError, connection, models
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from analysis.errors import InputError
from clinstudy.core import files, guards
from clinstudy.models.access import SignInLink
from clinstudy.operations import archive
from clinstudy.operations.archive import Index, Progress, Table

DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, RecursionError, ValidationError)


def restore(source: IO[bytes], name: str, progress: Progress) -> Index:
    """The files go in first, where nothing names them yet, and then the database changes in one transaction."""
    _require_empty()
    added: list[str] = []
    try:
        with ZipFile(source) as zipped:
            index = _read_index(zipped, name)
            for done, (key, sha256) in enumerate(index.files.items(), 1):
                _restore_file(zipped, key, sha256, added)
                progress("Restoring files", done, len(index.files))
            _restore_database(zipped, index, progress)
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(f"{name} is damaged, or is not a clinstudy backup. Nothing was restored.") from error
    except (DataError, IntegrityError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"The database refused the rows of {name}, so nothing was restored: {cause}") from error
    finally:
        with suppress(InputError, DatabaseError):
            _require_empty()  # Asked of the database, since a commit may succeed though its reply is lost.
            for key in added:
                files.delete(key)
    return index


def _require_empty() -> None:
    """The unclaimed first admin, whom `serve` makes, does not count."""
    own = [model for model in archive.kept_models(apps).values() if model._meta.app_label == "clinstudy"]
    rows = [model._base_manager.all() for model in own if model is not SignInLink]
    if any(found.exists() for found in [*rows, User.objects.exclude(email="", password__startswith="!")]):
        raise InputError(
            "This installation already holds studies, accounts or jobs, and a restore would replace them."
            " Set CLINSTUDY_HOME to a new folder, or DATABASE_URL to a new database."
        )


def _read_index(zipped: ZipFile, name: str) -> Index:
    given = json.loads(zipped.read(archive.INDEX))
    known = MigrationLoader(None).disk_migrations
    unknown = [".".join(key) for key in map(tuple, given["migrations"]) if key not in known]
    if given["format"] > archive.FORMAT or unknown:
        lacks = f"the migration {unknown[0]!r:.100}" if unknown else f"backup format {given['format']}"
        raise InputError(f"{name} comes from a later release: this one lacks {lacks}. Upgrade, and restore it again.")
    return Index.model_validate(given)


def _restore_file(zipped: ZipFile, key: str, sha256: str, added: list[str]) -> None:
    """A file that storage already has is left alone, since the bucket may have outlived the database."""
    with zipped.open(archive.file_member(key)) as member:
        if not archive.STORAGE_KEY.fullmatch(key) or files.digest_of(member) != sha256:
            raise ValueError(key)
        try:
            if files.copy(files.stream(key), len) == sha256:
                return
            files.delete(key)  # what an interrupted restore left
        except files.Missing:
            added.append(key)
        files.put_at(key, member)


def _restore_database(zipped: ZipFile, index: Index, progress: Progress) -> None:
    """Rebuilds the backup's own schema, fills it, and migrates that forward, as an upgrade would have."""
    # SQLite can change its schema inside a transaction only if foreign keys were switched off before it began.
    with connection.constraint_checks_disabled(), guards.lifted():
        _drop_tables()
        then = archive.kept_models(_migrate(only=index.migrations))
        if then.keys() != index.tables.keys():
            raise ValueError("The tables are not those of the backup's migrations.")
        for done, (table, model) in enumerate(then.items(), 1):
            with zipped.open(archive.table_member(table)) as member:
                _load(model, index.tables[table], member)
            progress("Restoring tables", done, len(then))
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), list(then.values())):
                cursor.execute(statement)
        connection.check_constraints()
        _migrate()
        emit_post_migrate_signal(0, False, connection.alias)


def _migrate(only: list[tuple[str, str]] | None = None) -> Apps:
    """Returns the models as they then are."""

    def settle(action: str, *_: object) -> None:
        # What each migration's own commit would do on PostgreSQL: run the deferred checks, and defer the next ones.
        if action == "apply_success" and connection.vendor == "postgresql":
            connection.check_constraints()

    executor = MigrationExecutor(connection, settle)
    plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    return executor.migrate([], [s for s in plan if only is None or (s[0].app_label, s[0].name) in only]).apps


def _drop_tables() -> None:
    tables = [*connection.introspection.django_table_names(), "django_migrations"]
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(f"LOCK TABLE {', '.join(map(connection.ops.quote_name, tables))}")
        _require_empty()  # again, now that no one else can write
        for table in tables:
            cursor.execute(connection.SchemaEditorClass.sql_delete_table % {"table": connection.ops.quote_name(table)})


def _load(model: type[models.Model], table: Table, lines: IO[bytes]) -> None:
    fields = {field.column: field for field in model._meta.local_concrete_fields}
    if sorted(table.columns) != sorted(map(str, fields)):
        raise ValueError("The columns are not those of the backup's migrations.")
    decoders = [archive.decoder(fields[column]) for column in table.columns]
    rows = ([decode(value) for decode, value in zip(decoders, json.loads(line), strict=True)] for line in lines)
    name = connection.ops.quote_name(model._meta.db_table)
    columns = map(connection.ops.quote_name, table.columns)
    insert = f"INSERT INTO {name} ({', '.join(columns)}) VALUES ({', '.join(['%s'] * len(decoders))})"
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {name}")  # rows that a migration put there; the backup has them too
        while batch := list(islice(rows, 500)):
            cursor.executemany(insert, batch)
    if model._base_manager.count() != table.rows:
        raise ValueError("Rows are missing.")
