"""The review, the seal, what may be done while blind, and unsealing."""

from io import BytesIO
from typing import Any

from django.http import FileResponse
from django.shortcuts import get_object_or_404
from rest_framework.fields import BooleanField, CharField, ChoiceField, DateTimeField, FileField, IntegerField

from analysis import manifest
from analysis.bundle.records import CLOSING, SEAL
from analysis.errors import InputError
from clinstudy.access.previews import key_hidden
from clinstudy.api.routes import ADMIN, FILE, MEMBER, STUDY, Call, Routes
from clinstudy.api.shapes import Count, flag, shape, texts, whole
from clinstudy.core import audit, exclusions
from clinstudy.core.states import DRAFT, SEALED, UNSEALED, require
from clinstudy.lifecycle import exclusion, preregistration, seal, unseal
from clinstudy.models import Exclusion
from clinstudy.raters import oversight
from clinstudy.results import closing_record, seal_record, timestamps
from clinstudy.studies import review

route = Routes("Sealing and unsealing")

Finding = shape(
    "Finding",
    kind=CharField(),
    title=CharField(),
    case=CharField(help_text="Empty for a finding about the whole study."),
    conditions=texts("Empty for a member who may not know which response is whose."),
    detail=CharField(),
    kept=BooleanField(),
)
Keep = shape("Keep", cases=texts("All undecided cases if left out.", required=False))
Receipt = shape(
    "Receipt",
    format=IntegerField(),
    receipt=CharField(),
    study=CharField(),
    sealed_at=CharField(required=False),
    unsealed_at=CharField(required=False),
    fingerprint=CharField(),
)
Timestamp = shape("Timestamp", receipt=CharField(), authority=CharField(), stamped_at=CharField())
NewTimestamp = shape(
    "NewTimestamp",
    receipt=ChoiceField([SEAL, CLOSING]),
    address=CharField(max_length=500, help_text="The RFC 3161 authority. Only the fingerprint is sent there."),
    root=FileField(required=False, help_text="Its root certificate."),
)
Comment = shape(
    "Comment",
    case=CharField(),
    rater=IntegerField(),
    item=CharField(help_text="The question and the rater's own letter. Empty for a comment on the case."),
    text=CharField(),
    created_at=DateTimeField(),
)
ExclusionShape = shape(
    "Exclusion",
    case=CharField(source="case.key", allow_null=True),
    rater=IntegerField(source="rater.number", allow_null=True),
    reason=CharField(),
    author=CharField(),
    after_unsealing=BooleanField(),
    lifted=BooleanField(),
)
NewExclusion = shape(
    "NewExclusion",
    case=CharField(required=False),
    rater=whole(required=False),
    reason=CharField(),
    lift=flag("Takes an exclusion back."),
)
UnsealingAsked = shape(
    "UnsealingAsked",
    request_seen=CharField(
        required=False,
        allow_blank=True,
        help_text="The study's `unseal_requested_by` as you last read it. If that has changed, the call is refused.",
    ),
)
Unsealing = shape("Unsealing", unsealed=BooleanField(help_text="False if a second admin has yet to approve."))


@route("GET", STUDY + "review/", MEMBER, gives=Finding, paged=True)
def list_findings(call: Call) -> list[review.Finding]:
    """A draft's responses that give their condition away, or are empty, cut off, identical or uneven"""
    found = review.current(call.study)
    return review.without_key(found) if key_hidden(call.member) else found


@route("POST", STUDY + "review/keep/", ADMIN, takes=Keep, gives=Count)
def keep_flagged_cases(call: Call) -> dict[str, int]:
    """Put on record that flagged cases stay"""
    return {"count": review.keep(call.study, call.given.get("cases"), call.actor)}


@route("GET", STUDY + "seal/", MEMBER, gives=shape("Obstacles", obstacles=texts()))
def list_obstacles(call: Call) -> dict[str, list[str]]:
    """What must be put right before the draft can be sealed"""
    require(call.study, DRAFT)
    return {"obstacles": seal.obstacles(call.study)}


@route("POST", STUDY + "seal/", ADMIN, gives=Receipt)
def seal_study(call: Call) -> manifest.Receipt:
    """Seal the study, for good. Flagged cases that were not dropped are recorded as kept"""
    seal.seal(call.study, call.actor)
    return seal_record.seal_receipt(call.study)


@route("GET", STUDY + "receipts/<slug:kind>/", MEMBER, gives=Receipt)
def get_receipt(call: Call, kind: str) -> manifest.Receipt:
    """The `seal` receipt or, after unsealing, the `closing` one"""
    return closing_record.receipt(call.study, kind)


@route("GET", STUDY + "preregistration.html", MEMBER, gives=FILE)
def download_preregistration(call: Call) -> FileResponse:
    """The pre-registration document"""
    content = BytesIO(preregistration.html(call.study).encode())
    audit.record(call.study, call.actor, "pre-registration downloaded")
    return FileResponse(content, as_attachment=True, filename=f"{call.study.slug}-preregistration.html")


@route("GET", STUDY + "timestamps/", MEMBER, gives=Timestamp, paged=True)
def list_timestamps(call: Call) -> list[dict[str, Any]]:
    """The receipts' timestamps"""
    return timestamps.timestamps(call.study)


@route("POST", STUDY + "timestamps/", ADMIN, takes=NewTimestamp, gives=Timestamp, status=201)
def add_timestamp(call: Call) -> dict[str, Any]:
    """Have an authority stamp a receipt"""
    root = call.given["root"].read(timestamps.MAX_BYTES + 1) if "root" in call.given else b""
    return timestamps.add_timestamp(call.study, call.given["receipt"], call.given["address"], call.actor, root)


@route("PUT", STUDY + "rating/", ADMIN, takes=shape("RatingOpen", open=BooleanField()))
def open_or_close_rating(call: Call) -> None:
    """Close rating, or reopen it"""
    unseal.set_rating_closed(call.study, not call.given["open"], call.actor)


@route("GET", STUDY + "comments/", ADMIN, gives=Comment, paged=True)
def list_comments(call: Call) -> Any:
    """The raters' comments and other written answers, newest first, without their choices"""
    require(call.study, SEALED, UNSEALED)
    return oversight.comments(call.study)


@route("GET", STUDY + "exclusions/", MEMBER, gives=ExclusionShape, paged=True)
def list_exclusions(call: Call) -> list[Exclusion]:
    """The exclusions in force"""
    return exclusions.standing(call.study)


@route("POST", STUDY + "exclusions/", ADMIN, takes=NewExclusion, gives=ExclusionShape, status=201)
def exclude(call: Call) -> Exclusion:
    """Take a case or a rater out of the analysis, with a reason"""
    given, study = call.given, call.study
    if ("case" in given) == ("rater" in given):
        raise InputError("Give either a case or a rater.")
    rows, lookup = (
        (study.cases, {"key": given["case"]}) if "case" in given else (study.raters, {"number": given["rater"]})
    )
    target: Any = get_object_or_404(rows, **lookup)
    return exclusion.exclude(target, given["reason"], call.actor, lift=given["lift"])


@route("GET", STUDY + "unseal/", ADMIN, gives=shape("Outstanding", outstanding=texts()))
def list_outstanding(call: Call) -> dict[str, list[str]]:
    """What is still outstanding, to be read before unsealing"""
    require(call.study, SEALED)
    return {"outstanding": unseal.outstanding(call.study)}


@route("POST", STUDY + "unseal/", ADMIN, takes=UnsealingAsked, gives=Unsealing)
def unseal_study(call: Call) -> dict[str, bool]:
    """Unseal the study, once and for good. Rating stops"""
    if unsealed := unseal.unseal(call.study, call.actor, call.given.get("request_seen")):
        closing_record.closing_receipt(call.study)
    return {"unsealed": unsealed}
