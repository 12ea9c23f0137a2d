"""Plain SQL, for the few queries behind every judgment: the ORM takes longer to compose them than they take to run.

Each statement is valid on both SQLite and PostgreSQL. JSON arrives as text, and SQLite's booleans as numbers.
"""

from typing import Any

from django.db import connection


def rows(statement: str, *values: Any) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.fetchall() if cursor.description else []


def marks(count: int) -> str:
    """The placeholders of an IN list, which may be empty."""
    return ", ".join(["%s"] * count) or "NULL"
