"""An admin's workbook pages: downloading a rater's file, and taking one back."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_http_methods, require_POST

from clinstudy.access.decorators import study_view
from clinstudy.access.roles import ADMIN
from clinstudy.models import Member, Rater
from clinstudy.models.workbooks import Upload
from clinstudy.workbooks.pages import download, return_page


@study_view(ADMIN)
@require_POST
def raters_workbook(request: HttpRequest, member: Member, number: int) -> HttpResponseBase:
    return download(get_object_or_404(member.study.raters, number=number), member.actor)


@study_view(ADMIN)
@require_http_methods(["GET", "POST"])
def returned_workbooks(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    applied = Upload.objects.filter(handout__rater__study=study).exclude(applied_at=None)
    context = {
        "study": study,
        "member": member,
        "raters": study.raters.filter(state=Rater.State.ACTIVE).order_by("number"),
        "uploads": applied.select_related("handout__rater")
        .defer("contents", "handout__shown", "handout__bases")
        .order_by("-id")[:100],
    }
    return return_page(request, "workbooks/admin.html", context, study, member.actor, None)
