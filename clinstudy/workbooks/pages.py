"""A rater's workbook page. An admin goes through the same steps, in the console's frame."""

from io import BytesIO
from typing import Any

from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from analysis.errors import InputError
from clinstudy.core.middleware import status_of
from clinstudy.models import Rater, Study
from clinstudy.rating.authentication import rater_view
from clinstudy.rating.pages import frame
from clinstudy.workbooks import uploads
from clinstudy.workbooks.handouts import export_workbook, file_name
from clinstudy.workbooks.reader import Problems


def download(rater: Rater, actor: str) -> FileResponse:
    return FileResponse(BytesIO(export_workbook(rater, actor)), as_attachment=True, filename=file_name(rater))


@rater_view
@require_http_methods(["GET", "POST"])
def own_workbook(request: HttpRequest, rater: Rater) -> HttpResponseBase:
    if not rater.consented_at:
        return redirect("rate-home", rater.study.slug)
    if "download" in request.POST:
        return download(rater, rater.actor)
    return return_page(request, "workbooks/rater.html", frame(rater), rater.study, rater.actor, rater)


def return_page(
    request: HttpRequest, template: str, context: dict[str, Any], study: Study, actor: str, rater: Rater | None
) -> HttpResponse:
    upload, status = None, 200
    try:
        if file := request.FILES.get("file"):
            upload = uploads.receive(study, file, actor, rater)
        elif "upload" in request.POST:
            upload = uploads.find_upload(study, request.POST["upload"], rater)
            choice = request.POST.get("on_conflict")
            found = uploads.apply(upload, actor, choice, request.POST.get("token") or "none shown")
            upload, context["saved"] = None, found.summary(choice)  # Sending the form again changes nothing.
        elif request.method == "POST":
            raise InputError("Choose the workbook's file first.")
    except InputError as error:
        context["problems"], status = error.problems if isinstance(error, Problems) else [str(error)], status_of(error)
    if upload:
        context |= {"upload": upload, "preview": uploads.preview(upload), "own": rater is not None}
    return render(request, template, context, status=status)
