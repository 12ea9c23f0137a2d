"""The workbook pages. A rater and an admin go through the same steps, each in their own frame."""

from io import BytesIO
from typing import Any

from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from analysis.errors import InputError
from clinstudy.access.decorators import study_view
from clinstudy.access.roles import ADMIN
from clinstudy.middleware import status_of
from clinstudy.models import Member, Rater, Study
from clinstudy.models.workbooks import Upload
from clinstudy.rating.entry import rater_view
from clinstudy.rating.views import frame
from clinstudy.workbooks import returning
from clinstudy.workbooks.handing_out import export_workbook, file_name
from clinstudy.workbooks.reading import Problems


def download(rater: Rater, actor: str) -> FileResponse:
    return FileResponse(BytesIO(export_workbook(rater, actor)), as_attachment=True, filename=file_name(rater))


@rater_view
@require_http_methods(["GET", "POST"])
def own_workbook(request: HttpRequest, rater: Rater) -> HttpResponseBase:
    if not rater.consented_at:
        return redirect("rate-home", rater.study.slug)
    if "download" in request.POST:
        return download(rater, rater.actor)
    return _returning(request, "workbooks/rater.html", frame(rater), rater.study, rater.actor, rater)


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
    return _returning(request, "workbooks/admin.html", context, study, member.actor, None)


def _returning(
    request: HttpRequest, template: str, context: dict[str, Any], study: Study, actor: str, rater: Rater | None
) -> HttpResponse:
    upload, status = None, 200
    try:
        if file := request.FILES.get("file"):
            upload = returning.receive(study, file, actor, rater)
        elif "upload" in request.POST:
            upload = returning.find_upload(study, request.POST["upload"], rater)
            choice = request.POST.get("on_conflict")
            found = returning.apply(upload, actor, choice, request.POST.get("token") or "none shown")
            upload, context["saved"] = None, found.summary(choice)  # Sending the form again changes nothing.
        elif request.method == "POST":
            raise InputError("Choose the workbook's file first.")
    except InputError as error:
        context["problems"], status = error.problems if isinstance(error, Problems) else [str(error)], status_of(error)
    if upload:
        context |= {"upload": upload, "preview": returning.preview(upload), "own": rater is not None}
    return render(request, template, context, status=status)
