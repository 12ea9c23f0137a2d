import csv
import gzip
import io
import json
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import InputError
from analysis.tables import Limits, check_xlsx_size, open_table, parse_json, parse_number, read_table, valid_text


def upload(content, name="t.csv"):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    file.name = name
    return file


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def read(content, **options):
    rows = read_table(upload(content), ["case_id"], ["score"], **options)
    return [(row["case_id"], row.number("score")) for row in rows]


SAVED_AS = {
    "clean": "case_id,score\n1,0.5\n2,\n",
    "windows": "\ufeffcase_id,score\r\n1,0.5\r\n2,NA",
    "old mac": "case_id,score\r1,0.5\r2\r",
    "german": "sep=;\nCase ID;Score\n1;0,5\n2;\n",
    "tabs": "score\tCASE-ID\n0.5\t1\n\t2\n",
    "title": 'Our "study, v2\n\n,,\n,case_id,score\n,1,0.5\n,,\n\n,2,\n',
    "padded": 'case_id, score\n 1 , "0.5"\n2 , \n',
    "joined": "case_id,score\n1,0.5\ncase_id,score\n2,\n",
    "jsonl": '{"Case ID": 1.0, "score": 0.5, "x": "a\u2028b"}\r\n\n{"case_id": "2", "score": null}\n',
    "xlsx": workbook(Summary=[["Notes"]], Data=[["Title"], [], ["Case ID", "Score"], [1.0, 0.5], [], ["2"]]),
}


@pytest.mark.parametrize("gzipped", [False, True])
@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_rows(form, gzipped):
    content = upload(SAVED_AS[form]).read()
    assert read(gzip.compress(content) if gzipped else content) == [("1", 0.5), ("2", None)]


REFUSED = {
    "t.csv is empty": "",
    "no column 'case_id'. Its header seems to be: case, score": "Title\ncase;score\n1;2\n",
    "'score' appears twice": "case_id,score,Score\n1,2,3\n",
    "row 2: there are more cells than headings, from '5' on": "case_id,score\n1,0,5\n",
    "row 3: a quote": 'case_id,score\n1,2\n"2,3\n4,5\n',
    "row 2, column 'score': '1,234' could mean 1234 or 1.234": 'case_id,score\n1,"1,234"\n',
    "row 2, column 'score': '1.234' could mean": "case_id;score\n1;1.234\n2;0,5\n",
    "row 3, column 'score': '1.234' could mean": "case_id;score\n2;0,5\n1;1.234\n",
    "'inf' is not a number": "case_id,score\n1,inf\n",
    "'1_0' is not a number": "case_id,score\n1,1_0\n",
    "partly in UTF-8 and partly": "case_id\nJosé\n".encode() + "René\n".encode("cp1252"),
    "incomplete gzip": gzip.compress(b"case_id\n" + b"1\n" * 9000)[:-12],
    "password-protected or damaged": b"\xd0\xcf\x11\xe0 and so on",
    "is damaged": workbook(A=[["case_id"]])[:900],
    "several sheets": workbook(A=[["case_id"], [1]], B=[["case_id"], [2]]),
    "line 2: this is not valid JSON": '{"case_id": 1}\n{"case_id": \n',
    "line 1: each line must be one whole JSON object": '{\n"case_id": 1}',
    "nested deeper than the limit of 32": '{"case_id": ' + "[" * 32 + "]" * 32 + "}",
    "nested deeper": '{"case_id": ' + "[" * 100_000,
    "line longer than the limit": gzip.compress(b"x" * 17_000_000, 1),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_cause_in_one_line(cause):
    with pytest.raises(InputError) as refusal:
        read(REFUSED[cause])
    assert cause in str(refusal.value)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("line", ["\n", "1\n", '{"case_id": 1}\n'])
def test_limits_hold_for_empty_rows_too(line):
    content = gzip.compress((("" if "{" in line else "case_id\n") + line * 200_000).encode())
    with pytest.raises(InputError, match="limit of 100 rows"):
        read(content, limits=Limits(rows=100))
    with pytest.raises(InputError, match="limit of 0.1 MB when unpacked"):
        read(content, limits=Limits(unpacked_bytes=100_000))


def test_a_workbook_is_measured_before_it_is_unpacked():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 2_000_000)
    check_xlsx_size(file, "w.xlsx", 2_000_000)
    with pytest.raises(InputError, match="limit of 1 MB"):
        check_xlsx_size(file, "w.xlsx", 1_000_000)


def test_the_fast_path_gives_the_columns_in_the_order_asked():
    file = upload('Left Score.LogProb,note,case\n1," a\r\nb",x\n\n2,c,y\n')
    with open_table(file, ["case"], ["absent", "note"], prefixes=["left_score."], verbatim=["note"]) as table:
        assert table.columns == ("case", "absent", "note", "left_score.LogProb")
        assert table.found == {"case", "note", "left_score.LogProb"}
        assert list(table.rows()) == [(2, ["x", "", " a\nb", "1"]), (4, ["y", "", "c", "2"])]
    assert not file.closed


def test_a_json_key_may_first_appear_late():
    file = upload('{"id": 1}\n{"id": 2, "s.a": "é"}\n')
    assert list(read_table(file, [("case", "id")], prefixes=["s."])) == [
        {"case": "1", "s.a": ""},
        {"case": "2", "s.a": "é"},
    ]


def test_a_columns_best_name_wins():
    assert list(read_table(upload("id,case\n1,a\n"), [("case", "id")])) == [{"case": "a"}]


def test_long_cells_and_excels_escapes():
    assert read('case_id\n"' + "ab\n" * 100_000 + 'c"\n') == [("ab\n" * 100_000 + "c", None)]
    assert read(workbook(A=[["case_id"], ["a_x000D_\nb"]])) == [("a\nb", None)]


def test_text_lost_to_a_formula_is_refused():
    with pytest.raises(InputError, match="took this text for a formula"):
        read("case_id\n#NAME?\n", verbatim=["case_id"])


def test_text_is_made_storable():
    assert valid_text("a\0\ud800😀") == "a\ufffd\ufffd😀"
    assert parse_json(json.dumps({"k": ["\udc00\0😀"]}), "x") == {"k": ["\ufffd\ufffd😀"]}
    assert read("case_id\na\0b\n") == [("a\ufffdb", None)]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0,123", 0.123),
        ("−1,5", -1.5),
        ("1.234,5", 1234.5),
        ("1,234.5", 1234.5),
        ("1\xa0234", 1234),
        ("1,5E-3", 0.0015),
    ],
)
def test_numbers(text, value):
    assert parse_number(text, "x") == value


@given(st.lists(st.floats(-1e100, 1e100), min_size=1, max_size=5))
def test_decimal_commas_read_back_exactly(values):
    content = "case_id;score\n" + "".join(f"c;{value!r}\n".replace(".", ",") for value in values)
    assert read(content) == [("c", value) for value in values]


@given(st.lists(st.text('ab ,;\t"\n\u2028\x85é'), max_size=5), st.sampled_from(",;\t"))
def test_any_text_reads_back_exactly(texts, delimiter):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([("id", "text"), *enumerate(texts)])
    assert [row["text"] for row in read_table(upload(file.getvalue()), ["id", "text"], verbatim=["text"])] == texts


@given(st.sampled_from([b"", b"case_id,score\n", b'{"', b"\x1f\x8b", b"PK\x03\x04"]), st.binary(max_size=60))
def test_any_bytes_give_rows_or_a_message(start, rest):
    try:
        assert all(isinstance(case, str) for case, _ in read(start + rest))
    except InputError as error:
        assert str(error).startswith("t.csv")


def test_a_number_too_large_to_analyse_is_refused_on_entry(tmp_path):
    (tmp_path / "scores.csv").write_text("case,score\na,1e101\n")
    with pytest.raises(InputError, match="too large a number"):
        [row.number("score") for row in read_table(tmp_path / "scores.csv", ["case", "score"])]
