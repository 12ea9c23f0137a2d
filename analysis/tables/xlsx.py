"""Excel workbooks."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cache, partial
from itertools import islice
from typing import IO, Any, cast
from zipfile import ZipFile

from analysis.errors import InputError
from analysis.tables.cells import cell_text, sheet_text, shown, valid_text
from analysis.tables.files import Limits, check_xlsx_size, held_bytes, not_a_workbook
from analysis.tables.number_formats import displayed
from analysis.tables.sheets import Body, Merge, Rows

# Excel's spelling of control characters, which openpyxl leaves as it is.
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f])_")
# No formula can begin so, but "=> Rest" and "=== Plan ===" do.
_NO_FORMULA = re.compile(r"=\s*[=<>]")
_MERGE = re.compile(rb"""[<:]mergeCell\s[^<>]*?ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""")


def xlsx_sheets(stream: IO[bytes], name: str, limits: Limits, stack: ExitStack) -> list["XlsxSheet"]:
    book = stack.enter_context(closing(open_book(stream, name, limits, formulas=True)))
    return [XlsxSheet(sheet, stream, name, limits, stack) for sheet in book.worksheets]


class XlsxSheet:
    def __init__(self, sheet: Any, stream: IO[bytes], name: str, limits: Limits, stack: ExitStack) -> None:
        self._sheet, self._stream, self._name, self._limits, self._stack = sheet, stream, name, limits, stack
        self.title: str = sheet.title
        self.visible: bool = sheet.sheet_state == "visible"

    def plain_rows(self) -> Rows:
        return sheet_rows(self._sheet, self._name)

    def rows(self, body: Body) -> Rows:
        results = self._saved_results()
        results_row = 0
        result_cells = cast(Sequence[Any], ())
        calculated = cache(partial(_was_calculated, self._stream))
        for number, cells in islice(_cells(self._sheet, self._name), body.header_row, None):
            texts = ["" if cell.value is None else _text(cell.value) for cell in cells]
            for index in body.columns:
                if index >= len(cells) or cells[index].data_type == "s":
                    continue
                cell = cells[index]
                try:
                    if cell.data_type == "f":
                        while results_row < number:
                            results_row, result_cells = next(results)
                        cell = _outcome(cell, result_cells[index], calculated=calculated())
                    value = cell.value if index in body.exact else displayed(cell.value, cell.number_format)
                except InputError as cause:
                    raise body.refusal(number, index, cause) from None
                texts[index] = _text(value)
            yield number, texts

    def _saved_results(self) -> Iterator[tuple[int, Sequence[Any]]]:
        """openpyxl gives a formula or its result, never both. So the first formula opens the book a second time."""
        results = self._stack.enter_context(closing(open_book(self._stream, self._name, self._limits)))
        yield from _cells(results[self.title], self._name)

    def merges(self) -> Iterator[Merge]:
        """They stand after the rows, and openpyxl reads them only when it loads a whole workbook into memory."""
        from openpyxl.utils import range_boundaries

        try:
            with self._sheet._get_source() as xml:
                unfinished = b""
                while chunk := xml.read(1 << 20):
                    tags, _, unfinished = (unfinished[-200:] + chunk).rpartition(b">")
                    for area in _MERGE.findall(tags) if b"mergeCell" in tags else ():
                        left, top, right, bottom = range_boundaries(area.decode())
                        yield Merge(top, bottom, left - 1, right - 1)
        except Exception:
            raise not_a_workbook(self._name) from None


def _was_calculated(stream: IO[bytes]) -> bool:
    """Programs that write formulas without calculating them, as pandas does, ask Excel to do so on opening."""
    with ZipFile(stream) as archive:
        parts = [part for part in archive.namelist() if part.endswith("workbook.xml")]
        return not any(re.search(rb'fullCalcOnLoad="(1|true)"', archive.read(part)) for part in parts)


def _outcome(formula: Any, result: Any, *, calculated: bool) -> Any:
    """The cell to read: the saved result, or the formula itself where it is a text that only begins with =."""
    text = str(getattr(formula.value, "text", formula.value))
    if not _NO_FORMULA.match(text):
        missing = result.value is None and result.data_type == "n"
        placeholder = not calculated and result.value == 0
        if not missing and not placeholder:
            return result
    elif not calculated:
        return formula
    raise InputError(
        f"{shown(text)} is saved as a formula with no result. If it is one, open and save the file in Excel."
        " If it is text, save the table as CSV or JSONL from the program that made it."
    )


def open_book(stream: IO[bytes], name: str, limits: Limits, *, formulas: bool = False) -> Any:
    """A read-only workbook, for the caller to close. `formulas` gives a cell's formula in place of its result."""
    import openpyxl

    check_xlsx_size(stream, name, held_bytes(limits))
    warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")  # about styles and extensions
    try:
        return openpyxl.load_workbook(stream, read_only=True, data_only=not formulas, keep_links=False)
    except Exception:  # openpyxl passes on whatever its zip and XML layers raise
        raise not_a_workbook(name) from None


def sheet_rows(sheet: Any, name: str) -> Iterator[tuple[int, list[str]]]:
    for number, values in _cells(sheet, name, values_only=True):
        yield number, ["" if value is None else _text(value) for value in values]


def typed_rows(sheet: Any, name: str) -> Iterator[tuple[int, list[str]]]:
    """Like `sheet_rows`, but a typed 50% is read as "50%", and not as the 0.5 that a spreadsheet makes of it."""
    for number, cells in _cells(sheet, name):
        yield number, ["" if cell.value is None else _as_typed(cell) for cell in cells]


def _as_typed(cell: Any) -> str:
    if cell.data_type == "n" and "%" in cell.number_format:
        return f"{cell.value * 100:.15g}%"
    return _text(cell.value)


def _cells(sheet: Any, name: str, *, values_only: bool = False) -> Iterator[tuple[int, Sequence[Any]]]:
    sheet.reset_dimensions()  # some programs declare a wrong size
    try:
        yield from enumerate(sheet.iter_rows(values_only=values_only), 1)
    except Exception:
        raise not_a_workbook(name) from None


def _text(value: object) -> str:
    text = cell_text(value)
    if "_x00" in text:
        text = valid_text(_ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), text))
    return sheet_text(text)
