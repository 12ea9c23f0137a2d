"""The method's version, and what each version changed in the results. The changes are data, in corrections.toml."""

import tomllib
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Literal, TypedDict

from pydantic import BaseModel, ConfigDict, Field

Circumstance = Literal["withdrawal", "withdrawal of all", "probes"]


class Method(TypedDict):
    """As a manifest, a closing record and results.json name it."""

    version: int
    release: str


class Correction(BaseModel):
    """One change to the results. docs/formats.md says how a result is named."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    version: int = Field(ge=2)  # the first version of the method to have it
    reason: str
    changed: tuple[str, ...] = ()  # values that are now computed otherwise
    added: tuple[str, ...] = ()  # fields and rows that earlier results lack
    removed: tuple[str, ...] = ()  # fields and rows that are no longer computed
    where: dict[str, tuple[str, ...]] = {}  # only in rows whose field has one of these values
    when: Circumstance | None = None  # only in studies where this happened


class History(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    wording: tuple[str, ...]
    labels: tuple[str, ...]
    corrections: tuple[Correction, ...]

    @property
    def version(self) -> int:
        return max((correction.version for correction in self.corrections), default=1)

    def is_wording(self, name: str) -> bool:
        return any(f".{name}".endswith(f".{ending}") for ending in self.wording)

    def since(self, version: int, circumstances: set[Circumstance]) -> list[Correction]:
        """The corrections that came after `version`, and that concern a study in these circumstances."""
        return [each for each in self.corrections if each.version > version and each.when in (None, *circumstances)]


HISTORY = History.model_validate(tomllib.loads(Path(__file__).with_name("corrections.toml").read_text("utf-8")))
FIRST_METHOD = Method(version=1, release="0.1.0")  # whose records name none


def current_method() -> Method:
    return Method(version=HISTORY.version, release=installed_version("clinstudy"))
