"""A file's numbers. Whether 1.250 is more than 980 depends on what the rest of the file shows of its decimal mark."""

from collections.abc import Callable

from analysis.errors import InputError
from analysis.tables.cells import EITHER_WAY, LARGEST_NUMBER, ambiguous_number, parse_number


class NumberReader:
    def __init__(self, delimiter: str, where: Callable[[int, str], str]) -> None:
        self._delimiter, self._where = delimiter, where
        self._with_decimal_points: set[str] = set()
        self._with_decimal_commas: set[str] = set()
        self._with_whole_numbers: set[str] = set()
        # By mark and then column, the first number like 1.234 or 1,234, and its line.
        self._doubtful: dict[str, dict[str, tuple[str, int]]] = {".": {}, ",": {}}

    def parse(self, text: str, line: int, column: str) -> float | None:
        try:
            value: float | None = float(text)
        except ValueError:
            value = None
        if value is None or "_" in text or not abs(value) <= LARGEST_NUMBER:
            # Spreadsheets write semicolons exactly where the comma is the decimal mark.
            known = self._delimiter == ";" or column in self._with_decimal_commas
            value = parse_number(text, self._where(line, column), decimal_comma=known) if text else None
        elif text[-4:-3] != "." and column in self._with_decimal_points:
            # The common case: this column is known to use decimal points, so there is nothing more to note.
            return value
        if value is not None:
            self._note_marks(text, line, column)
        return value

    def _note_marks(self, text: str, line: int, column: str) -> None:
        point = text.rfind(".")
        comma = text.rfind(",")
        if point == comma:
            self._with_whole_numbers.add(column)
            return
        mark = "." if point > comma else ","
        if text[-4:-3] == mark and EITHER_WAY.fullmatch(text):
            # In a workbook or JSON, a program wrote 1.234, so the point is certainly a decimal point.
            if self._delimiter or mark == ",":
                self._doubtful[mark].setdefault(column, (text, line))
        elif (mark == ".") == (text.count(mark) == 1):  # a mark that repeats separates thousands
            self._with_decimal_points.add(column)
        else:
            self._with_decimal_commas.add(column)

    def refuse_unsettled(self) -> None:
        """A point before three digits is decimal between commas. Elsewhere another number may have to show it."""
        for column, (text, line) in self._doubtful["."].items():
            suspect = self._delimiter == ";" or (self._delimiter != "," and column in self._with_whole_numbers)
            has_commas = column in self._with_decimal_commas or column in self._doubtful[","]
            if has_commas or (suspect and not self._with_decimal_points):
                raise self._ambiguous(text, line, column)
        for column, (text, line) in self._doubtful[","].items():
            if column in self._with_decimal_points:
                raise self._ambiguous(text, line, column)

    def _ambiguous(self, text: str, line: int, column: str) -> InputError:
        return ambiguous_number(text, self._where(line, column))
