"""Reading and writing the ratings table."""

import io
import json

import pytest

from analysis.errors import InputError
from analysis.judgments import from_rows, read_judgments, write_judgments
from analysis.questions import ABSTAIN, Choice, Number, Scale
from analysis.questions.base import NOT_APPLICABLE
from analysis.questions.from_table import read_ratings, table_type
from analysis.ratings.table import MISSING
from analysis.ratings.write import ratings_csv
from analysis.results import analyze

HEADER = "case,rater,condition,question,value"
AGREE = Scale(key="q", text="Agree?", labels=["Disagree", "", "Agree"], start=-1)
FAULTS = Choice(key="q", text="Faults?", options=["Dose", "Tone", "None needed"], multiple=True)


def file(text):
    stream = io.BytesIO(text.encode() if isinstance(text, str) else text)
    stream.name = "ratings.csv"
    return stream


def column(*values, header=HEADER, delimiter=","):
    rows = [header.split(","), *([str(case), "Ann", "a", "q", value] for case, value in enumerate(values))]
    return file("".join(delimiter.join(row) + "\n" for row in rows))


def read(source, asked=()):
    notices = []
    ratings, questions = read_ratings(source, asked, notices.append)
    return table_type(questions[0]), ratings.text["value"].texts(), " ".join(notices)


def test_the_table_and_the_questions_name_missing_answers_alike():
    assert set(MISSING) == {NOT_APPLICABLE.value, ABSTAIN}


@pytest.mark.parametrize(
    ("given", "kind", "stored"),
    [
        (["4", "4.0", " 2 ", "N/A", "NA", "Abstain"], "scale", ["4", "4", "2", "n/a", "n/a", "abstain"]),
        (["'-1", "−2", "0"], "scale", ["-1", "-2", "0"]),
        (["Yes", "yes", "Yes", "none"], "choice", ["Yes", "Yes", "Yes", "none"]),
        ([f"remark {n}" for n in range(51)], "text", [f"remark {n}" for n in range(51)]),
    ],
)
def test_without_a_spec_the_values_give_the_type(given, kind, stored):
    assert read(column(*given))[:2] == (kind, stored)


def test_decimal_commas():
    assert read(column("2,5", "1,250", delimiter=";"))[1] == ["2.5", "1.25"]
    with pytest.raises(InputError, match="could mean 1250 or 1.250"):
        read(column("1.250", "3", delimiter=";"))


def test_a_word_among_numbers_and_an_empty_value_are_pointed_out():
    kind, values, notices = read(column("4", "", "four", "3"))
    assert (kind, values) == ("choice", ["4", "four", "3"])
    assert "row 4, column 'value': 'four' is not a number" in notices and "1 row with no value" in notices


@pytest.mark.parametrize(
    ("question", "given", "stored"),
    [
        (AGREE, ["agree", "-1 Disagree", "0.0", "not applicable"], ["1", "-1", "0", "n/a"]),
        (FAULTS, ["tone;DOSE", "None", "None needed"], ["Dose; Tone", "none", "None needed"]),
        (Choice(key="q", text="Met?", target="criterion"), ["TRUE", "0", "Not met"], ["met", "not met", "not met"]),
        (Number(key="Q", text="How many?"), ["1e1", "2.50"], ["10", "2.5"]),
    ],
)
def test_with_a_spec_answers_are_stored_as_a_study_would(question, given, stored):
    assert read(column(*given), [question])[1] == stored


@pytest.mark.parametrize(
    ("text", "asked", "message"),
    [
        (f"{HEADER}\n1,A,a,q,1\n2,A,a,q,7\n", [AGREE], "row 3, column 'value', on 'q': '7' is not an answer"),
        (f"{HEADER}\n1,A,a,q,1\n1.0,a,A,q,2\n", [], r"row 3: .* has already answered 'q'.*row 2"),
        (f"{HEADER}\n1,A,a,q,1\n2,A,,q,2\n", [], "row 3, column 'condition': the cell is empty"),
        (f"{HEADER}\n1,,a,q,1\n", [], "row 2, column 'rater': the cell is empty"),
        (f"{HEADER}\n1,A,a,q,#DIV/0!\n", [], "a spreadsheet's error"),
        (f"{HEADER},criterion,points\n1,A,a,q,met,1,5\n1,A,a,q,met,2,\n", [], "row 3, column 'points'"),
    ],
)
def test_refusals(text, asked, message):
    with pytest.raises(InputError, match=message):
        read(file(text), asked)


def test_a_mistyped_verdict_does_not_turn_a_rubric_into_a_choice():
    rows = "".join(f"1,A,a,q,{'met' if line else 'mte'},{line}\n" for line in range(30))
    with pytest.raises(InputError, match="row 2, column 'value', on 'q': 'mte' is not an answer"):
        read(file(f"{HEADER},criterion\n{rows}"))


def test_a_judge_is_never_a_rater():
    ratings, asked = read_ratings(file(f"{HEADER},judge\n1,Ann,a,q,2,\n1,Model,a,q,5,yes\n"))
    results = analyze(from_rows([]), ratings=ratings, asked=asked)
    assert [row["mean"] for row in results["scales"]] == [2] and [row["rater"] for row in results["raters"]] == ["Ann"]


def test_a_written_table_reads_back_the_same():
    text = (
        f"{HEADER},criterion,points,case.theme,excluded,question.type\n"
        "1,Ann,a,rubric,met,1,-2.5,hedging,,rubric\n"
        "1,Ann,a,lean,-1,,,hedging,,scale\n"
        '2,Ann,,why,"\'=1+1, ""so""\nÜ",,,,late,text\n'
    )
    first = read_ratings(file(text)).ratings
    written = b"".join(ratings_csv(first))
    assert b",lean,-1," in written and b"\"'=1+1" in written
    again = read_ratings(file(written)).ratings
    assert list(again) == list(first) and list(again)[2].value == '=1+1, "so"\nÜ'
    assert again.text["case.theme"].texts() == ["hedging", "hedging", ""] and again.numbers["points"][0] == -2.5


def graded(*rows):
    lines = "".join(f"{case},Ann,{row}\n" for case, row in enumerate(rows))
    return read_judgments(file(f"case,rater,left_condition,right_condition,choice,strength\n{lines}"))


def test_strength_is_signed_by_the_condition_and_not_the_side():
    table = graded("a,b,left,2", "b,a,right,2", "b,a,left,1", "a,b,tie,", "a,b,abstain,")
    results = analyze(table)
    assert [(row["cases"], row["estimate"]) for row in results["differences"]] == [(4, 0.75)]
    assert [row["count"] for row in results["distributions"]] == [0, 1, 1, 0, 2]
    assert json.dumps(analyze(read_judgments(file(write_judgments(table))))) == json.dumps(results)


@pytest.mark.parametrize(
    ("row", "message"), [("a,b,left,", "Give this one too"), ("a,b,left,-1", "negative"), ("a,b,tie,1", "a tie has")]
)
def test_a_strength_that_contradicts_its_choice_is_refused(row, message):
    with pytest.raises(InputError, match=f"row 3, column 'strength': .*{message}"):
        graded("a,b,right,2", row)
