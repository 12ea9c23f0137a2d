"""The results page and its downloads."""

from functools import wraps
from io import BytesIO
from pathlib import PurePosixPath
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import FileResponse, Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.safestring import mark_safe
from django.views.decorators.http import require_POST

from analysis.bundle.archive import RESULTS
from analysis.exports import report_fragment
from analysis.report.html import STYLESHEET
from clinstudy.access.decorators import View, study_view
from clinstudy.access.roles import ADMIN
from clinstudy.console.receipts import receipts_of
from clinstudy.core.states import UNSEALED
from clinstudy.models import Job, Member
from clinstudy.results import downloads, stored_files
from clinstudy.results.seal_record import manifest_bytes
from clinstudy.results.study_results import report


def once_unsealed(view: View) -> View:
    @wraps(view)
    def checked(request: HttpRequest, member: Member, **arguments: Any) -> HttpResponseBase:
        if member.study.state != UNSEALED:
            return render(request, "results/closed.html", {"study": member.study, "member": member}, status=409)
        return view(request, member, **arguments)

    return checked


def _wants_names(request: HttpRequest, member: Member) -> bool:
    wanted = request.GET.get("names") == "1"
    if wanted and member.role != ADMIN:
        raise PermissionDenied("Only an admin of this study may see the raters' names.")
    return wanted


def _names_query(names: bool) -> str:
    return "?names=1" if names else ""


def _export_context(member: Member, names: bool) -> dict[str, Any]:
    job = downloads.latest_export(member.study, names=names)
    return {"study": member.study, "member": member, "names": names, "query": _names_query(names), "job": job}


@study_view()
@once_unsealed
def results(request: HttpRequest, member: Member) -> HttpResponse:
    study, names = member.study, _wants_names(request, member)
    if stored_files.is_large(study):
        job = stored_files.file_job(study, RESULTS, names, retry=request.method == "POST")
        if request.method == "POST":
            return redirect(request.get_full_path())
        if job.state != Job.State.DONE:
            waiting = {"study": study, "member": member, "job": job, "has_worker": stored_files.has_worker()}
            return render(request, "results/computing.html", waiting, status=202)
    current = report(study, names=names)
    naming = {"names": "1"} if names else {}
    body = report_fragment(
        current.results,
        lambda key: reverse("figure", args=[study.slug, key]),
        lambda chosen: reverse("result-cases", args=[study.slug], query={**chosen, **naming}),
    )
    context = _export_context(member, names) | {
        "report": mark_safe(body),
        "further_files": [name for name in current.file_names if "/" in name],
        "bundle_on_request": downloads.bundle_on_request(study),
        "receipts": receipts_of(study),
    }
    return render(request, "results/results.html", context)


@study_view()
@once_unsealed
def figure(request: HttpRequest, member: Member, key: str) -> HttpResponse:
    current, name = report(member.study), f"figures/{key}.svg"
    if name not in current.file_names:
        raise Http404
    return HttpResponse(current.figure(name), content_type="image/svg+xml")


@study_view()
@once_unsealed
def download(request: HttpRequest, member: Member, name: str) -> FileResponse:
    try:
        file = downloads.download(member.study, name, member.actor, names=_wants_names(request, member))
    except downloads.NoSuchFile as error:
        raise Http404 from error
    return FileResponse(file, as_attachment=True, filename=f"{member.study.slug}-{PurePosixPath(name).name}")


@study_view()
@once_unsealed
def manifest(request: HttpRequest, member: Member) -> FileResponse:
    """The exact bytes, so that any SHA-256 tool gives the fingerprint."""
    content = BytesIO(manifest_bytes(member.study))
    return FileResponse(content, as_attachment=True, filename=f"{member.study.slug}-manifest.json")


@study_view()
@once_unsealed
def export(request: HttpRequest, member: Member) -> HttpResponse:
    return render(request, "results/export.html", _export_context(member, _wants_names(request, member)))


@study_view()
@once_unsealed
@require_POST
def prepare_export(request: HttpRequest, member: Member) -> HttpResponse:
    names = _wants_names(request, member)
    downloads.start_export(member.study, member.actor, request.user, names=names)
    return redirect(reverse("export", args=[member.study.slug]) + _names_query(names))


def stylesheet(request: HttpRequest) -> HttpResponse:
    """The report's styles live with the report, outside Django."""
    return HttpResponse(STYLESHEET.read_bytes(), content_type="text/css", headers={"Cache-Control": "max-age=3600"})
