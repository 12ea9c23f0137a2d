"""Querysets that are turned into SQL once, for the few queries behind every judgment.

Django takes several times longer to compose one of these than the database takes to run it, which would triple the
time from saving an answer to seeing the next case. Nothing else needs this.
"""

from collections.abc import Callable, Iterable
from copy import copy
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Field, QuerySet

Arguments = ParamSpec("Arguments")
Row = TypeVar("Row")
LONGEST_LIST = 32  # each length of a list needs SQL of its own


class _Blank(Expression):
    """Stands in the SQL's parameters for a value that each call supplies."""

    def __init__(self, argument: int, index: int | None = None) -> None:
        super().__init__(Field())
        self.argument, self.index = argument, index

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "%s", (self,)

    def filled(self, arguments: tuple[Any, ...]) -> Any:
        value = arguments[self.argument]
        return value if self.index is None else value[self.index]


def prepared(compose: Callable[Arguments, Iterable[Row]]) -> Callable[Arguments, list[Row]]:
    """For a function that returns a queryset. The decorated function returns that queryset's rows.

    Its arguments are positional: integers, strings, or lists of them. It may only pass them to lookups,
    and a list of a foreign key's ids only as `case__pk__in`.
    """

    @cache
    def compiled(lengths: tuple[int | None, ...]) -> tuple[QuerySet[Any], Any, str, tuple[Any, ...]]:
        blanks = [
            _Blank(argument) if length is None else [_Blank(argument, index) for index in range(length)]
            for argument, length in enumerate(lengths)
        ]
        queryset: Any = compose(*blanks)  # type: ignore[call-arg, arg-type]
        compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, parameters = compiler.as_sql()
        converters = compiler.get_converters([column for column, _, _ in compiler.select[: compiler.col_count]])
        compiler.get_converters = lambda columns: converters  # they turn stored values into dates, JSON and so on
        return queryset, compiler, sql, parameters

    @wraps(compose)
    def rows(*arguments: Arguments.args, **named: Arguments.kwargs) -> list[Row]:
        lengths = tuple(len(value) if isinstance(value, list) else None for value in arguments)
        if named or not all(length is None or 0 < length <= LONGEST_LIST for length in lengths):
            return list(compose(*arguments, **named))
        shared_queryset, shared_compiler, sql, parameters = compiled(lengths)
        values = [each.filled(arguments) if isinstance(each, _Blank) else each for each in parameters]
        # Threads share what was compiled, so each call runs copies, on its own thread's connection.
        queryset, compiler = shared_queryset.all(), copy(shared_compiler)
        compiler.connection, compiler.as_sql = connections[DEFAULT_DB_ALIAS], lambda: (sql, values)
        vars(queryset.query)["get_compiler"] = lambda *_, **__: compiler
        return list(queryset)

    return rows
