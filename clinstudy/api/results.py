"""Results and exports. Each is refused until the study is unsealed."""

from io import BytesIO
from pathlib import PurePosixPath
from typing import Any

from django.http import FileResponse, Http404

from analysis.bundle.passages_table import PASSAGES
from analysis.exports import RATINGS
from clinstudy.access.roles import require_admin
from clinstudy.api.routes import DOCUMENT, FILE, MEMBER, STUDY, Call, Routes
from clinstudy.api.shapes import JobStatus, flag, shape, texts
from clinstudy.core.states import UNSEALED, require
from clinstudy.models import Job
from clinstudy.results import downloads
from clinstudy.results.export import BUNDLE
from clinstudy.results.seal_record import manifest_bytes
from clinstudy.results.study_results import report, study_results

route = Routes("Results")

Naming = shape("Naming", names=flag("Raters' names in place of pseudonyms. For admins only."))


def _names(call: Call) -> bool:
    if call.given["names"]:
        require_admin(call.member)
    return call.given["names"]


@route("GET", STUDY + "results/", MEMBER, takes=Naming, gives=DOCUMENT)
def get_results(call: Call) -> dict[str, Any]:
    """Every statistic: what results.json holds. `primary.sentence` is the headline"""
    return study_results(call.study, names=_names(call))


@route("GET", STUDY + "files/", MEMBER, gives=shape("Files", files=texts()))
def list_files(call: Call) -> dict[str, list[str]]:
    """The names of the tables, figures, report and bundle"""
    return {"files": [*report(call.study).file_names, RATINGS, PASSAGES, BUNDLE]}


@route("GET", STUDY + "files/<path:name>", MEMBER, takes=Naming, gives=FILE)
def download_file(call: Call, name: str) -> FileResponse:
    """Download one of those files, or the prepared `export.zip`, on the record"""
    file = downloads.download(call.study, name, call.actor, names=_names(call))
    return FileResponse(file, as_attachment=True, filename=PurePosixPath(name).name)


@route("GET", STUDY + "manifest.json", MEMBER, gives=FILE)
def download_manifest(call: Call) -> FileResponse:
    """The manifest's exact bytes, whose SHA-256 is the fingerprint"""
    require(call.study, UNSEALED)
    return FileResponse(BytesIO(manifest_bytes(call.study)), as_attachment=True, filename="manifest.json")


@route("POST", STUDY + "export/", MEMBER, takes=Naming, gives=JobStatus, status=202)
def prepare_export(call: Call) -> Job:
    """Pack every file into `export.zip`, in the background"""
    return downloads.start_export(call.study, call.actor, call.user, names=_names(call))


@route("GET", STUDY + "export/", MEMBER, takes=Naming, gives=JobStatus)
def get_export(call: Call) -> Job:
    """How far the export of the present results is"""
    require(call.study, UNSEALED)
    job = downloads.latest_export(call.study, names=_names(call))
    if job is None:
        raise Http404
    return job
