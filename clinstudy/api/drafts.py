"""Filling a draft: its cases, its responses, and their generation."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.shortcuts import get_object_or_404
from rest_framework.fields import (
    BooleanField,
    CharField,
    ChoiceField,
    DictField,
    FileField,
    FloatField,
    IntegerField,
    ListField,
)

from analysis.tables import AS_IT_IS, Reading
from clinstudy.access.previews import key_hidden, preview_texts
from clinstudy.api.rating import Contents
from clinstudy.api.routes import ADMIN, MEMBER, STUDY, Call, Routes
from clinstudy.api.shapes import (
    Count,
    Criterion,
    JobStatus,
    Message,
    SourceDocument,
    flag,
    shape,
    text,
    texts,
    with_notices,
)
from clinstudy.core.exclusions import excluded_cases
from clinstudy.core.states import DRAFT, WrongState
from clinstudy.models import Case, Response
from clinstudy.rating import listed_fields, shown_types
from clinstudy.responses import generation, hosted, importer
from clinstudy.responses.response_files import Layout
from clinstudy.studies import drafts, rubrics
from clinstudy.studies.downloads import OFFICIAL

route = Routes("Cases and responses")


def _reading_fields() -> dict[str, Any]:
    about = "The file's heading for one of our columns, as OURS=THEIRS. A nested field is written a.b.0."
    return {
        "column": ListField(child=CharField(), default=list, max_length=100, help_text=about),
        "sheet": text("The workbook's sheet to read."),
        "encoding": text("The text's encoding."),
    }


def _reading(call: Call) -> Reading:
    return Reading.from_options(call.given["column"], call.given["sheet"], call.given["encoding"])


CaseShape = shape(
    "Case",
    key=CharField(),
    messages=Message(many=True),
    rubric=Criterion(many=True),
    sources=SourceDocument(many=True),
    stratum=CharField(),
    dropped=CharField(help_text="The reason. Empty for a kept case."),
    practice=BooleanField(),
    excluded=BooleanField(default=False, help_text="It was taken out of the analysis after the seal."),
)
CaseQuery = shape("CaseQuery", key=text(), fate=ChoiceField(["all", "kept", "dropped"], default="all"))
NewCase = shape(
    "NewCase",
    prompt=CharField(help_text="Text, or a list of messages written as JSON."),
    key=text(),
    rubric=text("One criterion a line."),
    source=text("A document, such as a transcript or a chart."),
)
CaseFiles = shape("CaseFiles", file=ListField(child=FileField(), min_length=1))
OfficialCases = shape("OfficialCases", names=ListField(child=ChoiceField(list(OFFICIAL)), min_length=1, max_length=10))
CasesUpload = shape("CasesUpload", file=ListField(child=FileField(), min_length=1), **_reading_fields())
Screened = with_notices("Screened", shape("Counts", kept=IntegerField(), dropped=IntegerField()))
Drop = shape("Drop", cases=texts(min_length=1), reason=CharField())
Restore = shape("Restore", cases=texts(min_length=1))
ResponseShape = shape(
    "Response",
    case=CharField(source="case.key"),
    condition=CharField(),
    state=ChoiceField(Response.State.values),
    text=CharField(),
    model=CharField(),
    imported=BooleanField(),
    origin=DictField(help_text="The hosted model or the person that wrote it, as it is sealed."),
    reasoning=CharField(help_text="A hosted model's, which no rater sees."),
    capped=BooleanField(help_text="It reached the token ceiling."),
    error=CharField(),
)
ResponseQuery = shape("ResponseQuery", case=text(), state=ChoiceField(Response.State.values, required=False))
ResponsesFile = shape(
    "ResponsesFile",
    file=ListField(child=FileField(), min_length=1, help_text="Several are joined by id, or else by prompt."),
    **_reading_fields(),
    condition=text("The condition of every response."),
    by_person=flag("A person wrote these responses."),
    start_again=flag("First removes every case and response."),
    adopt=flag("Takes the study's conditions from the file."),
    replace=flag("Replaces cases that have the same id and another prompt."),
)
Start = shape(
    "Start",
    retry=flag(),
    send_to=ListField(child=CharField(), default=list, help_text="The endpoints that may be sent the case texts."),
)
Destination = shape(
    "Destination",
    **{name: CharField() for name in ("condition", "endpoint", "host", "model")},
    requests=IntegerField(),
    input_tokens=IntegerField(help_text="An estimate."),
    most_output_tokens=IntegerField(allow_null=True),
)
Generation = shape(
    "Generation",
    active=BooleanField(),
    **{name: IntegerField() for name in ("total", "done", "running", "failed")},
    seconds_left=FloatField(allow_null=True),
    job=JobStatus(allow_null=True),
)


@route("GET", STUDY + "cases/", MEMBER, takes=CaseQuery, gives=CaseShape, paged=True)
def list_cases(call: Call) -> Any:
    """The cohort: kept cases, and dropped ones with their reasons"""
    fate = {"all": Q(), "kept": Q(dropped=""), "dropped": ~Q(dropped="")}[call.given["fate"]]
    cases = call.study.cases.filter(fate, Q(key=key) if (key := call.given["key"]) else Q())
    excluded = excluded_cases(call.study)
    return cases.annotate(excluded=Q(pk__in=excluded)).order_by("id")


@route("POST", STUDY + "cases/", ADMIN, takes=NewCase, gives=CaseShape, status=201)
def add_case(call: Call) -> Case:
    """Add one case, unscreened"""
    return drafts.add_case(call.study, actor=call.actor, **call.given)


@route("DELETE", STUDY + "cases/", ADMIN)
def remove_cases(call: Call) -> None:
    """Remove every case and response, so that files can be screened again by other rules"""
    drafts.remove_cases(call.study, call.actor)


@route("GET", STUDY + "cases/preview/", MEMBER, takes=shape("CaseKey", key=CharField()), gives=Contents)
def preview_case(call: Call) -> shown_types.Contents:
    """A case as raters read it. Where the key is hidden, its letters say nothing of a condition or a layout"""
    case = get_object_or_404(call.study.cases, key=call.given["key"])
    shown = preview_texts(case, hidden=bool(key_hidden(call.member, case)))
    return listed_fields.previewed(case, list(shown.values()))


def _screen(call: Call, sources: list[Any], reading: Reading = AS_IT_IS) -> dict[str, int]:
    kept, dropped = drafts.add_cases(call.study, sources, call.actor, call.notices.append, reading)
    return {"kept": kept, "dropped": dropped}


@route("POST", STUDY + "cases/upload/", ADMIN, takes=CasesUpload, gives=Screened)
def upload_cases(call: Call) -> dict[str, int]:
    """Screen files of cases by the spec's cohort rules"""
    return _screen(call, call.given["file"], _reading(call))


@route("POST", STUDY + "cases/official/", ADMIN, takes=OfficialCases, gives=Screened)
def fetch_official_cases(call: Call) -> dict[str, int]:
    """Have the server download HealthBench's official files, and screen them"""
    return _screen(call, call.given["names"])


@route("POST", STUDY + "cases/rubrics/", ADMIN, takes=CaseFiles, gives=with_notices("RubricsAdded", Count))
def add_rubrics(call: Call) -> dict[str, int]:
    """Give the draft's cases their rubrics from files of cases, whose other cases are ignored"""
    return {"count": rubrics.add_rubrics(call.study, call.given["file"], call.actor, call.notices.append)}


@route("POST", STUDY + "cases/drop/", ADMIN, takes=Drop)
def drop_cases(call: Call) -> None:
    """Drop cases from a draft, on the record"""
    drafts.drop_cases(call.study, call.given["cases"], call.given["reason"], call.actor)


@route("POST", STUDY + "cases/restore/", ADMIN, takes=Restore)
def restore_cases(call: Call) -> None:
    """Bring dropped cases back"""
    drafts.keep_cases(call.study, call.given["cases"], call.actor)


@route("GET", STUDY + "responses/", MEMBER, takes=ResponseQuery, gives=ResponseShape, paged=True)
def list_responses(call: Call) -> Any:
    """The responses with their conditions. Refused while the study is sealed, and to a draft's researchers

    With `state=failed`, the cause of each failure is in `error`.
    """
    if reason := key_hidden(call.member):
        by_role = call.study.state == DRAFT and call.member.role != ADMIN
        raise PermissionDenied(reason) if by_role else WrongState(reason)
    filters = {"case__key": call.given["case"], "state": call.given.get("state")}
    rows = Response.objects.filter(case__study=call.study, **{name: value for name, value in filters.items() if value})
    return rows.select_related("case").defer("prompt", "case__messages", "case__rubric", "case__sources").order_by("id")


@route("POST", STUDY + "responses/", ADMIN, takes=ResponsesFile, gives=with_notices("Imported", Count))
def import_responses(call: Call) -> dict[str, int]:
    """Import your own responses from tables, all or none"""
    options = {name: call.given[name] for name in ("adopt", "replace", "start_again")}
    layout = Layout(_reading(call), call.given["condition"], call.given["by_person"])
    count = importer.import_responses(
        call.study, call.given["file"], call.actor, layout=layout, notify=call.notices.append, **options
    )
    return {"count": count}


@route("GET", STUDY + "generation/", MEMBER, gives=Generation)
def get_generation(call: Call) -> generation.Status:
    """How far generation is, and the time left"""
    return generation.status(call.study)


@route("GET", STUDY + "generation/destinations/", ADMIN, gives=Destination, paged=True)
def list_destinations(call: Call) -> list[hosted.Destination]:
    """Where generating would send the case texts, and about how many tokens"""
    return hosted.destinations(call.study)


@route("POST", STUDY + "generation/", ADMIN, takes=Start, gives=Generation, status=202)
def start_generation(call: Call) -> generation.Status:
    """Generate the missing responses and, with `retry`, the failed ones"""
    generation.start(call.study, call.actor, retry=call.given["retry"], send_to=call.given["send_to"])
    return generation.status(call.study)


@route("DELETE", STUDY + "generation/", ADMIN)
def cancel_generation(call: Call) -> None:
    """Stop generating. Finished responses stay"""
    generation.cancel(call.study, call.actor)
