"""Reading an unsealed study's rows into portable records. No rule of the analysis lives here."""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet

from analysis.bundle.closing import background_text
from analysis.bundle.records import (
    CLOSING_FORMAT,
    ROWS_BY_FORMAT,
    JudgmentRow,
    LayoutRow,
    Opening,
    Records,
    parse,
    withdrawn_raters,
)
from analysis.canonical import salted
from clinstudy import files
from clinstudy.blinding.seal import manifest_bytes
from clinstudy.models import Assignment, Judgment, Rater, Response, Study


def rows_of(name: str, rows: QuerySet, closing_format: int = CLOSING_FORMAT, /, **lookups: str) -> list[Any]:
    """Rows with the fields of the bundle's file `name`. `lookups` name the ones that the table calls otherwise."""
    fields = list(ROWS_BY_FORMAT[closing_format][name].__annotations__)
    values = rows.values_list(*(lookups.get(field, field) for field in fields))
    return [dict(zip(fields, row, strict=True)) for row in values.iterator()]


def layout_rows(study: Study) -> list[LayoutRow]:
    rows = Assignment.objects.filter(rater__study=study).order_by("rater__number", "position")
    return rows_of("layouts", rows, rater="rater__number", case="case__key")


def judgment_rows(study: Study, closing_format: int, left_out: set[int]) -> list[JudgmentRow]:
    """The rows that a closing record of this format covers. Format 1 hashed everyone's, as one file."""
    found = Judgment.objects.filter(assignment__rater__study=study)
    if closing_format > 1:
        found = found.exclude(assignment__rater__number__in=left_out)
    lookups = {"rater": "assignment__rater__number", "position": "assignment__position", "time": "created_at"}
    rows = [
        row | {"time": row["time"].isoformat("T", "microseconds")}
        for row in rows_of("judgments", found, closing_format, **lookups)
    ]
    # Sorted here, because databases collate text differently, and the order is hashed.
    return sorted(rows, key=lambda row: (row["rater"], row["position"], row["kind"], row["item"], row["revision"]))


def background_of(rater: Rater) -> Opening | None:
    if rater.erased or not rater.salt or not (rater.specialty or rater.experience):
        return None
    return {"salt": rater.salt, "text": background_text(rater.specialty, rater.experience)}


def background_hash(rater: Rater) -> str | None:
    return salted(given["salt"], given["text"]) if (given := background_of(rater)) else None


def read_records(study: Study, closing: bytes) -> Records:
    manifest, closed = parse(manifest_bytes(study)), parse(closing)
    place = {case["key"]: index for index, case in enumerate(manifest["cases"])}
    responses = rows_of("responses", Response.objects.filter(case__study=study, case__dropped=""), case="case__key")
    # The trail is read first. An exclusion made meanwhile then has no event here, and waits for the next reading.
    audit = rows_of("audit", study.events.order_by("number"))
    recorded = sum(event["action"] in ("excluded", "exclusion lifted") for event in audit)
    exclusions = rows_of("exclusions", study.exclusions.order_by("id"), case="case__key", rater="rater__number")
    left_out = withdrawn_raters(manifest["spec"], audit[: closed["audit"]["events"]])
    # Someone who withdraws after unsealing stays in the primary result, but what they wrote is published no more.
    staying = study.raters.exclude(number__in=withdrawn_raters(manifest["spec"], audit))
    return Records(
        manifest=manifest,
        closing=closed,
        cases=sorted(rows_of("cases", study.cases.filter(dropped="")), key=lambda row: place[row["key"]]),
        responses=sorted(responses, key=lambda row: (place[row["case"]], row["condition"])),
        layouts=layout_rows(study),
        judgments=judgment_rows(study, closed["format"], left_out),
        erasable=_erasable(staying, {rater["background"] for rater in closed["raters"]}),
        exclusions=exclusions[:recorded],
        audit=audit,
    )


def _erasable(raters: QuerySet[Rater], closed_backgrounds: set[str]) -> list[Opening]:
    comments = Judgment.objects.filter(assignment__rater__in=raters, kind=Judgment.Kind.COMMENT).exclude(text="")
    given = filter(None, map(background_of, raters))
    backgrounds = [each for each in given if salted(each["salt"], each["text"]) in closed_backgrounds]
    return sorted(rows_of("erasable", comments) + backgrounds, key=lambda row: row["salt"])


def trace_reader(study: Study) -> Callable[[str], bytes]:
    """Gives the stored bytes of a trace, by its SHA-256."""
    keys = dict(Response.objects.filter(case__study=study).values_list("trace_sha256", "trace_key"))
    return lambda sha256: files.get(keys[sha256], sha256)
