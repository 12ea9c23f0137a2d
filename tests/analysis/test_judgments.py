import csv
import io

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from analysis.errors import InputError
from analysis.formatting import format_counts
from analysis.judgments import from_rows, read_judgments, write_judgments
from analysis.judgments.columns import NO, REWORDED
from analysis.results import analyze
from analysis.tables import name_key
from tests.analysis.studies import full_study, judged

HEADER = "case,rater,left_condition,right_condition,choice"


def read(text):
    return read_judgments(io.BytesIO(text if isinstance(text, bytes) else text.encode()))


def test_a_written_table_gives_the_same_results():
    rows, record = full_study()
    table = from_rows(rows)
    again = read(write_judgments(table))
    assert again.primary_predictor == "dominance"
    assert analyze(again, None, record) == analyze(table, None, record)


@given(st.text() | st.text("'=+-@\t\r\n \",;no"), st.floats(-1e99, 1e99))
def test_any_text_survives_and_is_never_a_formula(text, score):
    assume(name_key(text) not in NO - REWORDED)  # the file rewords these, as a test of its own shows
    table = from_rows([judged("-1", "left", comment=text, excluded=text, left_score=score, right_score=1.234)])
    written = write_judgments(table)
    again = read(written)
    assert {name: column.values for name, column in again.text.items()} == {
        name: column.values for name, column in table.text.items()
    }
    assert again.scores["score"].left.tolist() == [score]
    (row,) = csv.DictReader(io.StringIO(written.decode("utf-8-sig"), newline=""))
    assert not any(row.get(name, "").startswith(tuple("=+-@\t\r")) for name in ("case", "comment", "excluded"))


def test_a_file_as_people_type_it():
    clean = f"{HEADER},left_score,right_score\n1,ann,a,b,left,0.5,0.25\n2,ann,b,a,tie,1,2\n3,ann,a,b,right,1,\n"
    typed = (
        "Ratings\r\nCase;Rater;Left condition;Right condition;Choice;Left score;Right score;Excluded\r\n"
        "1;ann;a;b; Left ;0,5;0,25;FALSE\r\n\r\n2;Ann;B;a;TIE;1;2;no\r\n3;ann;a;b;right;1;NA;\r\n"
    )
    assert analyze(read(typed)) == analyze(read(clean))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n1,r,a,b,A", "row 2, column 'choice': 'A' must be left, right, tie or abstain"),
        ("\n1,r,a,b,left\n2,r,a,b,", "row 3, column 'choice': the cell is empty"),
        ("\n1,r,a,A,left", "row 2, column 'right_condition': both sides have the same condition"),
        ("\n1,r,a,b,left\n1,r,b,a,tie", r"row 3: 'r' has already judged this pair of the case '1' \(the file, row 2\)"),
        ("\n1,consensus,a,b,left", "row 2, column 'rater': results use the name 'consensus'"),
        (",left_score\n1,r,a,b,left,1", "has no column 'right_score'"),
        (",left_score,right_score\n1,r,a,b,left,high,1", "row 2, column 'left_score': 'high' is not a number"),
        (",seconds\n1,r,a,b,left,-2", "a time cannot be negative"),
        (",question\n1,r,a,b,left,safety\n2,r,a,b,left,", "row 3, column 'question': the cell is empty"),
        ("".join(f"\n1,r,a,b{n},left" for n in range(64)), "has 65 conditions, and the limit is 64"),
    ],
    ids=range(10),
)
def test_bad_input_names_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        read(HEADER + text)


def test_format_counts():
    text = "# Plan\n- **Rest** and ice\n2. Review\n| a | b |\n|---|---|\n#1 is 2 * 3 - 4"
    assert format_counts(text) == {"headings": 1, "list_items": 2, "bold": 1, "table_rows": 2}
