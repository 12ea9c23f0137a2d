"""What each of a rater's cases asks."""

from collections.abc import Iterable

from analysis.layouts import LETTERS
from analysis.questions import Item
from analysis.spec import Items, ShownCase, Spec, items
from clinstudy.models import Assignment, Case, Response


def items_by_position(spec: Spec, assignments: Iterable[Assignment]) -> dict[int, Items]:
    assignments = list(assignments)
    cases = {each.case_id for each in assignments}
    criteria, pairs = rubric_lengths(spec, cases), {}
    if spec.rating.pairs != "all":
        pairs = dict(Case.objects.filter(pk__in=cases).values_list("pk", "pairs"))
    return {
        each.position: items(
            spec, ShownCase(each.conditions, criteria.get(each.case_id, 0), pairs.get(each.case_id, ()))
        )
        for each in assignments
    }


def texts_of(assignment: Assignment, item: Item) -> list[str]:
    """Those that an item's passages may lie in: its response, and then the case's sources."""
    condition = assignment.conditions[LETTERS.index(item.letters)]
    response = Response.objects.filter(case=assignment.case_id, condition=condition)
    text, sources = response.values_list("text", "case__sources").get()
    return [text, *(source["text"] for source in sources)]


def rubric_lengths(spec: Spec, cases: Iterable[int]) -> dict[int, int]:
    """By the case's id. Rubrics are long, so they are read only in a study that asks about their lines."""
    if all(question.target != "criterion" for question in spec.questions):
        return {}
    return {case: len(rubric) for case, rubric in Case.objects.filter(pk__in=cases).values_list("pk", "rubric")}
