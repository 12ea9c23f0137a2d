"""The Excel round trip, for an admin and for the rater. A preview names cells, and shows no stored answer."""

from typing import Any

from django.http import FileResponse
from rest_framework.fields import BooleanField, CharField, ChoiceField, IntegerField

from clinstudy.api.raters import ONE, numbered
from clinstudy.api.routes import ADMIN, FILE, RATER, STUDY, Call, Routes
from clinstudy.api.shapes import File, shape, text, texts
from clinstudy.models import Rater
from clinstudy.models.workbooks import Upload
from clinstudy.rating.judgment_log import require_consent
from clinstudy.workbooks import uploads
from clinstudy.workbooks.pages import download

route = Routes("Workbooks")

Preview = shape(
    "WorkbookPreview",
    upload=CharField(),
    applied=BooleanField(),
    **{name: IntegerField() for name in ("rater", "new", "changed", "unchanged")},
    conflicts=texts("The cells whose stored answer may be the newer one."),
    withheld=texts("The cells that are left out, because the caller may not read or change their stored answer."),
    doubtful=texts("The cells that a spreadsheet may have completed from a shorter answer, such as 2 to 2,5."),
    hidden=texts("The cells that do not count, because an earlier answer does not call for their question."),
    token=CharField(help_text="Send it back with `on_conflict`, so that only these conflicts are settled."),
)
Apply = shape("ApplyWorkbook", on_conflict=ChoiceField(uploads.ON_CONFLICT, required=False), token=text())


def _described(upload: Upload, found: uploads.Preview) -> dict[str, Any]:
    return {
        "upload": upload.digest,
        "applied": upload.applied_at is not None,
        "rater": upload.handout.rater.number,
        "new": len(found.new),
        "changed": len(found.changed),
        "unchanged": found.unchanged,
        "conflicts": [conflict.entry.cell for conflict in found.conflicts],
        "withheld": found.withheld,
        "doubtful": [*found.doubtful, *found.repeated],
        "hidden": found.hidden,
        "token": found.token,
    }


def _receive(call: Call, rater: Rater | None = None) -> dict[str, Any]:
    upload = uploads.receive(call.study, call.given["file"], call.actor, rater)
    return _described(upload, uploads.preview(upload))


def _apply(call: Call, name: str, rater: Rater | None = None) -> dict[str, Any]:
    upload = uploads.find_upload(call.study, name, rater)
    return _described(upload, uploads.apply(upload, call.actor, call.given.get("on_conflict"), call.given["token"]))


@route("POST", ONE + "workbook/", ADMIN, gives=FILE)
def export_workbook(call: Call, number: int) -> FileResponse:
    """Hand out a rater's workbook, with none of their answers in it"""
    return download(numbered(call, number), call.actor)


@route("POST", STUDY + "workbooks/", ADMIN, takes=File, gives=Preview)
def upload_workbook(call: Call) -> dict[str, Any]:
    """Check a returned workbook, and preview it. Nothing is recorded yet"""
    return _receive(call)


@route("POST", STUDY + "workbooks/<slug:upload>/apply/", ADMIN, takes=Apply, gives=Preview)
def apply_workbook(call: Call, upload: str) -> dict[str, Any]:
    """Record an uploaded workbook's answers, all or none"""
    return _apply(call, upload)


@route("POST", "rating/workbook/", RATER, gives=FILE)
def export_own_workbook(call: Call) -> FileResponse:
    """Take your workbook, with your answers so far"""
    require_consent(call.rater)
    return download(call.rater, call.actor)


@route("POST", "rating/workbooks/", RATER, takes=File, gives=Preview)
def upload_own_workbook(call: Call) -> dict[str, Any]:
    """Check your filled workbook, and preview it. Nothing is recorded yet"""
    return _receive(call, call.rater)


@route("POST", "rating/workbooks/<slug:upload>/apply/", RATER, takes=Apply, gives=Preview)
def apply_own_workbook(call: Call, upload: str) -> dict[str, Any]:
    """Record your uploaded workbook's answers, all or none"""
    return _apply(call, upload, call.rater)
