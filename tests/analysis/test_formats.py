"""Every format gives the rows that a clean CSV file would."""

import gzip
import io
import json
import subprocess
import sys
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.errors import InputError
from analysis.tables import Limits, Reading, jsonl, read_table, sheet_names
from tests.analysis.test_misreads import FAULTS, SHOWN, formatted
from tests.analysis.test_tables import read, upload
from tests.clinstudy.workbooks.sheets import through_libreoffice

COLUMNS = ["case", "prompt", "condition", "response"]
SPACED = "  Two  spaces\n\n    - and ≥ 5 µg"


def cells(source, columns=COLUMNS, **options):
    source = upload(source) if isinstance(source, str | bytes) else source
    return [list(row.values()) for row in read_table(source, columns, **options)]


def parquet(**columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("gzipped", [False, True])
@pytest.mark.parametrize("name", ["array.json", "responses.parquet", "responses.ods", "cp1252.csv", "utf16.txt"])
def test_files_as_people_saved_them(name, gzipped):
    content = (FAULTS / name).read_bytes()
    rows = cells(gzip.compress(content) if gzipped else content, [*COLUMNS, "score"], numbers=["score"])
    assert [row[0] for row in rows] == ["1", "1", "2", "2", "3", "3"]
    assert [row[4] for row in rows] == ["0.25", "0.75", "1250.5", "-0.5", "0.125", "2.5"]
    assert rows[0][3] == ("Rest it for a week." if name.endswith("ods") else "Don’t run; 5 µg – rest.")


@pytest.mark.parametrize(("name", "encoding"), [("cp1252.csv", "Windows-1252"), ("utf16.txt", "UTF-16")])
def test_the_encoding_is_said(name, encoding):
    cells(FAULTS / name, [*COLUMNS, "score"], notify=(notices := []).append)
    assert [notice.partition(" text.")[0] for notice in notices] == [f"{name} was read as {encoding}"]


@pytest.mark.parametrize(("text", "encoding"), [("Колено болит и опухло", "windows-1251"), ("膝盖疼休息", "gbk")])
def test_any_other_encoding_must_be_named(text, encoding):
    content = f"prompt\n{text}\n".encode(encoding)
    with pytest.raises(InputError, match="name its encoding"):
        cells(content, ["prompt"])
    assert cells(content, ["prompt"], reading=Reading(encoding=encoding)) == [[text]]


@pytest.mark.parametrize("encoding", ["klingon", "zlib", "unicode_escape", "a\0"])
def test_what_is_no_encoding_is_refused(encoding):
    with pytest.raises(InputError, match="is not an encoding"):
        read("case_id\n1\n", reading=Reading(encoding=encoding))


def test_an_accent_may_first_appear_late():
    assert read(("case_id\n" + "1\n" * 50_000 + "José\n").encode("cp1252"))[-1] == ("José", None)


def test_quotes_between_tabs():
    assert [row[3] for row in cells(FAULTS / "tsv_quotes.tsv")] == ['"RICE" is the rule.', "Ice."]
    assert cells('a\tb\n1\t"Rest"\n2\t"Ice\n3\tHeat\n', ["b"]) == [['"Rest"'], ['"Ice'], ["Heat"]]
    assert cells('a\tb\n1\t"""RICE"" is\nthe rule."\n', ["b"]) == [['"RICE" is\nthe rule.']]
    for quoted in ('"Two\nlines"', '"Say ""ah"""'):
        with pytest.raises(InputError, match="row 3: a quote"):
            cells(f'a\tb\n1\t{quoted}\n2\t"RICE" is the rule.\n', ["b"])


@settings(max_examples=50, derandomize=True)
@given(st.lists(st.text('a"],{é\n', min_size=1, max_size=4), min_size=1, max_size=20), st.sampled_from([None, 1]))
def test_an_array_is_read_whole_wherever_its_chunks_end(texts, indent):
    content = json.dumps([{"a": "x" + text} for text in texts], indent=indent)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jsonl, "MAX_CELL", 50)
        assert cells(content, ["a"], verbatim=["a"]) == [["x" + text] for text in texts]


REFUSED = {
    "item 2: this is not valid JSON": '[{"case_id": 1}, {"case_id": ',
    "item 1: this is not valid JSON": '[{"case_id": 1}',
    "item 2: each item of the array must be a JSON object": '[{"case_id": 1}, 2]',
    "goes on after its JSON array": '[{"case_id": 1}]\n[{"case_id": 2}]',
    "item 1, column 'case_id': this is a list": '[{"case_id": [1]}]',
    "row 1, column 'case_id': this is a list": parquet(case_id=[[1]]),
    "a spreadsheet's error": parquet(case_id=["#REF!"]),
    "incomplete Parquet": parquet(case_id=[1])[:-9],
    "limit of 100 rows": json.dumps([{"case_id": 1}] * 101),
    "the limit of 100 rows": parquet(case_id=[1] * 101),
    "limit of 0.1 MB": parquet(case_id=["a" * 5000] * 100),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_cause(cause):
    with pytest.raises(InputError, match=cause):
        read(REFUSED[cause], limits=Limits(100_000, 100))


def test_too_many_rows_are_refused_before_the_first_and_lines_are_not_rows():
    content = "a\n" + '"two\nlines"\n' * 9
    assert len(cells(content, ["a"], limits=Limits(rows=10))) == 9
    with pytest.raises(InputError, match="limit of 9 rows"):
        next(read_table(upload(content), ["a"], limits=Limits(rows=9)))


def test_parquets_own_types():
    content = parquet(
        case=[1.0],
        score=pyarrow.array([0.1], pyarrow.float32()),
        prompt=["é\0".encode()],
        image=[b"\xff"],
        reply=[{"choices": [{"text": "Rest."}]}],
    )
    reading = Reading({"response": "reply.choices.0.text"})
    assert cells(content, ["case", "score", "prompt", "response"], reading=reading) == [["1", "0.1", "é�", "Rest."]]


@pytest.fixture(scope="module", params=["xlsx", "xls", "ods"])
def book(request, tmp_path_factory):
    """As LibreOffice saves it, with a sheet for each test."""
    book = openpyxl.load_workbook(io.BytesIO(formatted([*SHOWN, (0.12345, "0%")])))
    sheets = {
        "Week 1": [COLUMNS, ["Knees"], [1, "Knee?", "a", SPACED], [None, None, "b", "Ice."], [2, "Hip?", "a", "Walk."]],
        "Week 2": [COLUMNS, [3, "Back?", "a", "=1/0"]],
        "Old": [COLUMNS],
    }
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    for area in ("A2:D2", "A3:A4", "B3:B4", "A5:A6", "B5:B6", "C5:C6", "D5:D6"):
        book["Week 1"].merge_cells(area)
    book["Week 1"]["D4"].comment = openpyxl.comments.Comment("Not part of the cell", "")
    book["Old"].sheet_state = "hidden"
    book.save(file := io.BytesIO())
    return through_libreoffice(file.getvalue(), tmp_path_factory.mktemp("book"), request.param)


def test_cells_are_as_shown_and_scores_exact(book):
    rows = cells(book, ["text", "score"], numbers=["score"])
    assert [text for text, _ in rows[:-1]] == [shown for _, _, shown in SHOWN]
    assert rows[-1] == ["12%", "0.12345"]


def test_a_merged_cell_counts_for_each_of_its_rows(book):
    assert cells(book, verbatim=["response"], reading=Reading(sheet="week 1")) == [
        ["Knees", "", "", ""],
        ["1", "Knee?", "a", SPACED],
        ["1", "Knee?", "b", "Ice."],
        ["2", "Hip?", "a", "Walk."],
    ]
    assert cells(FAULTS / "merged_case.xlsx") == [["1", "Knee?", "a", "Rest."], ["1", "Knee?", "b", "Ice."]]


def test_a_workbooks_refusals(book):
    assert sheet_names(book) == ["Sheet", "Week 1", "Week 2"]
    for sheet, cause in {
        "": r"several sheets \('Week 1', 'Week 2'\)",
        "Week 3": "has no sheet 'Week 3'. Its sheets are 'Sheet', 'Week 1'",
        "Week 2": "sheet 'Week 2', row 2, column 'response': the cell holds a spreadsheet's error, #DIV/0!",
    }.items():
        with pytest.raises(InputError, match=cause):
            cells(book, reading=Reading(sheet=sheet))
    with pytest.raises(InputError, match="limit of 0.001 MB"):
        cells(book, limits=Limits(unpacked_bytes=1000))
    with pytest.raises(InputError, match="damaged"):
        cells(book.read_bytes()[:1500])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"Try a", b'<text:s text:c="9000000000"/>', "limit of 250 MB"),
        (
            b'<table:table-row table:style-name="ro1">',
            b'<table:table-row table:number-rows-repeated="9999999">',
            "rows",
        ),
    ],
)
def test_repeats_in_ods_are_measured_first(old, new, cause):
    with zipfile.ZipFile(FAULTS / "responses.ods") as saved, zipfile.ZipFile(file := io.BytesIO(), "w") as changed:
        for part in saved.namelist():
            changed.writestr(part, saved.read(part).replace(old, new))
    with pytest.raises(InputError, match=cause):
        cells(file.getvalue())


def test_a_plain_file_loads_no_other_formats_library():
    program = (
        "import io, sys; from analysis.tables import read_table; list(read_table(io.BytesIO(b'a\\n1'), ['a']));"
        "print({'pyarrow', 'xlrd', 'openpyxl', 'charset_normalizer'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=FAULTS.parents[1], capture_output=True, text=True)
    assert done.stdout == "set()\n"
