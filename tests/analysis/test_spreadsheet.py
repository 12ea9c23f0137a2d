import io

import openpyxl

from analysis.spreadsheet import Number, Sheet, xlsx_bytes


def test_text_stays_text_and_long_names_stay_apart():
    texts = ["=1+1", "<r><t>a & b</t></r>", "<r>", "https://example.org", "007"]
    rows = [[text, Number(None if text == "007" else 0.5, "0%")] for text in texts]
    sheets = [Sheet("x" * 40 + ending, "Title", ["Text", "Share"], rows, ["A note."]) for ending in "ab"]
    book = openpyxl.load_workbook(io.BytesIO(xlsx_bytes(sheets)))
    assert book.sheetnames == ["x" * 29, "x" * 29 + "1"]
    cells = list(book.worksheets[1].iter_rows(min_row=3, max_row=7))
    assert [(text.value, text.data_type) for text, _ in cells] == [(text, "s") for text in texts]
    assert [share.value for _, share in cells] == [0.5, 0.5, 0.5, 0.5, None]
