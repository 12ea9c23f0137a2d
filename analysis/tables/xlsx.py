"""Excel workbooks: the one sheet that has the wanted header."""

import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import islice
from typing import IO, Any

from analysis.errors import InputError
from analysis.tables.cells import cell_text, valid_text
from analysis.tables.files import LIMITS, Limits, check_xlsx_size, not_a_workbook
from analysis.tables.header import HEADER_ROWS, Grid, Wanted

# Excel's spelling of control characters, which openpyxl leaves as it is.
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f])_")


def xlsx_grid(stream: IO[bytes], name: str, wanted: Wanted, limits: Limits, stack: ExitStack) -> Grid:
    book = stack.enter_context(closing(open_book(stream, name, limits)))
    tried: list[list[str]] = []
    grids = {}
    for sheet in book.worksheets:
        rows = sheet_rows(sheet, name)
        for _, cells in islice(rows, HEADER_ROWS):
            if wanted.is_header(cells):
                label = f"{name}, sheet {sheet.title!r}" if len(book.worksheets) > 1 else name
                grids[sheet] = Grid(cells, rows, label)
                break
            tried.append(cells)
    sheets = [sheet for sheet in grids if sheet.sheet_state == "visible"] or list(grids)
    if not sheets:
        raise wanted.no_header(name, tried)
    if len(sheets) > 1:
        titles = ", ".join(repr(sheet.title) for sheet in sheets)
        raise InputError(f"{name} has such a table on several sheets ({titles}). Merge them, or delete all but one.")
    return grids[sheets[0]]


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
    sheet.reset_dimensions()  # some programs declare a wrong size
    try:
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            yield number, ["" if value is None else _text(value) for value in values]
    except Exception:
        raise not_a_workbook(name) from None


def _text(value: object) -> str:
    text = cell_text(value)
    if "_x00" in text:
        text = valid_text(_ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), text))
    return text.replace("\r\n", "\n").replace("\r", "\n")
