"""CSV and xlsx in which text stays text."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

# Apostrophes count too, so that `restored` can tell the one that was added.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
MAX_SHEET_ROWS = 1_000_000
MAX_CELL = 32_767  # Excel's limit, in UTF-16 units
CUT = " … [cut to fit the cell: the table's CSV file has the whole text]"
TALLEST = 27  # lines that a row can show
HIDDEN = "The text goes on below what the row can show. Select the cell, and read it in the formula bar."
WIDEST = 60  # characters in a column, before its text wraps


class Number(NamedTuple):
    value: float | None
    format: str


class Sheet(NamedTuple):
    name: str
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str | Number]]
    notes: Sequence[str]


def neutralised(text: str) -> str:
    """An apostrophe in front keeps a spreadsheet from running the text as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def restored(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """UTF-8 with the byte order mark that Excel needs to read it as such."""
    stream = io.TextIOWrapper(io.BytesIO(), encoding="utf-8-sig", errors="replace", newline="")
    writer = csv.writer(stream)
    writer.writerow(map(neutralised, header))
    writer.writerows([neutralised(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return stream.detach().getvalue()


def xlsx_bytes(sheets: Iterable[Sheet]) -> bytes:
    from openpyxl import Workbook

    book, stream = Workbook(write_only=True), io.BytesIO()
    for sheet in sheets:
        _fill(book.create_sheet(re.sub(r"[\[\]:*?/\\']", " ", sheet.name)[:29]), sheet)
    book.save(stream)
    return stream.getvalue()


def _fill(page: Any, sheet: Sheet) -> None:
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.comments import Comment
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.utils import get_column_letter

    def cell(value: Any, **style: Any) -> Any:
        made = WriteOnlyCell(page, _fitted(value) if isinstance(value, str) else value)
        if isinstance(value, str):
            made.data_type = "s"
            if _lines(value) > TALLEST:
                made.comment = Comment(HIDDEN, "clinstudy")
        for name, setting in style.items():
            setattr(made, name, setting)
        return made

    for index, heading in enumerate(sheet.headings):
        texts = [len(text) for row in sheet.rows if isinstance(text := row[index], str)]
        page.column_dimensions[get_column_letter(index + 1)].width = min(WIDEST, max(9, len(heading), *texts)) + 3
    page.freeze_panes = "A3"
    page.page_setup.orientation, page.page_setup.fitToHeight = "landscape", 0
    page.sheet_properties.pageSetUpPr.fitToPage = True
    font = partial(Font, name="Calibri", size=11)
    as_text, as_number = Alignment("left", "top", wrap_text=True), Alignment("right", "top")
    aligned = [as_text if isinstance(value, str) else as_number for value in (sheet.rows or [sheet.headings])[0]]
    heading_style = {"font": font(bold=True), "fill": PatternFill("solid", "E8EEF2")}
    page.append([cell(sheet.title, font=font(bold=True, size=13))])
    page.append([cell(text, alignment=a, **heading_style) for text, a in zip(sheet.headings, aligned, strict=True)])
    for number, row in enumerate(sheet.rows[:MAX_SHEET_ROWS], 3):
        # Not every program fits a row to its wrapped text on opening.
        if (lines := max(map(_lines, row))) > 1:
            page.row_dimensions[number].height = 15 * min(lines, TALLEST)
        page.append(
            [
                cell(each, number_format="@", alignment=as_text)
                if isinstance(each, str)
                else cell(each.value, number_format=each.format, alignment=as_number)
                for each in row
            ]
        )
    page.append([])
    if len(sheet.rows) > MAX_SHEET_ROWS:
        page.append([cell(f"These are the first {MAX_SHEET_ROWS:,} rows. The table's CSV file has them all.")])
    for note in sheet.notes:
        page.append([cell(note, font=font(italic=True))])


def _fitted(text: str) -> str:
    text = _NOT_XML.sub("\ufffd", text)
    units = text.encode("utf-16-le")
    if len(units) <= 2 * MAX_CELL:
        return text
    return units[: 2 * (MAX_CELL - len(CUT))].decode("utf-16-le", "ignore") + CUT


def _lines(value: Any) -> int:
    return sum(max(1, math.ceil(len(line) / WIDEST)) for line in value.split("\n")) if isinstance(value, str) else 1
