"""Only a case's current comment is kept, wherever the earlier ones came from."""

import json
import random
from pathlib import Path

import pytest
from django.db import connection

from analysis.errors import InputError
from clinstudy.core import files
from clinstudy.models import Judgment
from clinstudy.models.workbooks import Upload
from clinstudy.rating.judgment_log import Change, current_answers, record
from clinstudy.rating.participation import consent
from clinstudy.rating.replaced_comments import delete_redacted_files
from clinstudy.workbooks import uploads
from tests.clinstudy import factories as make
from tests.clinstudy.results.forging import unpack
from tests.clinstudy.workbooks.sheets import Book, bring_back

pytestmark = pytest.mark.django_db(transaction=True)  # files are deleted on commit


@pytest.fixture
def rater():
    consent(added := make.rater(make.sealed()), "", "")
    return added


def current(rater):
    answers = current_answers(rater.assignments.all())
    return {position: answer for (position, kind, _), answer in answers.items() if kind == "comment"}


def comment(rater, position, text):
    now = current(rater).get(position)
    change = Change(position, "comment", "", text, now.revision if now else 0)
    record(rater, [change], source="browser", submitted_by=rater.actor)


def send(rater, book):
    return uploads.receive(rater.study, make.upload("ratings.xlsx", book.saved()), make.ACTOR)


def everything_stored():
    rows = [*Judgment.objects.values_list("text", flat=True), *Upload.objects.values_list("contents", flat=True)]
    books = [files.get(*stored) for stored in Upload.objects.exclude(key="").values_list("key", "sha256")]
    return json.dumps(rows).encode() + b"".join(part for book in books for part in unpack(book).values())


def test_a_cleared_comment_leaves_no_text_and_no_salt(rater):
    comment(rater, 1, "Words to regret")
    comment(rater, 1, "")
    assert list(Judgment.objects.values_list("text", "salt")) == [("", ""), ("", "")]
    if connection.vendor == "sqlite":
        database = Path(connection.settings_dict["NAME"])
        assert not [p for p in database.parent.glob(f"{database.name}*") if b"Words to regret" in p.read_bytes()]


def test_a_workbook_is_kept_until_one_of_its_comments_is_replaced(rater):
    bring_back(rater.study, Book.of(rater).fill({(1, "Comment"): "From Excel", (1, "A vs B"): "A"}).saved())
    key = Upload.objects.get().key
    comment(rater, 2, "Elsewhere")
    comment(rater, 2, "Elsewhere, again")
    assert b"From Excel" in everything_stored() and Upload.objects.get().key == key
    comment(rater, 1, "From the browser")
    assert b"From Excel" not in everything_stored()
    with pytest.raises(files.Missing):
        files.stream(key)
    assert uploads.preview(Upload.objects.get()).unchanged == 2


def test_a_workbook_that_still_shows_the_old_comment_does_not_bring_it_back(rater):
    comment(rater, 1, "First thought")
    book = Book.of(rater, rater.actor).fill({(2, "A vs B"): "B"})
    comment(rater, 1, "Second thought")
    upload = send(rater, book)
    assert b"First thought" not in everything_stored()
    found = uploads.apply(upload, make.ACTOR)
    assert (len(found.new), found.unchanged, found.conflicts) == (1, 1, [])
    assert current(rater)[1].value == "Second thought"


def test_a_copy_that_was_previewed_and_then_rewritten_must_be_sent_again(rater):
    book = Book.of(rater)
    first = send(rater, book.fill({(1, "Comment"): "Too harsh"}))
    bring_back(rater.study, book.fill({(1, "Comment"): "Kinder"}).saved())
    assert b"Too harsh" not in everything_stored()
    with pytest.raises(InputError, match="Send the workbook again"):
        uploads.find_upload(rater.study, first.digest)


def test_a_comment_is_saved_while_storage_is_away_and_the_file_goes_later(rater, monkeypatch):
    def away(key):
        raise files.StorageError("Storage is away.")

    bring_back(rater.study, Book.of(rater).fill({(1, "Comment"): "From Excel"}).saved())
    with monkeypatch.context() as patch:
        patch.setattr(files, "delete", away)
        comment(rater, 1, "From the browser")
    assert current(rater)[1].value == "From the browser"
    delete_redacted_files()
    assert b"From Excel" not in everything_stored()


@pytest.mark.parametrize("seed", range(3))
def test_after_any_sequence_exactly_the_current_comments_are_stored(rater, seed):
    chance, book, written = random.Random(seed), Book.of(rater), []
    for step in range(12):
        position, text = chance.choice([1, 2]), f"Remark {step:02}"
        written.append(text)
        match chance.choice(["browser", "clear", "export", "keep", "overwrite"]):
            case "browser":
                comment(rater, position, text)
            case "clear":
                comment(rater, position, "")
            case "export":
                book = Book.of(rater, rater.actor)
            case on_conflict:
                bring_back(rater.study, book.fill({(position, "Comment"): text}).saved(), on_conflict)
        stored = everything_stored()
        expected = {answer.value for answer in current(rater).values()} - {""}
        assert {each for each in written if each.encode() in stored} == expected
