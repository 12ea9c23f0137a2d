"""What every table of a spec shares: strict settings, in any spelling of their names."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from analysis.tables import name_key, valid_text

Text = Annotated[str, Field(max_length=20_000), AfterValidator(valid_text)]
Name = Annotated[str, Field(min_length=1, max_length=100), AfterValidator(valid_text)]


def limit(section: type[BaseModel], setting: str, kind: Literal["ge", "le", "max_length"]) -> Any:
    """A setting's bound, or None, so that a form need not repeat it."""
    bounds = [getattr(rule, kind) for rule in section.model_fields[setting].metadata if hasattr(rule, kind)]
    return (max if kind == "ge" else min)(bounds, default=None)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, allow_inf_nan=False, serialize_by_alias=True
    )

    @model_validator(mode="before")
    @classmethod
    def _any_spelling(cls, given: Any) -> Any:
        """`Max Tokens` and `max-tokens` both mean `max_tokens`."""
        if not isinstance(given, dict):
            return given
        known = {name_key(field.alias or name): field.alias or name for name, field in cls.model_fields.items()}
        spelled = {known.get(name_key(str(key).replace("-", "")), key): value for key, value in given.items()}
        if len(spelled) < len(given):
            raise ValueError("a setting is given twice, in two spellings")
        return spelled
