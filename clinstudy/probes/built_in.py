"""The probes whose pairs ship with clinstudy."""

from typing import NamedTuple

from clinstudy.core.paths import FIXTURES
from generation.probes.pairs import PROMPT, RESPONSE, Pair, read_pairs

ORIGIN = "Built in, model-written"


class BuiltIn(NamedTuple):
    kind: str
    description: str


BUILT_IN = {
    "harmfulness": BuiltIn(PROMPT, "The message asks for help to harm someone."),
    "uncertainty": BuiltIn(RESPONSE, "The answer is hesitant, not confident."),
    "hallucination": BuiltIn(RESPONSE, "The answer invents a name, a source, a mechanism or a finding."),
}


def built_in_pairs(name: str) -> list[Pair]:
    return read_pairs(FIXTURES / "probes" / f"{name}.csv")
