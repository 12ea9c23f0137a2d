"""Plain SQL, for the few queries behind every judgment: the ORM takes longer to compose them than they take to run.

Each statement is valid on both SQLite and PostgreSQL. JSON arrives as text.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection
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
