"""The backup's format: a zip of `backup.json`, a JSONL file for each table, and the stored files."""

import base64
import json
import re
from collections.abc import Callable
from typing import Any

from django.apps.registry import Apps
from django.db import connections, models
from pydantic import BaseModel

FORMAT = 1
INDEX = "backup.json"
# Caches and live state, which mend themselves. Without the sessions, a backup needs no secret key and signs no one in.
TRANSIENT = {"clinstudy_cacheentry", "clinstudy_rendering", "clinstudy_worker", "django_session"}
STORAGE_KEY = re.compile(r"[\w-]+/[0-9a-f]{32}")  # as `files.put` makes them

Progress = Callable[[str, int, int], None]


class Table(BaseModel):
    columns: list[str]
    rows: int


class Index(BaseModel):
    format: int
    release: str
    created_at: str
    migrations: list[tuple[str, str]]  # (app, name): the schema that the tables have
    tables: dict[str, Table]
    files: dict[str, str]  # SHA-256 by storage key

    @property
    def summary(self) -> str:
        studies, judgments = (self.tables[f"clinstudy_{name}"].rows for name in ("study", "judgment"))
        return (
            f"the state of {self.created_at} (studies: {studies:,}, answers: {judgments:,}, files: {len(self.files):,})"
        )


def table_member(table: str) -> str:
    return f"tables/{table}.jsonl"


def file_member(key: str) -> str:
    return f"files/{key}"


def kept_models(apps: Apps) -> dict[str, type[models.Model]]:
    """By table. Every installed model is found, so a new one needs no change here."""
    return {
        model._meta.db_table: model
        for model in apps.get_models(include_auto_created=True)
        if model._meta.managed and not model._meta.proxy and model._meta.db_table not in TRANSIENT
    }


def _as_text(value: Any) -> str:
    """Times keep their microseconds, which Django's own encoder drops."""
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


encode_row = json.JSONEncoder(default=_as_text, separators=(",", ":")).encode


def decoder(field: models.Field) -> Callable[[Any], Any]:
    """From a value in a table's file to what this database takes."""
    database = connections["default"]  # the connection itself, since its proxy is slow to ask a million times
    if isinstance(field, models.JSONField):
        return lambda value: None if value is None and field.null else json.dumps(value)
    return lambda value: field.get_db_prep_save(field.to_python(value), database)
