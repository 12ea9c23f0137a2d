"""What each of a rater's cases asks."""

from collections.abc import Iterable

from analysis.spec import Items, ShownCase, Spec, items
from clinstudy.models import Assignment, Case


def items_by_position(spec: Spec, assignments: Iterable[Assignment]) -> dict[int, Items]:
    """Rubrics are long, so they are read only in a study that asks about their lines."""
    assignments, criteria = list(assignments), {}
    if any(question.target == "criterion" for question in spec.questions):
        rubrics = Case.objects.filter(pk__in={each.case_id for each in assignments}).values_list("pk", "rubric")
        criteria = {case: len(rubric) for case, rubric in rubrics}
    return {
        each.position: items(spec, ShownCase(each.conditions, criteria.get(each.case_id, 0))) for each in assignments
    }
