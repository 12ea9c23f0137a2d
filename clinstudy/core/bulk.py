"""Inserting rows while other people wait to write: judgments, a rater's cases and imported responses."""

import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, Self

from django.db import connection, models

BATCH = 500
_remembered = lru_cache(maxsize=1024)(json.dumps)  # a study has few orders of its conditions


class Insert:
    """Rows made ready beforehand, and written with plain SQL.

    `bulk_create` takes three times as long, most of it in Python with the database locked, which stalls every rater.
    """

    def __init__(self, model: type[models.Model], rows: Iterable[dict[str, Any]] = ()) -> None:
        self.table = model._meta.db_table
        self.fields = [field for field in model._meta.fields if not field.primary_key]
        self.defaults = {field.attname: field.get_default() for field in self.fields}
        self.json = [field.attname for field in self.fields if isinstance(field, models.JSONField)]
        self.times = [field.attname for field in self.fields if isinstance(field, models.DateTimeField)]
        self.adapt_time = connection.ops.adapt_datetimefield_value
        self.rows = [self._prepared(row) for row in rows]

    @classmethod
    def of(cls, model: type[models.Model], instances: Iterable[models.Model]) -> Self:
        """For instances that are not yet saved. They are not given their ids."""
        insert = cls(model)
        insert.rows = [insert._prepared({name: vars(each)[name] for name in insert.defaults}) for each in instances]
        return insert

    def _prepared(self, row: dict[str, Any]) -> dict[str, Any]:
        row = self.defaults | row
        for name in self.json:
            row[name] = (_remembered if isinstance(row[name], tuple) else json.dumps)(row[name])
        for name in self.times:
            row[name] = self.adapt_time(row[name])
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
