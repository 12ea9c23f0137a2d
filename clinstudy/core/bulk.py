"""Inserting thousands of rows while other people wait to write."""

import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from django.db import connection, models

BATCH = 500
_remembered = lru_cache(maxsize=1024)(json.dumps)  # a study has few orders of its conditions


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
        for name in self.json:
            row[name] = (_remembered if isinstance(row[name], tuple) else json.dumps)(row[name])
        return row

    def run(self, key: Sequence[str] = (), replacing: Sequence[str] = ()) -> None:
        """A row that already has the same `key` columns takes the new values of `replacing`."""
        quote, names = connection.ops.quote_name, list(self.defaults)
        start, one = f"INSERT INTO {self.table} ({', '.join(map(quote, names))})", f"({', '.join(['%s'] * len(names))})"
        changes = ", ".join(f"{quote(name)} = excluded.{quote(name)}" for name in replacing)
        end = f"ON CONFLICT ({', '.join(map(quote, key))}) DO UPDATE SET {changes}" if key else ""
        with connection.cursor() as cursor:
            for first in range(0, len(self.rows), BATCH):
                batch = self.rows[first : first + BATCH]
                values = [value for row in batch for value in row.values()]
                cursor.execute(f"{start} VALUES {', '.join([one] * len(batch))} {end}", values)
