"""A spec's plan, spelled out for its own questions and conditions."""

from collections.abc import Sequence
from dataclasses import replace

from analysis.errors import InputError
from analysis.plan import ALL, Measurable, Plan, comparison_name, resolve_plan
from analysis.spec.design import Spec


def measurable_questions(spec: Spec) -> list[Measurable]:
    compared = tuple(comparison_name(*pair) for pair in spec.compared)
    return [
        replace(question.measurable(), comparisons=compared) if question.target == "pair" else question.measurable()
        for question in spec.asked
    ]


def plan_of(spec: Spec, predictors: Sequence[str], plan: Plan | None = None) -> Plan:
    """The spec's own plan, unless another is given."""
    questions = measurable_questions(spec)
    resolved = resolve_plan(plan or spec.plan, questions, spec.condition_names, predictors)
    asked_about = {each.name: each.comparisons for each in questions}
    for test in (resolved.primary, *(resolved.secondary or [])):
        if (comparisons := asked_about.get(test.question or "")) and test.comparison not in (ALL, *comparisons):
            raise InputError(f"The plan tests {test.comparison}, but raters are never shown that pair.")
    return resolved
