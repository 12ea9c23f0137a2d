"""Forgetting a typed text once its writer has cleared or replaced it. Only its salted hash stays, for the receipts."""

from collections.abc import Callable, Sequence

from django.db import transaction

from analysis.questions import erasable_kinds
from clinstudy.core import files
from clinstudy.core.stray_copies import empty_the_log
from clinstudy.models import Judgment, Rater
from clinstudy.models.workbooks import Upload

Key = tuple[int, str, str]  # position, kind, item


def forget_replaced(rater: Rater, rows: Sequence[Judgment]) -> None:
    """`rows` are the revisions that were just added. The caller holds the study's lock."""
    comments = [row for row in rows if row.revision > 1 and row.kind in erasable_kinds()]
    if not comments:
        return
    # A returned workbook may still hold the old text. Recognising it by its hash needs the salt, so that is kept.
    has_workbook = Rater.objects.filter(pk=rater.pk, has_workbook=True).exists()
    blank = {"text": ""} if has_workbook else {"text": "", "salt": ""}
    replaced: dict[Key, list[list[str]]] = {}
    words_taken_back = False
    for row in comments:
        earlier = row.assignment.judgments.filter(kind=row.kind, item=row.item, revision__lt=row.revision).exclude(
            text=""
        )
        texts = list(earlier.values_list("text", flat=True))
        earlier.update(**blank)
        replaced.setdefault((row.assignment.position, row.kind, row.item), []).extend(text.split() for text in texts)
        # A rater who only adds to a comment takes nothing back: the new text contains the old.
        words_taken_back |= any(text not in row.text for text in texts)
    if has_workbook:
        _redact_uploads(rater, replaced)
    if words_taken_back:
        transaction.on_commit(empty_the_log, robust=True)


def _redact_uploads(rater: Rater, replaced: dict[Key, list[list[str]]]) -> None:
    """`replaced` has the words of each replaced text. An applied upload holds only current ones."""
    for upload in Upload.objects.filter(handout__rater=rater):
        if upload.applied_at:
            redact(upload, lambda key, text: key in replaced)
        else:
            redact(upload, lambda key, text: text.split() in replaced.get(key, []))


def redact(upload: Upload, unwanted: Callable[[Key, str], bool]) -> int:
    """Takes comments out of what was read from a workbook, and says how many. The file has them too, so it goes."""
    entries = upload.contents.get("entries", [])
    erasable = erasable_kinds()
    kept = [entry for entry in entries if entry[1] not in erasable or not unwanted(tuple(entry[:3]), entry[3])]
    if taken_out := len(entries) - len(kept):
        upload.contents["entries"] = kept
        upload.redacted += taken_out
        upload.save(update_fields=["contents", "redacted"])
        # An answer must be saved even while storage is away. The next backup or upgrade then deletes the file.
        transaction.on_commit(delete_redacted_files, robust=True)
        transaction.on_commit(empty_the_log, robust=True)
    return taken_out


def delete_redacted_files() -> None:
    for pk, key in Upload.objects.filter(redacted__gt=0).exclude(key="").values_list("pk", "key"):
        files.delete(key)
        Upload.objects.filter(pk=pk).update(key="")
