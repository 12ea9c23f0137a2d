"""What a rater types is what is imported, though spreadsheets complete a cell from the rest of its column."""

import subprocess
import sys
from pathlib import Path

import pytest

from analysis.errors import InputError
from analysis.spec import MAX_CONDITIONS, ShownCase, items, parse_spec
from clinstudy.rating.judgment_log import current_answers
from clinstudy.workbooks.columns import SYNONYMS, answer_columns
from tests import servers
from tests.clinstudy import factories as make
from tests.clinstudy.operations.helpers import RELEASE, refusal, unpack_home
from tests.clinstudy.workbooks.sheets import Book, bring_back


def typed(book, keys, folder):
    """`keys` holds what is typed, by case and heading. Each entry ends with Enter."""
    (folder / "in.xlsx").write_bytes(book.saved())
    entries = [f"{book.cell(*place).coordinate}={text}" for place, text in keys.items()]
    program = Path(servers.program("soffice", "libreoffice")).resolve().parent
    command = [
        sys.executable,
        Path(__file__).with_name("keyboard.py"),
        program,
        folder / "in.xlsx",
        folder / "out.xlsx",
    ]
    subprocess.run([*command, *entries], check=True, timeout=300)
    return (folder / "out.xlsx").read_bytes()


@pytest.mark.django_db
def test_real_keystrokes_in_libreoffice(tmp_path):
    questions = [{"key": "accuracy", "text": "More accurate?"}, {"key": "brevity", "text": "Briefer?"}]
    rater = make.rater(make.sealed(questions=questions))
    keys = {
        (1, "accuracy: A vs B"): "A",
        (2, "accuracy: A vs B"): "Outside my expertise",
        (3, "accuracy: A vs B"): "A",
        (4, "accuracy: A vs B"): "O",  # Completed, which shows that the test would see a completion.
        (1, "brevity: B vs C"): "B",
    }
    bring_back(rater.study, typed(Book.of(rater), keys, tmp_path))
    answers = {(key[0], key[2]): answer.value for key, answer in current_answers(rater.assignments.all()).items()}
    assert answers == {
        (1, "accuracy:AB"): "A",
        (2, "accuracy:AB"): "abstain",
        (3, "accuracy:AB"): "A",
        (4, "accuracy:AB"): "abstain",
        (1, "brevity:BC"): "B",
    }


@pytest.mark.parametrize("keys", [["overall"], ["a", "b", "tie", "equal", "outside", "unsafe"]])
def test_no_text_in_a_column_begins_with_another_answer(keys):
    spec = {
        "conditions": [{"name": f"model {number}"} for number in range(MAX_CONDITIONS)],
        "questions": [{"key": key, "text": "Better?"} for key in keys],
        "rating": {"safety_question": True},
    }
    spec = parse_spec(spec)
    for column in answer_columns(spec, [items(spec, ShownCase(spec.condition_names))])[:-1]:
        accepted = [text for text in (*column.options, *SYNONYMS, "abstain") if column.value_of(text)]
        for answer in accepted:
            longer = [text for text in (column.heading, *accepted) if text.casefold().startswith(answer.casefold())]
            assert {column.value_of(text) for text in longer} == {column.value_of(answer)}


@pytest.mark.django_db
def test_abstain_is_refused_since_a_later_a_would_be_completed_to_it():
    rater = make.rater(make.sealed())
    with pytest.raises(InputError, match="Choose A, B, Tie, Outside my expertise"):
        bring_back(rater.study, Book.of(rater).fill({(1, "A vs B"): "Abstain"}).saved())


def test_an_older_workbook_names_the_cells_that_may_have_been_completed(installation, tmp_path):
    unpack_home(RELEASE, installation)
    book, file = Book((RELEASE / "half-filled.xlsx").read_bytes()), tmp_path / "back.xlsx"
    file.write_bytes(book.fill({(2, "A vs B"): "Abstain", (2, "B vs C"): "Abstain"}).saved())
    said = installation.run("workbook", "import", "open", file, "--preview").stdout
    assert "6 new" in said and f"Check that Abstain was meant at Ratings!{book.cell(2, 'A vs B').coordinate}." in said
    file.write_bytes(book.fill({(2, "A vs B"): "A vs B"}).saved())
    assert "Choose A from the list" in refusal(installation.run("workbook", "import", "open", file, check=False))

    filled_in = file.read_bytes()
    assert "exists" in refusal(installation.run("workbook", "export", "open", "2", file, check=False))
    assert file.read_bytes() == filled_in
