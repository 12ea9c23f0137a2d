"""OpenDocument spreadsheets. The file holds each cell's text as it is shown, which the usual readers throw away."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, NamedTuple
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from defusedxml.ElementTree import iterparse

from analysis.errors import InputError
from analysis.tables.cells import SPREADSHEET_ERRORS, sheet_text
from analysis.tables.files import MAX_CELL, Limits, held_bytes, too_large, too_many_rows
from analysis.tables.sheets import Body, Merge, Rows

_OFFICE, _TABLE, _TEXT, _STYLE = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{part}:1.0}}" for part in ("office", "table", "text", "style")
)
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_SPACING = {f"{_TEXT}s": " ", f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}
_MOST_COLUMNS = 16_384
_PLACE = 8  # the bytes that a cell takes in its row, even if it is empty


class _Cell(NamedTuple):
    shown: str = ""
    exact: str = ""
    lacks_result: bool = False


_EMPTY = _Cell()


@dataclass(eq=False)
class OdsSheet:
    title: str
    visible: bool
    filled: list[tuple[range, list[_Cell]]] = field(default_factory=list)  # each run of equal rows that is not empty
    merged: list[Merge] = field(default_factory=list)

    def _numbered(self) -> Iterator[tuple[int, list[_Cell]]]:
        return ((number, cells) for numbers, cells in self.filled for number in numbers)

    def plain_rows(self) -> Rows:
        return ((number, [cell.shown for cell in cells]) for number, cells in self._numbered())

    def rows(self, body: Body) -> Rows:
        for number, cells in self._numbered():
            if number <= body.header_row:
                continue
            for index in body.columns:
                if index < len(cells) and cells[index].lacks_result:
                    cause = "this is saved as a formula with no result. Open and save the file in LibreOffice."
                    raise body.refusal(number, index, cause)
            yield number, [cell.exact if index in body.exact else cell.shown for index, cell in enumerate(cells)]

    def merges(self) -> list[Merge]:
        return self.merged


def ods_sheets(stream: IO[bytes], name: str, limits: Limits) -> list[OdsSheet]:
    try:
        with ZipFile(stream) as archive, archive.open("content.xml") as content:
            return _Parser(name, limits).sheets(content)
    except InputError:
        raise
    except Exception:  # whatever the zip and XML layers raise
        raise InputError(f"{name} is password-protected or damaged. Save it again, with no password.") from None


class _Parser:
    """A few bytes can repeat a row, a cell or a space a million times, so sizes are counted before expanding."""

    def __init__(self, name: str, limits: Limits) -> None:
        self._name, self._limits = name, limits
        self._size = 0

    def sheets(self, content: IO[bytes]) -> list[OdsSheet]:
        sheets: list[OdsSheet] = []
        hiding_styles = set()
        next_row = 1
        for event, element in iterparse(content, ("start", "end")):
            if event == "start":
                if element.tag == f"{_TABLE}table":
                    visible = element.get(f"{_TABLE}style-name") not in hiding_styles
                    sheets.append(OdsSheet(element.get(f"{_TABLE}name", ""), visible))
                    next_row = 1
            elif element.tag == f"{_TABLE}table-row":
                numbers = range(next_row, next_row + _count(element, f"{_TABLE}number-rows-repeated"))
                self._add_rows(sheets[-1], numbers, element)
                next_row = numbers.stop
                element.clear()
            elif element.tag == f"{_STYLE}style" and element.find(f"*[@{_TABLE}display='false']") is not None:
                hiding_styles.add(element.get(f"{_STYLE}name"))
        return sheets

    def _add_rows(self, sheet: OdsSheet, numbers: range, row: Element) -> None:
        cells: list[_Cell] = []
        left = 0
        for element in row:
            cell = self._cell(element)
            repeats = min(_count(element, f"{_TABLE}number-columns-repeated"), _MOST_COLUMNS - left)
            height, width = (_count(element, f"{_TABLE}number-{unit}-spanned") for unit in ("rows", "columns"))
            if height > 1 or width > 1:
                sheet.merged.append(Merge(numbers.start, numbers.start + height - 1, left, left + width - 1))
            if cell != _EMPTY:
                if numbers[-1] > self._limits.rows:
                    raise too_many_rows(self._name, self._limits)
                gap = left - len(cells)
                self._spend(len(numbers) * (_PLACE * gap + repeats * max(_PLACE, len(cell.shown))))
                cells += [_EMPTY] * gap + [cell] * repeats
            left += repeats
        if cells:
            sheet.filled.append((numbers, cells))

    def _spend(self, size: int) -> None:
        self._size += size
        if self._size > held_bytes(self._limits):
            raise too_large(self._name, held_bytes(self._limits))

    def _cell(self, element: Element) -> _Cell:
        paragraphs = element.findall(f"{_TEXT}p")
        value = element.get(f"{_OFFICE}value") if element.get(f"{_OFFICE}value-type") != "string" else None
        if not paragraphs:
            text = value or element.get(f"{_OFFICE}string-value") or element.get(f"{_OFFICE}date-value", "")
            is_uncalculated = f"{_TABLE}formula" in element.attrib and f"{_OFFICE}value-type" not in element.attrib
            return _Cell(text, text, is_uncalculated)
        text = sheet_text("\n".join("".join(self._pieces(paragraph)) for paragraph in paragraphs))
        if len(text) > MAX_CELL:
            raise InputError(f"{self._name} has a cell longer than the limit of {MAX_CELL:,} characters.")
        if element.get(_CALC_TYPE) == "error":
            error = text if text in SPREADSHEET_ERRORS else "#ERROR!"
            return _Cell(error, error)
        return _Cell(text, sheet_text(float(value)) if value else text)

    def _pieces(self, element: Element) -> Iterator[str]:
        yield element.text or ""
        for child in element:
            if child.tag in _SPACING:
                self._spend(count := _count(child, f"{_TEXT}c"))
                yield _SPACING[child.tag] * count
            elif child.tag.startswith(_TEXT):  # and not a comment or a drawing
                yield from self._pieces(child)
            yield child.tail or ""


def _count(element: Element, attribute: str) -> int:
    return max(1, int(element.get(attribute, 1)))
