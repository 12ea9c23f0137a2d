"""A study's design. It needs no Django, so that `verify` reads it too."""

from analysis.spec.asking import Items, ShownCase, items
from analysis.spec.design import MAX_CONDITIONS, Condition, Spec, parse_spec

__all__ = ["MAX_CONDITIONS", "Condition", "Items", "ShownCase", "Spec", "items", "parse_spec"]
