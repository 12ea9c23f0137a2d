"""Triggers by which the database itself refuses changes to sealed rows. One definition serves both databases."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.db import connections, transaction
from django.db.models import Model

from clinstudy.models import Assignment, AuditEvent, Case, Exclusion, Judgment, Rater, Record, Response, Study

MESSAGE = "sealed rows cannot be changed"
PREFIX = "clinstudy_guard"

IN_SEALED_STUDY = "EXISTS (SELECT 1 FROM clinstudy_study s WHERE s.id = {row}.study_id AND s.state <> 'draft')"
OF_SEALED_CASE = (
    "EXISTS (SELECT 1 FROM clinstudy_case c JOIN clinstudy_study s ON s.id = c.study_id"
    " WHERE c.id = {row}.case_id AND s.state <> 'draft')"
)
RATING_IS_OVER = (
    "NOT EXISTS (SELECT 1 FROM clinstudy_assignment a JOIN clinstudy_rater r ON r.id = a.rater_id"
    " JOIN clinstudy_study s ON s.id = r.study_id"
    " WHERE a.id = {row}.assignment_id AND s.state = 'sealed' AND NOT s.rating_closed)"
)
BACKDATED = (
    "NOT {row}.after_unsealing"
    " AND EXISTS (SELECT 1 FROM clinstudy_study s WHERE s.id = {row}.study_id AND s.state = 'unsealed')"
)


@dataclass(frozen=True)
class Guard:
    model: type[Model]
    frozen: str = "TRUE"  # which rows may be neither changed nor deleted
    closed: str = "FALSE"  # which rows may not be added
    free: tuple[str, ...] = ()  # columns that may change even in a frozen row...
    forbidden: str = "FALSE"  # ...except in this way


GUARDS = [
    Guard(
        Study,
        frozen="{row}.state <> 'draft'",
        free=("state", "rating_closed", "unseal_requested_by", "unsealed_at"),
        forbidden="OLD.state = 'unsealed' OR NEW.state NOT IN ('sealed', 'unsealed')",
    ),
    Guard(Case, frozen=IN_SEALED_STUDY, closed=IN_SEALED_STUDY),
    Guard(Response, frozen=OF_SEALED_CASE, closed=OF_SEALED_CASE),
    Guard(Record),
    Guard(AuditEvent, frozen=IN_SEALED_STUDY),
    Guard(Exclusion, closed=BACKDATED),
    Guard(
        Rater,
        frozen=IN_SEALED_STUDY,
        free=(
            *("state", "consented_at", "has_workbook", "finished_at", "erased"),
            *("name", "email", "address_changes", "specialty", "experience", "salt"),
        ),
    ),
    Guard(Assignment, free=("active", "answered", "done")),
    # A rater's own text can be erased, with or without its salt, and nothing else.
    Guard(
        Judgment,
        closed=RATING_IS_OVER,
        free=("salt", "text"),
        forbidden="NEW.salt NOT IN ('', OLD.salt) OR NEW.text <> ''",
    ),
]


def _refusals(guard: Guard, vendor: str) -> dict[str, str]:
    """For each kind of statement, the condition under which it is refused."""
    differs = "IS NOT" if vendor == "sqlite" else "IS DISTINCT FROM"
    fixed = [field.column for field in guard.model._meta.fields if field.name not in guard.free]
    changed = " OR ".join(f'NEW."{column}" {differs} OLD."{column}"' for column in fixed)
    frozen = guard.frozen.format(row="OLD")
    closed = guard.closed.format(row="NEW")
    refusals = {
        "INSERT": closed,
        "UPDATE": f"CASE WHEN {frozen} THEN {changed} OR {guard.forbidden} ELSE {closed} END",
        "DELETE": frozen,
    }
    if vendor == "sqlite":
        refusals["INSERT"] += _replaces(guard, "TRUE")
        refusals["UPDATE"] += _replaces(guard, "other.id <> OLD.id")
    return refusals


def _replaces(guard: Guard, is_another: str) -> str:
    """SQLite's OR REPLACE deletes a row that shares a unique key, and fires no DELETE trigger."""
    meta = guard.model._meta
    columns = {field.name: field.column for field in meta.fields}
    keys = [[field.name] for field in meta.fields if field.unique] + [list(key) for key in meta.unique_together]
    matches = [" AND ".join(f'other."{columns[name]}" = NEW."{columns[name]}"' for name in key) for key in keys]
    frozen = guard.frozen.format(row="other")
    return "".join(
        f" OR EXISTS (SELECT 1 FROM {meta.db_table} other WHERE {match} AND {is_another} AND {frozen})"
        for match in matches
    )


def _statements(guard: Guard, vendor: str) -> Iterator[str]:
    table = guard.model._meta.db_table
    for event, refused in _refusals(guard, vendor).items():
        name = f"{PREFIX}_{guard.model._meta.model_name}_{event.lower()}"
        if vendor == "sqlite":
            yield (
                f"CREATE TRIGGER {name} BEFORE {event} ON {table} WHEN {refused}"
                f" BEGIN SELECT RAISE(ABORT, '{MESSAGE}'); END"
            )
        else:
            yield _function(name, refused)
            yield f"CREATE TRIGGER {name} BEFORE {event} ON {table} FOR EACH ROW EXECUTE FUNCTION {name}()"
    if vendor != "sqlite":
        name = f"{PREFIX}_{guard.model._meta.model_name}_truncate"
        yield _function(name, f"EXISTS (SELECT 1 FROM {table} kept WHERE {guard.frozen.format(row='kept')})")
        yield f"CREATE TRIGGER {name} BEFORE TRUNCATE ON {table} EXECUTE FUNCTION {name}()"


def _function(name: str, refused: str) -> str:
    return (
        f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
        f" IF ({refused}) THEN RAISE integrity_constraint_violation USING MESSAGE = '{MESSAGE}'; END IF;"
        " IF TG_OP = 'DELETE' THEN RETURN OLD; END IF; RETURN NEW; END $$"
    )


def installed(using: str = "default") -> list[str]:
    connection = connections[using]
    if connection.vendor == "sqlite":
        query = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND name LIKE %s"
    else:
        query = "SELECT proname FROM pg_proc WHERE proname LIKE %s AND pg_function_is_visible(oid)"
    with connection.cursor() as cursor:
        cursor.execute(query, [f"{PREFIX}%"])
        return [name for (name,) in cursor.fetchall()]


def missing() -> set[str]:
    """The triggers that should be at work, and are not."""
    connection = connections["default"]
    statements = (text for guard in GUARDS for text in _statements(guard, connection.vendor))
    wanted = {text.split()[2] for text in statements if text.startswith("CREATE TRIGGER")}
    if connection.vendor == "sqlite":
        return wanted - set(installed())
    with connection.cursor() as cursor:
        cursor.execute("SELECT tgname FROM pg_trigger WHERE tgenabled IN ('O', 'A') AND pg_table_is_visible(tgrelid)")
        return wanted - {name for (name,) in cursor.fetchall()}


def lift(using: str = "default", **_: Any) -> None:
    connection = connections[using]
    drop = "DROP TRIGGER {}" if connection.vendor == "sqlite" else "DROP FUNCTION {} CASCADE"
    with transaction.atomic(using), connection.cursor() as cursor:
        for name in installed(using):
            cursor.execute(drop.format(name))


def install(using: str = "default", **_: Any) -> None:
    connection = connections[using]
    with transaction.atomic(using), connection.cursor() as cursor:
        lift(using)
        for guard in GUARDS:
            for statement in _statements(guard, connection.vendor):
                cursor.execute(statement)


@contextmanager
def lifted() -> Iterator[None]:
    """One transaction in which sealed rows may be written. No other connection sees the guards go."""
    with transaction.atomic():
        lift()
        yield
        # PostgreSQL cannot add a trigger to a table that has deferred checks pending.
        connections["default"].check_constraints()
        install()
