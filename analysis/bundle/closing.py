"""The closing record: what unsealing fixes. Its hash is the second receipt's fingerprint."""

from collections.abc import Mapping, Sequence
from typing import Any

from analysis.bundle.records import EventRow, LayoutRow, layout_lines
from analysis.canonical import canonical, sha256
from analysis.method import Method


def closing_record(
    closing_format: int,
    method: Method,
    fingerprint: str,
    unsealing: EventRow,
    raters: Sequence[Mapping[str, Any]],
    layouts: Sequence[LayoutRow],
    judgments_sha256: str,
) -> dict[str, Any]:
    """The audit trail up to the unsealing holds every blind exclusion, so its hash covers them too."""
    record = {
        "format": closing_format,
        "manifest_sha256": fingerprint,
        "unsealed_at": unsealing["time"],
        "audit": {"events": unsealing["number"], "hash": unsealing["hash"]},
        "raters": list(raters),
        "layouts_sha256": sha256(layout_lines(layouts)),
        "judgments_sha256": judgments_sha256,
    }
    return record if closing_format == 1 else record | {"method": method}


def background_text(specialty: str, experience: str) -> str:
    return canonical({"specialty": specialty, "experience": experience}).decode()
