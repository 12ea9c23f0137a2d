"""Reading an unsealed study's rows into portable records. No rule of the analysis lives here."""

import json
from collections.abc import Callable, Iterator
from itertools import islice, starmap
from typing import Any

from django.db import connection
from django.db.models import F, Func, Q, QuerySet, TextField, Value
from django.db.models.functions import Collate

from analysis.bundle.closing import background_text
from analysis.bundle.progress import Progress, silent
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
from analysis.bundle.revisions import read_revisions
from analysis.canonical import salted
from clinstudy.core import files
from clinstudy.models import Assignment, Judgment, Rater, Response, Study
from clinstudy.results.seal_record import manifest_bytes

BLOCK_ROWS = 5000


class TimeText(Func):
    """A time as hashed rows spell it. Python would take longer over this than over all the rest of a judgment."""

    output_field = TextField()
    template = """to_char(%(expressions)s AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"+00:00"')"""

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        # It is stored as text in UTC, with no fraction when the microseconds are zero.
        template = "substr(replace(%(expressions)s, ' ', 'T') || '.000000', 1, 26) || '+00:00'"
        return self.as_sql(compiler, connection, template=template, **extra)


def rows_of(name: str, rows: QuerySet, closing_format: int = CLOSING_FORMAT, /, **lookups: str) -> list[Any]:
    """Rows with the fields of the bundle's file `name`. `lookups` name the ones that the table calls otherwise."""
    fields = list(ROWS_BY_FORMAT[closing_format][name].__annotations__)
    values = rows.values_list(*(lookups.get(field, field) for field in fields))
    return [dict(zip(fields, row, strict=True)) for row in values.iterator()]


def assignments_of(study: Study) -> QuerySet[Assignment]:
    return Assignment.objects.filter(rater__study=study)


def layout_rows(assignments: QuerySet[Assignment]) -> list[LayoutRow]:
    rows = assignments.order_by("rater__number", "position")
    return rows_of("layouts", rows, rater="rater__number", case="case__key")


def covered_raters(study: Study, closing_format: int, left_out: set[int]) -> QuerySet[Rater]:
    """Those whose judgments a closing record of this format covers. Format 1 hashed everyone's, as one file."""
    return study.raters.exclude(number__in=left_out if closing_format > 1 else ())


def judgment_blocks(
    raters: QuerySet[Rater], only: Q | None = None, closing_format: int = CLOSING_FORMAT, progress: Progress = silent
) -> Iterator[list[JudgmentRow]]:
    """The rows of judgments.jsonl in its order, a few thousand at a time. `only` is a condition on a Judgment."""
    row_type = ROWS_BY_FORMAT[closing_format]["judgments"]
    # The order is hashed, so text is sorted by code point, whatever the database's own collation.
    collation = "BINARY" if connection.vendor == "sqlite" else "C"
    order = ("assignment__position", Collate("kind", collation), Collate("item", collation), "revision")
    listed = list(raters.order_by("number").values_list("pk", "number"))
    for done, (rater, number) in enumerate(listed):
        progress("Reading the judgments", done, len(listed))
        found = Judgment.objects.filter(only or Q(), assignment__rater=rater).order_by(*order)
        found = found.annotate(rater=Value(number), position=F("assignment__position"), time=TimeText("created_at"))
        rows = starmap(row_type, found.values_list(*row_type.__struct_fields__).iterator(BLOCK_ROWS))
        while block := list(islice(rows, BLOCK_ROWS)):
            yield block


def background_of(rater: Rater) -> Opening | None:
    if rater.erased or not rater.salt or not (rater.specialty or rater.experience):
        return None
    return {"salt": rater.salt, "text": background_text(rater.specialty, rater.experience)}


def background_hash(rater: Rater) -> str | None:
    return salted(given["salt"], given["text"]) if (given := background_of(rater)) else None


def read_records(
    study: Study,
    closing: bytes,
    *,
    copy_judgments: Callable[[bytes], object] | None = None,
    progress: Progress = silent,
) -> Records:
    """`copy_judgments` is given judgments.jsonl in pieces."""
    manifest = parse(manifest_bytes(study))
    closed = parse(closing)
    place = {entry["key"]: index for index, entry in enumerate(manifest["cases"])}
    cases = study.cases.filter(dropped="")
    responses = rows_of("responses", Response.objects.filter(case__in=cases), case="case__key")
    # The trail is read first. An exclusion made meanwhile then has no event here, and waits for the next reading.
    audit = rows_of("audit", study.events.order_by("number"))
    recorded = sum(event["action"] in ("excluded", "exclusion lifted") for event in audit)
    exclusions = rows_of("exclusions", study.exclusions.order_by("id"), case="case__key", rater="rater__number")
    left_out = withdrawn_raters(manifest["spec"], audit[: closed["audit"]["events"]])
    # Someone who withdraws after unsealing stays in the primary result, but what they wrote is published no more.
    staying = study.raters.exclude(number__in=withdrawn_raters(manifest["spec"], audit))
    blocks = judgment_blocks(covered_raters(study, closed["format"], left_out), None, closed["format"], progress)
    return Records(
        manifest=manifest,
        closing=closed,
        cases=sorted(rows_of("cases", cases, closed["format"]), key=lambda row: place[row["key"]]),
        responses=sorted(responses, key=lambda row: (place[row["case"]], row["condition"])),
        layouts=layout_rows(assignments_of(study)),
        judgments=read_revisions(blocks, copy_judgments),
        erasable=_erasable(staying, {rater["background"] for rater in closed["raters"]}),
        exclusions=exclusions[:recorded],
        audit=audit,
    )


def left_out_of(study: Study) -> set[int]:
    """The raters who withdrew before unsealing, and were promised that their ratings are then left out."""
    unsealing = study.events.get(action="unsealed")
    withdrawals = rows_of("audit", study.events.filter(action="rater withdrew", number__lt=unsealing.number))
    return withdrawn_raters(json.loads(study.spec_json), withdrawals)


def _erasable(raters: QuerySet[Rater], closed_backgrounds: set[str]) -> list[Opening]:
    comments = Judgment.objects.filter(assignment__rater__in=raters).exclude(text="")
    given = filter(None, map(background_of, raters))
    backgrounds = [each for each in given if salted(each["salt"], each["text"]) in closed_backgrounds]
    return sorted(rows_of("erasable", comments) + backgrounds, key=lambda row: row["salt"])


def trace_reader(study: Study) -> Callable[[str], bytes]:
    """Gives the stored bytes of a trace, by its SHA-256."""
    keys = dict(Response.objects.filter(case__study=study).values_list("trace_sha256", "trace_key"))
    return lambda sha256: files.get(keys[sha256], sha256)
