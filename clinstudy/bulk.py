"""Inserting thousands of rows while other people wait to write."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from django.db import connection, models


class Insert:
    """Rows made ready beforehand. `bulk_create` spends most of its time in Python, with the database locked."""

    def __init__(self, model: type[models.Model], rows: Iterable[dict[str, Any]] = ()) -> None:
        self.table = model._meta.db_table
        self.fields = [field for field in model._meta.fields if not field.primary_key]
        self.defaults = {field.attname: field.get_default() for field in self.fields}
        self.json = [field.attname for field in self.fields if isinstance(field, models.JSONField)]
        self.rows = [self._prepared(row) for row in rows]

    def _prepared(self, row: dict[str, Any]) -> dict[str, Any]:
        row = self.defaults | row
        return row | {name: json.dumps(row[name]) for name in self.json}

    def run(self, key: Sequence[str] = (), replacing: Sequence[str] = ()) -> None:
        """A row that already has the same `key` columns takes the new values of `replacing`."""
        quote, names = connection.ops.quote_name, list(self.defaults)
        sql = f"INSERT INTO {self.table} ({', '.join(map(quote, names))}) VALUES ({', '.join(['%s'] * len(names))})"
        if key:
            changes = ", ".join(f"{quote(name)} = excluded.{quote(name)}" for name in replacing)
            sql += f" ON CONFLICT ({', '.join(map(quote, key))}) DO UPDATE SET {changes}"
        with connection.cursor() as cursor:
            cursor.executemany(sql, [tuple(row.values()) for row in self.rows])
