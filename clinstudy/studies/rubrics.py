"""Giving rubrics to cases that a draft already has, such as those that came with uploaded responses."""

from collections.abc import Iterable
from typing import Any

from analysis.errors import InputError
from analysis.tables import Notify, id_key, ignore
from clinstudy.core import audit
from clinstudy.core.states import DRAFT, editing, require
from clinstudy.models import Case, Study
from clinstudy.studies.conversations import spoken


def add_rubrics(study: Study, files: Iterable[Any], actor: str, notify: Notify = ignore) -> int:
    """Takes them from case files, by the cases' names, and ignores the files' other cases. Returns how many it took."""
    from clinstudy.studies.healthbench import merge_repeats, read_cases

    require(study, DRAFT)
    known = {id_key(case.key): case for case in study.cases.only("study", "key", "messages", "attributes")}
    changed = []
    for found in merge_repeats(each for each in read_cases(files, notify=notify) if id_key(each.key) in known):
        case = known[id_key(found.key)]
        if case.messages and spoken(case.messages) != spoken(found.messages):
            raise InputError(f"{found.source}: the study's case {case.key[:60]!r} has another prompt.")
        if found.rubric:
            case.rubric = found.rubric
            case.attributes = found.attributes | case.attributes  # such as the theme, by which scores are reported
            changed.append(case)
    if not changed:
        raise InputError("These files have no rubric for any of the study's cases, which are matched by their names.")
    with editing(study):
        Case.objects.bulk_update(changed, ["rubric", "attributes"], batch_size=200)
        audit.record(study, actor, "rubrics added", cases=len(changed))
    return len(changed)
