"""Which cases and raters are out of the analysis. `lifecycle.exclusion` changes that."""

from clinstudy.models import Exclusion, Study

MAX_REASON = 2000


def standing(study: Study) -> list[Exclusion]:
    """The exclusions in force."""
    rows = study.exclusions.select_related("case", "rater").defer("case__messages", "case__rubric").order_by("id")
    return [row for row in {(row.case_id, row.rater_id): row for row in rows}.values() if not row.lifted]
