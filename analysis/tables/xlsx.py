"""Excel workbooks: the one sheet that has the wanted header."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cache, partial
from itertools import islice
from typing import IO, Any, cast
from zipfile import ZipFile

from analysis.errors import InputError
from analysis.tables.cells import cell_text, shown, valid_text
from analysis.tables.files import LIMITS, Limits, check_xlsx_size, not_a_workbook
from analysis.tables.header import HEADER_ROWS, Grid, Wanted
from analysis.tables.number_formats import UnknownFormat, as_shown

# Excel's spelling of control characters, which openpyxl leaves as it is.
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f])_")
# No formula can begin so, but "=> Rest" and "=== Plan ===" do.
_NO_FORMULA = re.compile(r"=\s*[=<>]")


def xlsx_grid(stream: IO[bytes], name: str, wanted: Wanted, limits: Limits, stack: ExitStack) -> Grid:
    book = stack.enter_context(closing(open_book(stream, name, limits, formulas=True)))
    sheet, header_row, header = _find_header(book, name, wanted)
    label = f"{name}, sheet {sheet.title!r}" if len(book.worksheets) > 1 else name
    columns = {index: column for column, index in wanted.positions(header, label).items()}

    def saved_results() -> Iterator[tuple[int, Sequence[Any]]]:
        """openpyxl gives a formula or its result, never both. So the first formula opens the book a second time."""
        results = stack.enter_context(closing(open_book(stream, name, limits)))
        yield from _cells(results[sheet.title], name)

    def rows() -> Iterator[tuple[int, list[str]]]:
        results = saved_results()
        results_row = 0
        result_cells = cast(Sequence[Any], ())
        calculated = cache(partial(_was_calculated, stream))
        for number, cells in islice(_cells(sheet, name), header_row, None):
            texts = ["" if cell.value is None else _text(cell.value) for cell in cells]
            for index, column in columns.items():
                if index >= len(cells) or cells[index].data_type == "s":
                    continue
                cell = cells[index]
                try:
                    if cell.data_type == "f":
                        while results_row < number:
                            results_row, result_cells = next(results)
                        cell = _outcome(cell, result_cells[index], calculated=calculated())
                    texts[index] = _text(cell.value if wanted.is_number(column) else _displayed(cell))
                except InputError as cause:
                    raise InputError(f"{label}, row {number}, column {column!r}: {cause}") from None
            yield number, texts

    return Grid(header, rows(), label)


def _find_header(book: Any, name: str, wanted: Wanted) -> tuple[Any, int, list[str]]:
    """The sheet, the header's row number and its cells."""
    tried: list[list[str]] = []
    headers = {}
    for sheet in book.worksheets:
        for number, cells in islice(sheet_rows(sheet, name), HEADER_ROWS):
            if wanted.is_header(cells):
                headers[sheet] = number, cells
                break
            tried.append(cells)
    sheets = [sheet for sheet in headers if sheet.sheet_state == "visible"] or list(headers)
    if not sheets:
        raise wanted.no_header(name, tried)
    if len(sheets) > 1:
        titles = ", ".join(repr(sheet.title) for sheet in sheets)
        raise InputError(f"{name} has such a table on several sheets ({titles}). Merge them, or delete all but one.")
    return sheets[0], *headers[sheets[0]]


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


def _displayed(cell: Any) -> object:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if value is None or isinstance(value, str) or (isinstance(value, int) and cell.number_format == "General"):
        return value
    try:
        return as_shown(value, cell.number_format)
    except (UnknownFormat, ArithmeticError, IndexError):
        raise InputError(
            f"the value {cell_text(value)} is shown in a format that cannot be read. Type it into a Text cell."
        ) from None


def open_book(stream: IO[bytes], name: str, limits: Limits, *, formulas: bool = False) -> Any:
    """A read-only workbook, for the caller to close. `formulas` gives a cell's formula in place of its result."""
    import openpyxl

    # A workbook's texts are all held in memory, so the limit for streamed files does not apply.
    check_xlsx_size(stream, name, min(limits.unpacked_bytes, LIMITS.unpacked_bytes))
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
    return text.replace("\r\n", "\n").replace("\r", "\n")
