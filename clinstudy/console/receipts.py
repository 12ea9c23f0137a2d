"""The receipts and their timestamps. These pages work while the study is still sealed, and show nothing secret."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render

from analysis.bundle.records import CLOSING, SEAL
from analysis.errors import InputError
from clinstudy.access.decorators import study_view
from clinstudy.access.roles import ADMIN
from clinstudy.core.states import UNSEALED
from clinstudy.models import Member, Study
from clinstudy.results import closing_record, timestamps

TITLES = {SEAL: "Seal receipt", CLOSING: "Closing receipt"}
COVERS = {
    SEAL: "Covers the plan, cases, responses, traces and predictions.",
    CLOSING: "Covers the seal, and every judgment and exclusion made while blind.",
}


class TimestampForm(forms.Form):
    receipt = forms.ChoiceField()
    address = forms.CharField(
        label="The authority's address",
        max_length=500,
        help_text="Its RFC 3161 address, starting with https:// or http://. Only the fingerprint is sent there.",
    )
    root = forms.FileField(
        label="Its root certificate",
        required=False,
        help_text="A .pem, .crt or .cer file from the authority's website. Some send it along, and need none here.",
    )


def receipts_of(study: Study) -> list[dict[str, Any]]:
    stamps = timestamps.timestamps(study)
    return [
        dict(closing_record.receipt(study, kind))
        | {"title": TITLES[kind], "covers": COVERS[kind], "stamps": [s for s in stamps if s["receipt"] == kind]}
        for kind in ((SEAL, CLOSING) if study.state == UNSEALED else (SEAL,))
    ]


@study_view()
def receipt(request: HttpRequest, member: Member, kind: str) -> HttpResponse:
    content = closing_record.receipt(member.study, kind)
    headers = {"Content-Disposition": f'attachment; filename="{member.study.slug}-{kind}-receipt.json"'}
    return JsonResponse(content, headers=headers, json_dumps_params={"indent": 1})


@study_view()
def timestamps_page(request: HttpRequest, member: Member) -> HttpResponse:
    study, posted = member.study, request.method == "POST"
    if posted and member.role != ADMIN:
        raise PermissionDenied("Only an admin of this study may do this.")
    receipts = receipts_of(study)
    form: Any = TimestampForm(request.POST, request.FILES) if posted else TimestampForm()
    form.fields["receipt"].choices = [(each["receipt"], each["title"]) for each in reversed(receipts)]
    if form.is_valid():
        given = form.cleaned_data
        root = given["root"].read(timestamps.MAX_BYTES + 1) if given["root"] else b""
        try:
            stamp = timestamps.add_timestamp(study, given["receipt"], given["address"], member.actor, root)
        except InputError as error:
            form.add_error(None, str(error))
        else:
            messages.success(request, f"Stamped by {stamp['authority']}. The bundle will carry the timestamp.")
            return redirect("timestamps", study.slug)
    context = {"study": study, "member": member, "receipts": receipts, "form": form}
    return render(request, "results/timestamps.html", context, status=400 if posted else 200)
