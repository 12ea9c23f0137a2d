"""Release 0.1.0 kept the text of every comment that was cleared or replaced, and the workbooks that held it."""

from collections import defaultdict
from typing import Any

from django.db import migrations, models
from django.db.models import Exists, OuterRef


def forget_replaced_comments(apps: Any, schema_editor: Any) -> None:
    comments = apps.get_model("clinstudy", "Judgment").objects.filter(kind="comment")
    later = comments.filter(assignment=OuterRef("assignment"), item="", revision__gt=OuterRef("revision"))
    replaced = comments.filter(Exists(later))
    for upload in apps.get_model("clinstudy", "Upload").objects.select_related("handout").iterator(chunk_size=20):
        own = {"assignment__rater": upload.handout.rater_id}
        _redact(upload, _words(comments.filter(~Exists(later), **own)), _words(replaced.filter(**own)))
    # With the salt, a workbook that still shows the old comment is recognised.
    replaced.filter(assignment__rater__has_workbook=False).update(salt="")
    replaced.update(text="")


def _words(comments: Any) -> dict[int, list[list[str]]]:
    found = defaultdict(list)
    for position, text in comments.values_list("assignment__position", "text"):
        found[position].append(text.split())
    return found


def _redact(upload: Any, current: dict[int, list[list[str]]], replaced: dict[int, list[list[str]]]) -> None:
    """Only marks the file. It is deleted once the migration has been committed."""
    overtaken = upload.handout.uploads.filter(pk__gt=upload.pk).exclude(applied_at=None).exists()

    def unwanted(position: int, text: str) -> bool:
        may_yet_be_taken = not upload.applied_at and not overtaken and text.split() not in replaced[position]
        return text.split() not in current[position] and not may_yet_be_taken

    entries = upload.contents.get("entries", [])
    kept = [entry for entry in entries if entry[1] != "comment" or not unwanted(entry[0], entry[3])]
    if len(kept) < len(entries):
        upload.contents["entries"], upload.redacted = kept, len(entries) - len(kept)
        if overtaken and not upload.applied_at:
            upload.sha256 = ""  # it has to be sent again
        upload.save(update_fields=["contents", "redacted", "sha256"])


class Migration(migrations.Migration):
    dependencies = [("clinstudy", "0003_links_behind_answers")]

    operations = [
        migrations.AddField(model_name="upload", name="redacted", field=models.PositiveIntegerField(default=0)),
        migrations.RunPython(forget_replaced_comments, migrations.RunPython.noop),
    ]
