"""What a study's questions need of its cases."""

from clinstudy.models import Study
from clinstudy.studies.spec_edits import asks_about


def unmet_needs(study: Study) -> list[str]:
    return [problem for problem in (rubric_problem(study), _source_problem(study)) if problem]


def rubric_problem(study: Study) -> str:
    """A score is a share of a rubric's positive points, so every kept case must have some."""
    if not asks_about(study.spec, "criterion"):
        return ""
    missing, pointless = [], []
    for key, rubric in study.cases.filter(dropped="").order_by("id").values_list("key", "rubric").iterator():
        if not rubric:
            missing.append(key)
        elif all(line["points"] <= 0 for line in rubric):
            pointless.append(key)
    remedy = "Add rubrics, or drop those cases."
    if missing:
        return f"Rubrics are missing ({len(missing):,}), such as that of case {missing[0]!r}. {remedy}"
    if pointless:
        return (
            f"Rubrics with no positive points give no score ({len(pointless):,}), such as that of case"
            f" {pointless[0]!r}. {remedy}"
        )
    return ""


def _source_problem(study: Study) -> str:
    """Where only some cases lack a source, the review flags each."""
    reading = [question.key for question in study.spec.questions if question.reads_sources]
    kept = study.cases.filter(dropped="")
    if not reading or not kept.exists() or any(kept.values_list("sources", flat=True).iterator()):
        return ""
    return (
        f"The question {reading[0]!r} asks for omissions from a source, but no case has one."
        " Upload the file again with a column named source, or turn omissions off in that question."
    )
