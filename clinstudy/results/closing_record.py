"""The closing record and its receipt, which covers the judgments."""

import hashlib
import json
from typing import Any

from django.db.models import Count, Q

from analysis.bundle.closing import closing_record
from analysis.bundle.records import CLOSING, CLOSING_FORMAT, SEAL, judgment_lines
from analysis.canonical import canonical, sha256
from analysis.errors import InputError
from analysis.manifest import RECEIPT_FORMAT, Receipt
from analysis.method import current_method
from clinstudy.core.states import UNSEALED, require
from clinstudy.models import Study
from clinstudy.results import seal_record
from clinstudy.results.records import (
    assignments_of,
    background_hash,
    covered_raters,
    judgment_blocks,
    layout_rows,
    left_out_of,
    rows_of,
)


def closing_bytes(study: Study) -> bytes:
    """Made on first use, outside any transaction: once a study is unsealed, the database refuses new judgments."""
    require(study, UNSEALED)
    record = study.records.filter(name=CLOSING).first()
    if record is None:
        closing = _new_closing(study)
        record, _ = study.records.get_or_create(name=CLOSING, defaults={"content": canonical(closing)})
    return bytes(record.content)


def _new_closing(study: Study) -> dict[str, Any]:
    """It covers nothing that a rater who is left out gave, so that no bundle needs any of it to verify."""
    (unsealing,) = rows_of("audit", study.events.filter(action="unsealed"))
    left_out = left_out_of(study)
    judgments = hashlib.sha256()
    for block in judgment_blocks(covered_raters(study, CLOSING_FORMAT, left_out)):
        judgments.update(judgment_lines(block))
    rows = (_raters(study, left_out), layout_rows(assignments_of(study)), judgments.hexdigest())
    return closing_record(CLOSING_FORMAT, current_method(), study.fingerprint, unsealing, *rows)


def _raters(study: Study, left_out: set[int]) -> list[dict[str, Any]]:
    """A rater's row can still change after unsealing, so the record keeps what the analysis needs of it."""
    scored = Q(assignments__active=True, assignments__repeat=False, assignments__case__practice=False)
    return [
        {
            "number": rater.number,
            "simulated": rater.simulated,
            "state": rater.state,
            "cases": rater.cases,
            "background": None if rater.number in left_out else background_hash(rater),
        }
        for rater in study.raters.annotate(cases=Count("assignments", filter=scored)).order_by("number")
    ]


def closing_receipt(study: Study) -> Receipt:
    """What an admin lodges beside the seal's receipt. Asking again gives the same one."""
    content = closing_bytes(study)
    return {
        "format": RECEIPT_FORMAT,
        "receipt": CLOSING,
        "study": study.slug,
        "unsealed_at": json.loads(content)["unsealed_at"],
        "fingerprint": sha256(content),
    }


def receipt(study: Study, kind: str) -> Receipt:
    if kind not in (SEAL, CLOSING):
        raise InputError(f"A study has the receipts {SEAL!r} and {CLOSING!r}, and no {kind!r:.40}.")
    return seal_record.seal_receipt(study) if kind == SEAL else closing_receipt(study)
