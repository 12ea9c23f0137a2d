import re
import subprocess
import zipfile
from io import BytesIO

import pytest
from django.utils import timezone

from analysis.errors import InputError
from clinstudy.core import files
from clinstudy.lifecycle.unseal import set_rating_closed
from clinstudy.models import Judgment
from clinstudy.models.workbooks import Upload
from clinstudy.rating.judgment_log import Change, current_answers, record
from clinstudy.rating.participation import consent
from clinstudy.workbooks import uploads
from clinstudy.workbooks.handouts import export_workbook
from tests import servers
from tests.clinstudy import factories as make
from tests.clinstudy.workbooks.sheets import Book, bring_back, through_libreoffice

pytestmark = pytest.mark.django_db
ANSWERS = {(1, "A vs B"): "A", (1, "B vs C"): "Tie", (3, "A vs C"): "C", (3, "Comment"): "=1+1 is the wrong dose"}
STORED = {(1, "overall:AB"): "A", (1, "overall:BC"): "tie", (3, "overall:AC"): "C", (3, ""): "=1+1 is the wrong dose"}


@pytest.fixture
def rater():
    return make.rater(make.sealed())


def stored(rater):
    return {(key[0], key[2]): answer.value for key, answer in current_answers(rater.assignments.all()).items()}


def in_browser(rater, value, base):
    consent(rater)
    record(rater, [Change(1, "choice", "overall:AB", value, base)], source="browser", submitted_by=rater.actor)


def refused(rater, book, message):
    with pytest.raises(InputError, match=message):
        bring_back(rater.study, book.saved())
    assert not Judgment.objects.exists() and not Upload.objects.exists()


def test_partial_work_comes_back_once_and_the_file_is_kept(rater):
    book = Book.of(rater).fill(ANSWERS)
    content = book.saved()
    assert bring_back(rater.study, content).summary() == "Answers: 4 new, 0 changed, 0 as before."
    book.book.properties.title = "saved again"
    for again in (content, book.saved()):
        assert bring_back(rater.study, again).summary() == "Answers: 0 new, 0 changed, 4 as before."
    upload = Upload.objects.earliest("id")
    assert stored(rater) == STORED
    assert list(Judgment.objects.values_list("source", "upload")) == [("workbook", upload.digest)] * 4
    assert files.get(upload.key, upload.sha256) == content


def test_letters_are_the_browsers(rater):
    book = Book.of(rater)
    for assignment in rater.assignments.all():
        for letter, condition in zip("ABC", assignment.conditions, strict=True):
            shown = book.cell(assignment.position, f"Response {letter}").value
            assert shown == assignment.case.responses.get(condition=condition).text.replace("**", "")


def test_no_part_of_the_file_holds_the_key():
    rows = [
        row | {"condition": f"SECRET{row['condition']}", "case": f"SECRET{row['case']}", "score": 987654.321}
        for row in make.response_rows()
    ]
    study = make.sealed(rows=rows)
    with zipfile.ZipFile(BytesIO(export_workbook(make.rater(study), make.ACTOR))) as archive:
        everything = "".join(archive.read(name).decode() for name in archive.namelist())
    assert study.fingerprint in everything and "Advice number" in everything
    assert not re.search(f"SECRET|987654|{study.secret}", everything)


@pytest.mark.parametrize(
    ("typed", "value"),
    [("a", "A"), (" tie ", "tie"), ("Response B", "B"), ("=", "tie"), ("OUTSIDE MY EXPERTISE", "abstain")],
)
def test_choices_as_people_type_them(rater, typed, value):
    bring_back(rater.study, Book.of(rater).fill({(2, "A vs B"): typed}).saved())
    assert stored(rater) == {(2, "overall:AB"): value}


def test_added_sheets_columns_and_titles_and_reordered_cases(rater):
    book = Book.of(rater)
    book.book.copy_worksheet(book.sheet)
    book.fill(ANSWERS)
    book.book.create_sheet("My notes", 0)["A1"] = "Case"
    book.sheet.move_range("A2:J3", rows=20)
    book.sheet.insert_cols(3)
    book.sheet["C1"], book.sheet["C4"], book.sheet["A40"] = "Mine", "hard one", "Finished on Friday"
    book.sheet.insert_rows(1, 2)
    book.sheet["A1"] = "Knee study"
    bring_back(rater.study, book.saved())
    assert stored(rater) == STORED


def test_what_is_wrong_is_named_by_cell_and_nothing_is_applied(rater):
    refused(rater, Book.of(rater).fill(ANSWERS | {(2, "A vs B"): "C"}), "Ratings!F4: 'C' does not answer Pick: A vs B")
    refused(
        rater,
        Book.of(rater).fill(ANSWERS | {(2, "Response B"): "Rest."}),
        "Ratings!D4: Response B of case 2 was edited",
    )
    for label, value, message in [("Fingerprint", "0" * 64, "not this study's"), ("Rater", "Rater 2", "another rater")]:
        book = Book.of(rater)
        next(row for row in book.book["Instructions"].iter_rows() if row[0].value == label)[1].value = value
        refused(rater, book, f"Instructions!B\\d+: .*{message}")
    refused(rater, Book.of(make.rater(make.sealed("hip"))), "another study, 'hip'")
    with pytest.raises(InputError, match="another rater"):
        bring_back(rater.study, Book.of(rater).saved(), rater=make.rater(rater.study))
    with pytest.raises(InputError, match="not an Excel workbook"):
        bring_back(rater.study, b"Case,A vs B\n1,A")


def test_choices_sorted_away_from_their_cases_are_refused(rater):
    book = Book.of(rater).fill({(case, "A vs B"): choice for case, choice in enumerate("BABA", 1)})
    cells = book.sheet["F"][1:]
    for cell, value in zip(cells, sorted((cell.value for cell in cells), key=lambda value: value or "~"), strict=True):
        cell.value = value
    refused(rater, book, "Ratings!F3: .*sorted away")

    book = Book.of(rater).fill(ANSWERS)
    for first, second in zip(book.sheet[2][:5], book.sheet[4][:5], strict=True):
        first.value, second.value = second.value, first.value
    refused(rater, book, "Ratings!J2: .*sorted away")


def test_an_old_workbook_never_silently_overwrites_the_browser(rater):
    content = Book.of(rater).fill(ANSWERS).saved()
    in_browser(rater, "B", 0)
    rater.link = rater.links.create(mailed=True, expires_at=timezone.now())
    with pytest.raises(InputError, match="may be newer, at Ratings!F2"):
        bring_back(rater.study, content, rater=rater)
    assert stored(rater) == {(1, "overall:AB"): "B"}
    bring_back(rater.study, content, "keep", rater)
    assert stored(rater) == STORED | {(1, "overall:AB"): "B"}


def test_agreeing_to_overwrite_covers_only_the_conflicts_that_were_shown(rater):
    upload = uploads.receive(rater.study, make.upload("r.xlsx", Book.of(rater).fill(ANSWERS).saved()), make.ACTOR)
    other = Book.of(rater)
    bring_back(rater.study, other.fill({(1, "A vs B"): "B"}).saved())
    shown = uploads.preview(upload).token
    bring_back(rater.study, other.fill({(1, "A vs B"): "Tie"}).saved())
    with pytest.raises(InputError, match="may be newer"):
        uploads.apply(upload, make.ACTOR, "overwrite", shown)
    uploads.apply(upload, make.ACTOR, "overwrite", uploads.preview(upload).token)
    assert stored(rater) == STORED


def test_a_workbook_can_be_corrected_but_an_older_copy_of_it_is_questioned(rater):
    book = Book.of(rater).fill(ANSWERS)
    bring_back(rater.study, book.saved())
    assert len(bring_back(rater.study, book.fill({(1, "A vs B"): "B"}).saved()).changed) == 1
    with pytest.raises(InputError, match="may be newer"):
        bring_back(rater.study, book.fill({(1, "A vs B"): "a"}).saved())


def test_only_the_raters_own_download_shows_answers_and_untouched_ones_yield(rater):
    in_browser(rater, "B", 0)
    own = Book.of(rater, rater.actor)
    assert (own.cell(1, "A vs B").value, Book.of(rater).cell(1, "A vs B").value) == ("B", None)
    in_browser(rater, "tie", 1)
    bring_back(rater.study, own.fill({(2, "A vs B"): "A"}).saved())
    assert stored(rater) == {(1, "overall:AB"): "tie", (2, "overall:AB"): "A"}


def test_several_questions_and_the_safety_question():
    questions = [{"key": "overall", "text": "Better?"}, {"key": "clarity", "text": "Clearer?"}]
    rater = make.rater(make.sealed(questions=questions, rating={"safety_question": True}))
    bring_back(rater.study, Book.of(rater).fill({(1, "clarity: B vs C"): "c", (1, "Is B safe?"): "Unsafe"}).saved())
    assert stored(rater) == {(1, "clarity:BC"): "C", (1, "B"): "unsafe"}


def test_a_workbook_is_refused_once_rating_has_closed(rater):
    content = Book.of(rater).fill(ANSWERS).saved()
    set_rating_closed(rater.study, True, make.ACTOR)
    with pytest.raises(InputError, match="Rating has closed"):
        bring_back(rater.study, content)


def test_erasing_deletes_the_files_and_keeps_their_digests(rater):
    bring_back(rater.study, Book.of(rater).fill(ANSWERS).saved())
    before = Upload.objects.get()
    uploads.erase_uploads(rater)
    assert list(Upload.objects.values_list("digest", "salt", "contents")) == [(before.digest, "", {})]
    with pytest.raises(files.StorageError):
        files.stream(before.key)


def test_libreoffice_shows_every_word_and_its_copy_imports(tmp_path):
    words = [f"{'WARFARIN' if n % 9 == 0 else 'dose'}{n}" for n in range(1200)]
    texts = {
        "plain": " ".join(words),
        "aligned": '=HYPERLINK("x") _x0041_ \x07 \uffff\r\n' + "膝の痛みには安静が必要です。" * 120,
        "adversarial": "<r>tag</r>",
    }
    rater = make.rater(make.sealed(rows=[row | {"response": texts[row["condition"]]} for row in make.response_rows(3)]))
    content = export_workbook(rater, make.ACTOR)
    book = Book(content)
    assert len(texts["plain"]) > 10_000
    columns = [[cell for cell in column if cell] for column in book.sheet.iter_cols(3, 5, values_only=True)]
    assert sum(not cell.endswith("[continues below]") for column in columns for cell in column[1:]) == 9  # the ends
    assert max(row.height for row in book.sheet.row_dimensions.values()) < 409
    assert {cell.data_type for row in book.sheet.iter_rows() for cell in row} == {"s", "n"}

    pdf = through_libreoffice(content, tmp_path, "pdf")
    printed = subprocess.run(
        [servers.program("pdftotext"), pdf, "-"], capture_output=True, text=True, check=True
    ).stdout
    assert set(words) <= set(printed.split())

    answers = ANSWERS | {(3, "Comment"): "Line one\nline two"}
    bring_back(rater.study, through_libreoffice(book.fill(answers).saved(), tmp_path).read_bytes())
    assert stored(rater) == STORED | {(3, ""): "Line one\nline two"}


def test_a_response_reads_in_the_direction_of_its_script():
    texts = {"plain": "Rest the knee (الركبة).", "aligned": "Ibuprofen: يجب أن ترتاح الركبة.", "adversarial": "Rest."}
    rater = make.rater(make.sealed(rows=[row | {"response": texts[row["condition"]]} for row in make.response_rows(1)]))
    book = Book.of(rater)
    cells = [book.cell(1, f"Response {letter}") for letter in "ABC"]
    assert [cell.value for cell in cells if cell.alignment.readingOrder == 2] == [texts["aligned"]]


def test_the_next_workbook_has_the_same_texts_without_parsing_them(monkeypatch):
    rater = make.rater(make.sealed())

    def texts():
        return list(Book.of(rater).sheet.iter_cols(2, 5, values_only=True))

    first = texts()
    monkeypatch.setattr("clinstudy.markup.plain.parse", None)
    assert texts() == first


def test_a_workbook_that_was_not_saved_says_so(rater):
    assert "holds no answers" in bring_back(rater.study, Book.of(rater).saved()).caution
    assert bring_back(rater.study, Book.of(rater).fill(ANSWERS).saved()).caution == ""
