"""Taking a workbook back: keep the file, preview what it would change, and apply all of that or nothing."""

import secrets
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from analysis.canonical import digest, salted, sha256
from analysis.errors import InputError
from analysis.questions import erasable_kinds
from analysis.tables import source_name, valid_text
from clinstudy.core import audit, files
from clinstudy.core.states import SEALED, WrongState, lock, require
from clinstudy.models import Judgment, Rater, Study
from clinstudy.models.workbooks import Upload
from clinstudy.rating.case_items import items_by_position
from clinstudy.rating.judgment_log import Change, Key, Source, current_answers, record, tidy, withheld
from clinstudy.rating.replaced_comments import redact
from clinstudy.workbooks.columns import handed_out
from clinstudy.workbooks.form_layout import openers
from clinstudy.workbooks.ratings_sheet import Entry
from clinstudy.workbooks.reader import read_workbook
from clinstudy.workbooks.text_pieces import writable

ON_CONFLICT = ("keep", "overwrite")


class Revision(NamedTuple):
    number: int
    value: str
    seen: bool  # the workbook was exported with it, or delivered it
    withheld: bool = False  # whoever sent the workbook may neither read nor change it
    salt: str = ""  # these two tell a replaced comment, which has no text
    salted: str = ""


class Difference(NamedTuple):
    entry: Entry
    stored: Revision

    @property
    def change(self) -> Change:
        return Change(*self.entry[:4], base=self.stored.number)


@dataclass
class Preview:
    new: list[Difference] = field(default_factory=list)
    changed: list[Difference] = field(default_factory=list)  # the rater has revised an answer that they had seen
    conflicts: list[Difference] = field(default_factory=list)  # the stored answer may be the newer one
    unchanged: int = 0
    withheld: list[str] = field(default_factory=list)  # cells that are left out, whatever they hold
    doubtful: list[str] = field(default_factory=list)  # cells that a spreadsheet may have completed from "A"
    repeated: list[str] = field(default_factory=list)  # numbers that it may have completed, as 2 to an earlier "2,5"
    hidden: list[str] = field(default_factory=list)  # cells whose question does not apply, so that they do not count

    @property
    def arriving(self) -> list[Entry]:
        return [difference.entry for difference in (*self.new, *self.changed, *self.conflicts)]

    @property
    def token(self) -> str:
        """Names the conflicts that were shown, so that agreeing to overwrite them overwrites no later one."""
        return digest([[conflict.entry.cell, conflict.stored.number] for conflict in self.conflicts])[:16]

    @property
    def refusal(self) -> str:
        cells = _some([conflict.entry.cell for conflict in self.conflicts])
        return f"The workbook conflicts with stored answers that may be newer, at {cells}."

    @property
    def caution(self) -> str:
        if not (self.arriving or self.unchanged or self.withheld):
            return "This file holds no answers. Check that it was saved after it was filled in."
        cautions = []
        if self.doubtful:
            cautions.append(
                f"Check that Abstain was meant at {_some(self.doubtful)}. In this older workbook, a spreadsheet may"
                " have completed it from a typed A."
            )
        if self.repeated:
            cautions.append(
                f"Check the numbers at {_some(self.repeated)}. A spreadsheet may have completed them from an earlier"
                " number with a decimal comma."
            )
        if self.hidden:
            cautions.append(
                f"These answers do not count, because an earlier answer does not call for them: {_some(self.hidden)}."
            )
        return " ".join(cautions)

    def summary(self, on_conflict: str | None = None) -> str:
        fate = {"keep": " (the stored answers were kept)", "overwrite": " (overwritten)"}.get(on_conflict or "", "")
        conflicts = f", {len(self.conflicts):,} in conflict{fate}" if self.conflicts else ""
        counts = f"{len(self.new):,} new, {len(self.changed):,} changed, {self.unchanged:,} as before{conflicts}"
        if not self.withheld:
            return f"Answers: {counts}."
        return (
            f"Answers: {counts}. Left out: {_some(self.withheld)}. The saved answers there stay, and only the rater"
            " can change them, through the link by which they gave them."
        )


def _some(cells: list[str]) -> str:
    return ", ".join(cells if len(cells) <= 10 else [*cells[:10], "…"])


def find_upload(study: Study, name: str, rater: Rater | None = None) -> Upload:
    uploads = Upload.objects.select_related("handout__rater__study").filter(handout__rater__study=study)
    uploads = uploads.exclude(applied_at=None, sha256="")  # erased, or overtaken by a later copy
    upload = (uploads.filter(handout__rater=rater) if rater else uploads).filter(digest=valid_text(name)).first()
    if upload is None:
        raise InputError("There is no such upload. Send the workbook again.")
    return _sent_by(upload, rater)


def _sent_by(upload: Upload, rater: Rater | None) -> Upload:
    """Passes on the link by which a rater came, which decides what the upload may read and change."""
    upload.handout.rater.link = rater.link if rater else None
    return upload


def receive(study: Study, file: IO[bytes], actor: str, rater: Rater | None = None) -> Upload:
    """Checks the file and keeps it. No answer is recorded yet."""
    require(study, SEALED)
    content, name = file.read(settings.MAX_UPLOAD_BYTES + 1), Path(source_name(file)).name
    if len(content) > settings.MAX_UPLOAD_BYTES:
        raise InputError(f"{name} is over the limit of {settings.MAX_UPLOAD_BYTES >> 20} MB.")
    handout, entries, repeated, specialty, experience = read_workbook(study, content, name, rater)
    if handout.rater.state != Rater.State.ACTIVE or handout.rater.erased:
        raise WrongState(f"{handout.rater.pseudonym} has left the study, so their workbook cannot be imported.")
    if earlier := handout.uploads.filter(sha256=sha256(content)).first():
        return _sent_by(earlier, rater)
    salt, stored = secrets.token_hex(16), files.put("workbooks", content)
    upload = handout.uploads.create(
        digest=salted(salt, content),
        salt=salt,
        key=stored.key,
        sha256=stored.sha256,
        contents={"entries": entries, "repeated": repeated, "specialty": specialty, "experience": experience},
        submitted_by=actor,
    )
    if any(entry.kind in erasable_kinds() for entry in entries):
        found = preview(_sent_by(upload, rater))
        with transaction.atomic():
            lock(study)
            _keep_current_texts(upload, waiting={*found.withheld, *(entry.cell for entry in found.arriving)})
    return _sent_by(upload, rater)


def _keep_current_texts(upload: Upload, waiting: Container[str] = ()) -> int:
    """Redacts each text that is neither the stored one nor in a cell `waiting` to be stored. Returns how many."""
    upload.refresh_from_db(fields=["contents", "redacted"])
    erasable = erasable_kinds()
    texts = [Entry(*fields) for fields in upload.contents.get("entries", []) if fields[1] in erasable]
    answers = current_answers(upload.handout.rater.assignments.filter(position__in=[e.position for e in texts]))
    wanted = {key: answer.value for key, answer in answers.items()}
    wanted |= {entry[:3]: entry.value for entry in texts if entry.cell in waiting}
    return redact(upload, lambda key, text: _words(text) != _words(wanted.get(key, "")))


def preview(upload: Upload) -> Preview:
    history, result = _history(upload), Preview(unchanged=upload.redacted)
    for entry in (Entry(*fields) for fields in upload.contents.get("entries", [])):
        revisions = history[entry[:3]] or [Revision(0, "", seen=True)]
        current, seen = revisions[-1], [revision for revision in revisions if revision.seen]
        known = seen[-1:] if current.withheld else [current, *seen[-1:]]
        if upload.applied_at or any(_same(entry.value, revision) for revision in known):
            result.unchanged += 1
        elif current.withheld:
            result.withheld.append(entry.cell)
        elif not current.seen or any(_same(entry.value, revision) for revision in seen):
            # Returning to an answer that this workbook once held looks just like an older copy of the file.
            result.conflicts.append(Difference(entry, current))
        else:
            (result.changed if current.value else result.new).append(Difference(entry, current))
    result.doubtful = _doubtful(upload, result.arriving)
    repeated = set(upload.contents.get("repeated", []))
    result.repeated = [entry.cell for entry in result.arriving if entry.cell in repeated]
    result.hidden = _hidden(upload, history, result.arriving)
    return result


def _hidden(upload: Upload, history: dict[Key, list[Revision]], arriving: list[Entry]) -> list[str]:
    """Leaves out the cells that depend on a withheld answer, since naming them would give it away."""
    rater = upload.handout.rater
    if not any(question.show_if for question in rater.study.spec.questions):
        return []
    current = {key: revisions[-1] for key, revisions in history.items() if revisions}
    closed = {key for key, revision in current.items() if revision.withheld}
    answers: dict[int, dict[tuple[str, str], str]] = defaultdict(dict)
    for (position, kind, name), revision in current.items():
        answers[position][kind, name] = revision.value
    for entry in arriving:
        answers[entry.position][entry.kind, entry.item] = entry.value
    cases, cells = items_by_position(rater.study.spec, rater.assignments.all()), []
    for entry in (Entry(*fields) for fields in upload.contents.get("entries", [])):
        asked = cases[entry.position]
        item = asked.find(entry.kind, entry.item)
        is_open = closed.isdisjoint((entry.position, *opener.key) for opener in openers(asked, item))
        if is_open and not asked.applies(item, answers[entry.position]):
            cells.append(entry.cell)
    return cells


def _doubtful(upload: Upload, entries: Iterable[Entry]) -> list[str]:
    completable = {
        (column.kind, column.item, value)
        for column in handed_out(upload.handout)
        for label, value in column.values.items()
        if column.completed_from(label)
    }
    return [entry.cell for entry in entries if (entry.kind, entry.item, entry.value) in completable]


def _same(value: str, revision: Revision) -> bool:
    if revision.salt and not revision.value:
        return salted(revision.salt, tidy(value)) == revision.salted
    return _words(value) == _words(revision.value)


def _words(text: str) -> list[str]:
    return writable(text).split()


def _history(upload: Upload) -> dict[Key, list[Revision]]:
    """To the study team, a rater's own answers are withheld, except those that the rater sent them in this workbook."""
    handout, rater = upload.handout, upload.handout.rater
    exported = {tuple(base) for base in handout.bases}
    delivered = set(handout.uploads.values_list("digest", flat=True))
    fields = ("assignment__position", "kind", "item", "revision", "value", "text", "salt", "upload", "submitted_by")
    rows = list(Judgment.objects.filter(assignment__rater=rater).order_by("revision").values_list(*fields))
    closed = withheld(rater, rater.assignments.only("rater", "position"))
    history, erasable = defaultdict(list), erasable_kinds()
    for position, kind, item, number, value, text, salt, source, author in rows:
        key, in_file = (position, kind, item), (position, kind, item, number) in exported
        hidden = key in closed if rater.link else bool(value) and author == rater.actor and not in_file
        seen = in_file or (source in delivered and not hidden)
        if kind in erasable:
            history[key].append(Revision(number, text, seen, hidden, salt, value))
        else:
            history[key].append(Revision(number, value, seen, hidden))
    return history


def apply(upload: Upload, actor: str, on_conflict: str | None = None, token: str = "") -> Preview:
    """Returns what was found. Where there are conflicts, the person must have said what to do with them."""
    found, rater = preview(upload), upload.handout.rater
    if upload.applied_at:
        return found
    if found.conflicts and (on_conflict not in ON_CONFLICT or token not in ("", found.token)):
        raise WrongState(f"{found.refusal} Choose whether to keep or overwrite them.")
    differences = [*found.new, *found.changed, *(found.conflicts if on_conflict == "overwrite" else [])]
    with transaction.atomic():
        lock(rater.study, SEALED)
        changes = [difference.change for difference in differences]
        record(rater, changes, source=Source.WORKBOOK, submitted_by=actor, upload=upload.digest)
        _take_part(rater, upload)
        upload.applied_at = timezone.now()
        upload.save(update_fields=["applied_at"])
        _forget_texts_not_taken(upload)
        audit.record(
            rater.study, actor, "workbook imported", rater=rater.number, upload=upload.digest, answers=len(changes)
        )
    return found


def _forget_texts_not_taken(applied: Upload) -> None:
    _keep_current_texts(applied)
    for earlier in applied.handout.uploads.filter(applied_at=None, pk__lt=applied.pk):
        if _keep_current_texts(earlier):
            # It could now be imported only in part, so it has to be sent again.
            Upload.objects.filter(pk=earlier.pk).update(sha256="")


def _take_part(rater: Rater, upload: Upload) -> None:
    """The workbook carries the consent text, and says that returning it is agreement."""
    row = Rater.objects.filter(pk=rater.pk)
    row.filter(consented_at=None).update(consented_at=timezone.now())
    for name in ("specialty", "experience"):
        row.filter(**{name: ""}).update(**{name: upload.contents.get(name, "")})


def erase_uploads(rater: Rater) -> None:
    """Their salted hashes stay, so the judgments that came in them still verify."""
    uploads = Upload.objects.filter(handout__rater=rater)
    for key in uploads.exclude(key="").values_list("key", flat=True):
        files.delete(key)
    uploads.update(salt="", key="", sha256="", contents={})
