"""Cells that a table's reader could take for something else."""

import csv
import io
import shutil
import subprocess
from datetime import datetime, time, timedelta
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter

from analysis.errors import InputError
from analysis.judgments import from_rows, read_judgments, write_judgments
from analysis.tables import read_table
from tests.analysis.studies import judged
from tests.analysis.test_tables import read, upload, workbook

FAULTS = Path(__file__).parents[1] / "faults"
JUDGMENTS = "case,rater,left_condition,right_condition,choice"
AFTERNOON = datetime(2026, 1, 2, 15, 4, 5)
SHOWN = [
    (0.15, "0%", "15%"),
    (0.12345, "0.00%", "12.35%"),
    (0.1 + 0.2, "General", "0.3"),
    (2.5, "0", "3"),
    (250, "0.00", "250.00"),
    (389, "0000", "0389"),
    (1250.5, "#,##0.00", "1,250.50"),
    (0.5, "#.##", ".5"),
    (5, '0" mg"', "5 mg"),
    (5, r"General\ \m\L", "5 mL"),
    (-2, "0.0", "-2.0"),
    (-2, "0.0_);[Red](0.0)", "(2.0)"),
    (2, "+0;-0;0", "+2"),
    (9.5, "[$€-407]0.00", "€9.50"),
    (99999, "0.00E+00", "1.00E+05"),
    (0.0015, "0.0E+00", "1.5E-03"),
    (1.5, "# ?/?", "1 1/2"),
    (0.25, "# ??/??", "1/4"),
    (AFTERNOON, "d-mmm", "2-Jan"),
    (AFTERNOON, "dd/mm/yyyy hh:mm", "02/01/2026 15:04"),
    (AFTERNOON, 'dddd", "mmmm d', "Friday, January 2"),
    (time(15, 4), "h:mm AM/PM", "3:04 PM"),
    (time(0, 4, 5), "mm:ss", "04:05"),
    (timedelta(hours=25, minutes=40), "[h]:mm:ss", "25:40:00"),
    (True, "General", "TRUE"),
]


def formatted(cells):
    book = openpyxl.Workbook()
    book.active.append(["text", "score"])
    for value, number_format, *_ in cells:
        book.active.append([value, value])
        for cell in book.active[book.active.max_row]:
            cell.number_format = number_format
    book.save(file := io.BytesIO())
    return file.getvalue()


def texts(content):
    return [row["text"] for row in read_table(upload(content), ["text"])]


def test_a_cell_is_read_as_it_is_shown():
    assert texts(formatted(SHOWN)) == [shown for _, _, shown in SHOWN]
    assert texts(formatted([(datetime(2026, 1, 2), "mm-dd-yy")])) == ["2026-01-02"]
    with pytest.raises(InputError, match="row 2, column 'text': the value 5551234 is shown in a format"):
        texts(formatted([(5551234, "000-0000")]))


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_libreoffice_shows_the_same(tmp_path):
    (tmp_path / "cells.xlsx").write_bytes(formatted(SHOWN))
    command = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless", "--convert-to"]
    as_shown = "csv:Text - txt - csv (StarCalc):44,34,76,1,,1033,false,true,true"
    subprocess.run([*command, as_shown, "cells.xlsx"], cwd=tmp_path, check=True, capture_output=True, timeout=180)
    with (tmp_path / "cells.csv").open(encoding="utf-8") as file:
        assert [row["text"].strip() for row in csv.DictReader(file)] == [shown for _, _, shown in SHOWN]


def test_a_score_is_exact_however_it_is_shown():
    rows = read_table(upload(formatted([(0.12345, "0%")])), ["text", "score"], numbers=["score"])
    assert [(row["text"], row.number("score")) for row in rows] == [("12%", 0.12345)]


def test_a_formula_gives_its_saved_result_or_is_refused():
    def written(*formulas):
        with xlsxwriter.Workbook(file := io.BytesIO()) as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["text", "unused"])
            for row, (formula, result) in enumerate(formulas, 1):
                sheet.write_formula(2 * row, 0, formula, None, result)
                sheet.write_formula(2 * row, 1, "=1/0")
        return file.getvalue()

    assert texts(written(('="a"&"b"', "ab"), ("=> 2 weeks", 0), ("=1+1", 2))) == ["ab", "=> 2 weeks", "2"]
    for content in (written(("= 5 mg", 0)), workbook(A=[["text"], [], ["= 5 mg"]])):
        with pytest.raises(InputError, match="row 3, column 'text': '= 5 mg' is saved as a formula with no result"):
            texts(content)


@pytest.mark.parametrize("content", ["case_id\n#N/A\n", "case_id\n#BEZUG!\n", workbook(A=[["case_id"], ["#REF!"]])])
def test_an_error_is_never_a_text(content):
    with pytest.raises(InputError, match="row 2, column 'case_id': the cell holds a spreadsheet's error"):
        read(content)


def test_an_error_may_be_a_missing_number_or_stand_in_an_unused_column():
    rows = read_table(upload("id,score,x\n1,#N/A,#REF!\n"), ["id", "score"], numbers=["score"])
    assert [row.number("score") for row in rows] == [None]


def test_a_list_is_not_a_name():
    with pytest.raises(InputError, match="line 1, column 'case_id': this is a list or an object"):
        read('{"case_id": ["a"]}\n')


@pytest.mark.parametrize(
    ("delimiter", "cells", "values"),
    [
        (";", "980 1.250", None),
        (";", "2.500 1.250", None),
        ("\t", "1.250 980", None),
        (",", "1.250 2.500.000", None),
        (";", "1,250 0.5", None),
        (";", "1.250 1,250", None),
        (";", "1.250 0.5", [1.25, 0.5]),
        (";", "980 1,250", [980, 1.25]),
        ("\t", "2.500 1.250", [2.5, 1.25]),
        (",", "980 1.250", [980, 1.25]),
    ],
)
def test_a_mark_before_three_digits_is_never_guessed(delimiter, cells, values):
    content = f"case_id{delimiter}score\n" + "".join(f"c{delimiter}{cell}\n" for cell in cells.split())
    if values:
        assert [score for _, score in read(content)] == values
    else:
        with pytest.raises(InputError, match="could mean 2500 or 2.500|could mean 1250 or 1.250"):
            read(content)


@pytest.mark.parametrize(
    "content",
    [
        "id,Scores,,note\n1,2,,3\n",
        workbook(A=[["id", "Scores", None, "note"], [1]]),
        '{"id": 1, "Scores": 2}\n{"id": 2, "note": 3}\n',
    ],
    ids=["csv", "xlsx", "jsonl"],
)
def test_unused_columns_are_named(content):
    notices = []
    list(read_table(upload(content), ["id"], ["score"], notify=notices.append))
    assert notices == ["Columns of t.csv that were not used: 'Scores' (rename it if it is 'score'), 'note'."]


def test_words_for_no_exclude_nothing():
    assert not read_judgments(FAULTS / "excluded_words.csv").text["excluded"].filled().any()


def test_no_row_is_excluded_without_a_word():
    notices = []
    read_judgments(upload(f"{JUDGMENTS},excluded\n1,r,a,b,left,\n2,r,a,b,left,late\n"), notices.append)
    assert notices == ["Rows with a reason under 'excluded': 'late' (1). They are taken as excluded."]
    with pytest.raises(InputError, match=r"every row has a reason to be excluded: 'hapana' \(1\), 'ndiyo' \(1\)"):
        read_judgments(upload(f"{JUDGMENTS},excluded\n1,r,a,b,left,hapana\n2,r,a,b,left,ndiyo\n"))


def test_a_studys_reason_stays_one_in_its_file():
    table = from_rows([judged("1", "left", excluded="keep"), judged("2", "left")])
    assert table.text["excluded"].values == ["", "keep"]
    assert read_judgments(upload(write_judgments(table))).text["excluded"].values == ["", "excluded (keep)"]


def test_1_and_1_point_0_are_one_name():
    rows = "1,7,1,2.0,left\n1.0,8,2,1.0,left\n1.1,7.0,1,2,tie\n1.10,７.,1,2,tie\n"
    table = read_judgments(upload(f"{JUDGMENTS}\n{rows}"))
    assert (table.text["case"].values, table.raters, table.conditions) == (["1", "1.1", "1.10"], ["7", "8"], ["1", "2"])
