"""Which cases and raters are out of the analysis. `lifecycle.exclusion` changes that."""

from operator import attrgetter

from analysis.exclusions import in_force
from clinstudy.models import Case, Exclusion, Rater, Study

MAX_REASON = 2000


def standing(study: Study, **about: Case | Rater) -> list[Exclusion]:
    """The exclusions in force: all of them, or that of one `case` or `rater`."""
    unread = ("case__messages", "case__rubric", "case__sources")
    log = study.exclusions.filter(**about).select_related("case", "rater").defer(*unread)
    return in_force(log.order_by("id"), attrgetter("case_id", "rater_id"), attrgetter("lifted"))


def excluded_cases(study: Study) -> set[int]:
    """Their row ids."""
    return {row.case_id for row in standing(study) if row.case_id}


def excluded_raters(study: Study) -> set[int]:
    """Their numbers."""
    return {row.rater.number for row in standing(study) if row.rater}
