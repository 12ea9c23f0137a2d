"""What a rater types is what is imported, though spreadsheets complete a cell from the rest of its column."""

import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from analysis.errors import InputError
from analysis.spec import MAX_CONDITIONS, ShownCase, items, parse_spec
from clinstudy.rating.judgment_log import current_answers
from clinstudy.workbooks.blanks import WORDS, folded
from clinstudy.workbooks.columns import SYNONYMS, answer_columns
from clinstudy.workbooks.form import cells_of, form_for
from tests import servers
from tests.clinstudy import factories as make
from tests.clinstudy.operations.helpers import RELEASE, refusal, unpack_home
from tests.clinstudy.workbooks.forms import EVERY_TYPE, FormBook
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


@pytest.mark.django_db
def test_real_keystrokes_in_a_form(tmp_path):
    """Each longer answer is typed first, so that the shorter one could be completed to it."""
    agree = {"key": "agree", "type": "choice", "text": "Agree?", "options": ["Yes", "No"], "not_applicable": True}
    rater = make.rater(make.sealed(rows=make.response_rows(1, ["one", "two"]), questions=[*EVERY_TYPE, agree]))
    first, second, whole = "1: response A", "1: response B", "1: the whole case"
    entries = [
        (first, "Trust", "10", "trust:A", "10"),
        (second, "Trust", "1", "trust:B", "1"),
        (first, "How accurate", "4", "accuracy:A", "4"),
        (first, "Which scan", "2", "scan:A", "MRI first"),
        (second, "Which scan", "MRI", "scan:B", "MRI"),
        (first, "How much", "25%", "share:A", "25"),
        (second, "How much", "2", "share:B", "2"),
        (first, "Agree", "N/A", "agree:A", "n/a"),
        (second, "Agree", "No", "agree:B", "No"),
        (first, "Dose", "Yes", "harm:A", "Dose"),
        (second, "Delay", "Y", "harm:B", "Delay"),  # Completed, which shows that the test would see a completion.
        (whole, "Put them", "A>B", "rank", "A>B"),
        (whole, "Kinder", "A2", "graded:AB", "A2"),
        (whole, "Better", "A", "plain:AB", "A"),
    ]
    keys = {(section, words): text for section, words, text, _, _ in entries}
    bring_back(rater.study, typed(FormBook.of(rater), keys, tmp_path))
    answers = {key[2]: answer.value for key, answer in current_answers(rater.assignments.all()).items()}
    assert answers == {item: value for *_, item, value in entries}


AWKWARD = [
    "A",
    "A2",
    "A>",
    "A>B",
    "a > b",
    "N",
    "No",
    "Not",
    "O",
    "T",
    "Tie",
    "Y",
    "Answer",
    "x",
    "1",
    "10",
    "[1: A]",
    "]",
    "=",
    "Equal",
    "MRI",
    ",",
    ".",
    " ",
    "  ",
    "\n",
    "\x07",
    "ß",
    "SS",
]
OPTION = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=2), min_size=1, max_size=3).map("".join)
CHOICE = st.fixed_dictionaries({"options": st.lists(OPTION, min_size=2, max_size=11), "not_applicable": st.booleans()})


@settings(max_examples=300, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(CHOICE, min_size=1, max_size=2), st.sets(st.sampled_from(range(1, len(EVERY_TYPE)))))
def test_nothing_in_a_forms_column_begins_with_another_answer(choices, others):
    questions = [{"key": f"q{n}", "type": "choice", "text": "Which?"} | each for n, each in enumerate(choices)]
    try:
        spec = parse_spec({"questions": [*(EVERY_TYPE[n] for n in (0, *sorted(others))), *questions]})
    except InputError:
        assume(False)
    cells = cells_of([items(spec, ShownCase(spec.condition_names))])
    form = form_for(spec, cells)
    for item, cell in cells.items():
        own = [blank for blank in form.blanks if (blank.kind, blank.item) == item.key]
        offered = [blank.value_of(label) for blank in own for label in blank.labels]
        assert sorted(offered) == sorted(option.value for option in cell.options)
    for column in set(form.answers) - {WORDS}:
        blanks = [blank for blank in form.blanks if blank.column == column]
        answers = {folded(text) for blank in blanks for text in (*blank.labels, *blank.synonyms)}
        answers |= {"a>b>c", "a > b = c"} if any(blank.entry == "order" for blank in blanks) else set()
        as_text = [(*blank.labels, *blank.synonyms) for blank in blanks if not blank.holds_numbers]
        assert not any(text[0].isdigit() for texts in as_text for text in texts)
        sources = {folded(column), *(text for text in answers if not text.isdigit())}
        assert not any(text[0].isdigit() for text in sources)
        assert not [
            (text, answer) for text in sources for answer in answers if text != answer and text.startswith(answer)
        ]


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
