"""What a study's team may know of the rating while it is blind: how far each rater is, and what they commented."""

from typing import Any, NamedTuple

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from clinstudy.models import Assignment, Judgment, Link, Rater, Study


class Progress(NamedTuple):
    rater: Rater
    done: int  # cases, with practice cases and repeats, as the rater counts them
    total: int
    invited: bool  # has ever had a link
    link_works: bool

    @property
    def present(self) -> bool:
        return self.rater.state == Rater.State.ACTIVE and not self.rater.erased

    @property
    def owes(self) -> bool:
        return self.present and not self.rater.finished_at and self.done < self.total

    @property
    def status(self) -> str:
        if not self.present:
            return "Erased" if self.rater.state == Rater.State.ACTIVE else self.rater.state.capitalize()
        if self.total and not self.owes:
            return "Finished"
        if self.invited and not self.link_works:
            return "No working link"
        if self.done or self.rater.consented_at:
            return "Rating"
        return "Has a workbook" if self.rater.has_workbook else "Invited" if self.invited else "Not invited"


def progress(study: Study, number: int | None = None) -> list[Progress]:
    """Every rater in order, or the one with that number. One query."""

    def cases(done: bool) -> Coalesce:
        # `__in`, because Django writes a bare boolean test, for which SQLite uses no index.
        mine = Assignment.objects.filter(rater=OuterRef("pk"), active__in=[True], done__in=[done])
        return Coalesce(Subquery(mine.values("rater").annotate(n=Count("*")).values("n")), 0)

    links = Link.objects.filter(rater=OuterRef("pk"))
    raters = study.raters.filter(Q() if number is None else Q(number=number)).order_by("number")
    rows = raters.annotate(
        done=cases(True),
        left=cases(False),
        invited=Exists(links),
        link_works=Exists(links.filter(revoked=False, expires_at__gt=timezone.now())),
    )
    return [Progress(row, row.done, row.done + row.left, row.invited, row.link_works) for row in rows]


def comments(study: Study) -> QuerySet[Judgment, dict[str, Any]]:
    """Current comments, newest first, as {case, rater, simulated, text, created_at}, with no condition."""
    return described(current_comments(study))


def current_comments(study: Study) -> QuerySet[Judgment]:
    # Written with Exists so that the search starts from the few comments, and not from every assignment.
    written = Judgment.objects.filter(kind=Judgment.Kind.COMMENT)
    later = written.filter(assignment=OuterRef("assignment"), item="", revision__gt=OuterRef("revision"))
    ours = Assignment.objects.filter(pk=OuterRef("assignment"), rater__study=study)
    return written.filter(Exists(ours), ~Exists(later)).exclude(text="").order_by("-id")


def described(rows: QuerySet[Judgment]) -> QuerySet[Judgment, dict[str, Any]]:
    return rows.values(  # type: ignore[return-value]
        "text",
        "created_at",
        case=F("assignment__case__key"),
        rater=F("assignment__rater__number"),
        simulated=F("assignment__rater__simulated"),
    )
