"""The types of question that there are."""

from functools import reduce
from operator import or_
from typing import Annotated, Any, TypeVar

from pydantic import GetPydanticSchema, SerializeAsAny, TypeAdapter, WrapValidator

from analysis.questions.base import Question

DEFAULT_TYPE = "preference"  # so that a spec which names no type keeps its meaning
TYPES: dict[str, type[Question]] = {}
Type = TypeVar("Type", bound=type[Question])


def register(question_type: Type) -> Type:
    if any(other.kind == question_type.kind for other in TYPES.values()):
        raise ValueError(f"Another type already stores its answers as {question_type.kind!r}.")
    TYPES[_name_of(question_type)] = question_type
    return question_type


def _name_of(question_type: type[Question]) -> str:
    return question_type.model_fields["type"].default


def erasable_kinds() -> list[str]:
    return [each.kind for each in TYPES.values() if each.erasable]


def spec_types() -> dict[str, type[Question]]:
    return {name: each for name, each in TYPES.items() if each.in_specs}


def _of_its_type(given: Any, _: Any) -> Question:
    """A union keyed on `type`, whose members are looked up on each use, so that registering a type is all it takes."""
    if isinstance(given, Question):
        return given
    if not isinstance(given, dict):
        raise ValueError("a question must be a table of settings")
    name = next((value for key, value in given.items() if str(key).strip().casefold() == "type"), DEFAULT_TYPE)
    if not isinstance(name, str) or (name := name.strip().casefold()) not in spec_types():
        raise ValueError(f"a question's type must be one of {', '.join(spec_types())}")
    settings = {key: value for key, value in given.items() if str(key).strip().casefold() != "type"}
    return TYPES[name].model_validate(settings)


def _json_schema(_: Any, handler: Any) -> Any:
    return handler(TypeAdapter(reduce(or_, spec_types().values())).core_schema)


AnyQuestion = Annotated[
    SerializeAsAny[Question], WrapValidator(_of_its_type), GetPydanticSchema(get_pydantic_json_schema=_json_schema)
]
