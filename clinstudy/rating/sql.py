"""Plain SQL, for the few queries behind every judgment: the ORM takes longer to compose them than they take to run.

Each statement is valid on both SQLite and PostgreSQL. JSON arrives as text.
"""

import fcntl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import islice
from typing import Any, TypeVar

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import Model
from django.utils import timezone

Row = TypeVar("Row", bound=Model)


def rows(statement: str, *values: Any) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.fetchall() if cursor.description else []


def marks(count: int) -> str:
    """The placeholders of an IN list, which may be empty."""
    return ", ".join(["%s"] * count) or "NULL"


def columns(model: type[Model], alias: str) -> str:
    return ", ".join(f'{alias}."{field.column}"' for field in model._meta.fields)


def instance(model: type[Row], values: Iterator[Any]) -> Row:
    """Takes as many values as `columns` named. SQLite's times are in UTC, but do not say so."""
    own = islice(values, len(model._meta.fields))
    aware = [value.replace(tzinfo=value.tzinfo or UTC) if isinstance(value, datetime) else value for value in own]
    return model.from_db(DEFAULT_DB_ALIAS, (), aware)


def now() -> Any:
    return connection.ops.adapt_datetimefield_value(timezone.now())


def insert(model: type[Row], new: Sequence[Row]) -> None:
    database = connections[DEFAULT_DB_ALIAS]
    fields = [field for field in model._meta.fields if not field.primary_key]
    names = ", ".join(f'"{field.column}"' for field in fields)
    values = [[field.get_db_prep_save(getattr(row, field.attname), database) for field in fields] for row in new]
    with database.cursor() as cursor:
        cursor.executemany(f"INSERT INTO {model._meta.db_table} ({names}) VALUES ({marks(len(fields))})", values)


@contextmanager
def in_turn() -> Iterator[None]:
    """Queues writers. Left to SQLite they would sleep and try again, and an unlucky one would wait for seconds.

    It is only for speed: the transaction is what keeps them apart. One that is already open has its turn.
    """
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        yield
        return
    with open(settings.HOME / "judging.lock", "ab", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
