"""CSV and xlsx in which text stays text."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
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
    from xlsxwriter import Workbook

    stream = io.BytesIO()
    with Workbook(stream, {"in_memory": True}) as book:
        style = cache(lambda **settings: book.add_format({"valign": "top", **settings}))
        taken: Counter[str] = Counter()
        for sheet in sheets:
            name = re.sub(r"[\[\]:*?/\\']", " ", sheet.name)[:29]
            _fill(book.add_worksheet(f"{name}{taken[name.lower()] or ''}"), sheet, style)
            taken[name.lower()] += 1
    return stream.getvalue()


def _fill(page: Any, sheet: Sheet, style: Callable[..., Any]) -> None:
    page.freeze_panes(2, 0)
    page.set_landscape()
    page.fit_to_pages(1, 0)
    _write_text(page, 0, 0, sheet.title, style(bold=True, font_size=13))
    for column, heading in enumerate(sheet.headings):
        texts = [len(text) for row in sheet.rows if isinstance(text := row[column], str)]
        page.set_column(column, column, min(WIDEST, max(9, len(heading), *texts)) + 3)
        align = "left" if texts or not sheet.rows else "right"
        _write_text(page, 1, column, heading, style(bold=True, bg_color="#E8EEF2", align=align))
    as_text = style(num_format="@", align="left", text_wrap=True)
    rows = sheet.rows[:MAX_SHEET_ROWS]
    for number, row in enumerate(rows, 2):
        # Not every program fits a row to its wrapped text on opening.
        if (lines := max(map(_lines, row))) > 1:
            page.set_row(number, 15 * min(lines, TALLEST))
        for column, cell in enumerate(row):
            if isinstance(cell, str):
                _write_text(page, number, column, cell, as_text)
            else:
                page.write(number, column, cell.value, style(num_format=cell.format, align="right"))
    notes = list(sheet.notes)
    if len(sheet.rows) > MAX_SHEET_ROWS:
        notes.insert(0, f"These are the first {MAX_SHEET_ROWS:,} rows. The table's CSV file has them all.")
    for number, note in enumerate(notes, len(rows) + 3):
        _write_text(page, number, 0, note, style(italic=True))


def _write_text(page: Any, row: int, column: int, text: str, style: Any) -> None:
    text = _fitted(text)
    if not text:
        page.write_blank(row, column, None, style)
    elif text.startswith("<r>"):  # XlsxWriter would take it for XML of its own making, unless it comes in parts
        page.write_rich_string(row, column, text[0], text[1], text[2:], style)
    else:
        page.write_string(row, column, text, style)
    if _lines(text) > TALLEST:
        page.write_comment(row, column, HIDDEN)


def _fitted(text: str) -> str:
    text = _NOT_XML.sub("\ufffd", text)
    units = text.encode("utf-16-le")
    if len(units) <= 2 * MAX_CELL:
        return text
    return units[: 2 * (MAX_CELL - len(CUT))].decode("utf-16-le", "ignore") + CUT


def _lines(value: Any) -> int:
    return sum(max(1, math.ceil(len(line) / WIDEST)) for line in value.split("\n")) if isinstance(value, str) else 1
