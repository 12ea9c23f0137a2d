"""What a study's team may know of the rating while it is blind: how far each rater is, and what they commented."""

from collections import Counter
from typing import Any, NamedTuple

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from analysis.questions import Comment, erasable_kinds
from analysis.questions.base import ABSTAIN, NOT_APPLICABLE
from clinstudy.core.exclusions import excluded_cases, excluded_raters
from clinstudy.models import Assignment, Judgment, Link, Rater, Study


class Progress(NamedTuple):
    rater: Rater
    done: int  # cases, with practice cases and repeats, as the rater counts them
    total: int
    invited: bool  # has ever had a link
    link_works: bool
    revoked: bool  # every link that they have had was ended, and did not just expire
    excluded: bool

    @property
    def present(self) -> bool:
        return self.rater.state == Rater.State.ACTIVE and not self.rater.erased

    @property
    def owes(self) -> bool:
        return self.present and not self.rater.finished_at and self.done < self.total

    @property
    def to_invite(self) -> bool:
        """Whom inviting everyone writes to."""
        return self.present and not (self.invited or self.excluded or self.rater.simulated)

    @property
    def to_remind(self) -> bool:
        """Whom a reminder may go to. It carries a new link, so never to someone whose links were revoked."""
        return self.owes and self.invited and not (self.revoked or self.excluded or self.rater.simulated)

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
        if self.rater.has_workbook:
            return "Has a workbook"
        return "Invited" if self.invited else "Not invited"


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
        revoked=Exists(links) & ~Exists(links.filter(revoked=False)),
        excluded=Q(number__in=excluded_raters(study)),
    )
    return [
        Progress(row, row.done, row.done + row.left, row.invited, row.link_works, row.revoked, row.excluded)
        for row in rows
    ]


class LinkUse(NamedTuple):
    number: int
    mailed: bool
    works: bool
    answers: int  # saved through it, counting each change


def links_of(rater: Rater) -> list[LinkUse]:
    saved = dict(Judgment.objects.filter(assignment__rater=rater).values_list("link").annotate(Count("id")))
    return [
        LinkUse(number, link.mailed, not link.revoked and link.expires_at > timezone.now(), saved.get(link.pk, 0))
        for number, link in enumerate(rater.links.order_by("id"), 1)
    ]


def _told_apart(rater: Rater, names: Counter[str]) -> str:
    if not rater.name:
        return rater.pseudonym
    return f"{rater.name} ({rater.pseudonym})" if names[rater.name] > 1 else rater.name


def unfinished_rating(study: Study) -> list[str]:
    """What is still to be rated, a sentence each. Excluded raters and cases count for nothing."""
    everyone = progress(study)
    rows = [row for row in everyone if not row.excluded]
    per_case, planned = study.spec.rating.raters_per_case, study.spec.plan.planned_raters
    # With teams, the cases that someone left by making their ratings final are now another rater's.
    unfinished = [row for row in rows if (row.owes if per_case else row.present and row.done < row.total)]
    names = Counter(row.rater.name for row in everyone)
    found = [
        f"{_told_apart(row.rater, names)} has not finished {row.total - row.done:,} of their cases"
        + (", and has a workbook that may hold more judgments." if row.rater.has_workbook else ".")
        for row in unfinished
    ]
    unrated = _cases_short_of(study, 1, rows)
    if unrated:
        found.append(f"Cases that no rater has finished: {unrated:,}.")
    if per_case and (short := _cases_short_of(study, per_case, rows) - unrated):
        found.append(f"Cases that have been rated, but by fewer than {per_case} raters: {short:,}.")
    counted = sum(row.present or 0 < row.done == row.total for row in rows)
    if planned and counted < planned:
        found.append(f"The plan names {planned} raters, and the study has {counted}.")
    return found


def _cases_short_of(study: Study, wanted: int, raters: list[Progress]) -> int:
    """How many scored cases fewer than `wanted` of these raters have finished."""
    excluded = excluded_cases(study)
    scored = study.cases.filter(dropped="", practice=False).exclude(id__in=excluded)
    done = Assignment.objects.filter(active__in=[True], done__in=[True], repeat=False)
    # Early on it is quicker to list what is finished, and later to look for enough finished assignments per case.
    if sum(row.done for row in raters) < 8 * study.cases.count():
        by_case = done.filter(rater__in=[row.rater.pk for row in raters]).values("case").annotate(n=Count("*"))
        return scored.exclude(id__in=by_case.filter(n__gte=wanted).values("case")).count()
    theirs = done.filter(case=OuterRef("pk")).exclude(rater__number__in=excluded_raters(study))
    return scored.exclude(Exists(theirs[wanted - 1 :])).count()


def comments(study: Study) -> QuerySet[Judgment, dict[str, Any]]:
    """Current comments and text answers, newest first, as {case, rater, simulated, item, text, created_at}."""
    return described(current_comments(study))


def current_comments(study: Study) -> QuerySet[Judgment]:
    # Written with Exists so that the search starts from the few comments, and not from every assignment.
    written = Judgment.objects.filter(kind__in=erasable_kinds()).exclude(
        ~Q(kind=Comment.kind), text__in=(ABSTAIN, NOT_APPLICABLE.value)
    )
    ours = Assignment.objects.filter(pk=OuterRef("assignment"), rater__study=study)
    if study.spec.consent.on_withdrawal == "exclude":
        ours = ours.exclude(rater__state=Rater.State.WITHDRAWN)
    return written.filter(Exists(ours)).exclude(text="").order_by("-id")  # a replaced comment has no text


def described(rows: QuerySet[Judgment]) -> QuerySet[Judgment, dict[str, Any]]:
    return rows.values(  # type: ignore[return-value]
        "text",
        "item",
        "created_at",
        case=F("assignment__case__key"),
        rater=F("assignment__rater__number"),
        simulated=F("assignment__rater__simulated"),
    )
