"""Excel 97-2003 workbooks."""

import io
from collections.abc import Iterator
from typing import IO, Any

import xlrd
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from analysis.errors import InputError
from analysis.tables.cells import sheet_text, valid_text
from analysis.tables.files import Limits, head, held_bytes, too_large
from analysis.tables.number_formats import displayed
from analysis.tables.sheets import Body, Merge, Rows

# xlrd and openpyxl spell the two formats for a computer's own dates differently.
_LOCAL_DATES = {key: BUILTIN_FORMATS[key] for key in (14, 22)}


def xls_sheets(stream: IO[bytes], name: str, limits: Limits) -> list["XlsSheet"]:
    limit = held_bytes(limits)
    content = head(stream, limit + 1)
    if len(content) > limit:
        raise too_large(name, limit)
    try:
        book = xlrd.open_workbook(file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    except Exception:  # xlrd passes on whatever its parsers raise
        raise InputError(
            f"{name} is password-protected or damaged, or is not a workbook. "
            "Save it as an Excel Workbook (.xlsx) with no password."
        ) from None
    return [XlsSheet(sheet) for sheet in book.sheets()]


class XlsSheet:
    def __init__(self, sheet: Any) -> None:
        self._sheet, self._book = sheet, sheet.book
        self.title: str = valid_text(sheet.name)
        self.visible: bool = not sheet.visibility

    def plain_rows(self) -> Rows:
        for row in range(self._sheet.nrows):
            yield row + 1, [valid_text(sheet_text(value)) for value in self._sheet.row_values(row)]

    def rows(self, body: Body) -> Rows:
        for number, texts in self.plain_rows():
            if number <= body.header_row:
                continue
            for index in body.columns:
                if index < len(texts) and not isinstance((cell := self._sheet.cell(number - 1, index)).value, str):
                    try:
                        texts[index] = self._text(cell, exact=index in body.exact)
                    except InputError as cause:
                        raise body.refusal(number, index, cause) from None
            yield number, texts

    def _text(self, cell: Any, *, exact: bool) -> str:
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code.get(cell.value, "#ERROR!")
        value = bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value
        try:
            key = self._book.xf_list[cell.xf_index].format_key
            number_format = _LOCAL_DATES.get(key) or self._book.format_map[key].format_str or "General"
            if is_date_format(number_format):
                epoch = MAC_EPOCH if self._book.datemode else WINDOWS_EPOCH
                value = from_excel(value, epoch, timedelta=is_timedelta_format(number_format))
        except (LookupError, OverflowError, ValueError):
            return "#VALUE!"
        return sheet_text(value if exact else displayed(value, number_format))

    def merges(self) -> Iterator[Merge]:
        return (Merge(top + 1, bottom, left, right - 1) for top, bottom, left, right in self._sheet.merged_cells)
