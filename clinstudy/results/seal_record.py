"""A sealed study's manifest, and its receipt."""

from analysis.manifest import RECEIPT_FORMAT, Receipt
from clinstudy.core.states import SEALED, UNSEALED, require
from clinstudy.models import Record, Study


def manifest_bytes(study: Study) -> bytes:
    return bytes(study.records.get(name=Record.MANIFEST).content)


def seal_receipt(study: Study) -> Receipt:
    """What an admin lodges with a registry before rating starts. It holds nothing secret."""
    require(study, SEALED, UNSEALED)
    return {
        "format": RECEIPT_FORMAT,
        "receipt": "seal",
        "study": study.slug,
        "sealed_at": study.events.get(action="sealed").time,
        "fingerprint": study.fingerprint,
    }
