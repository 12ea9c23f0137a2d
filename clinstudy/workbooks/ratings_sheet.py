"""Reading a returned sheet of ratings: what both layouts share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from xlsxwriter.utility import xl_col_to_name

from analysis.errors import InputError
from analysis.tables import name_key
from clinstudy.models.workbooks import Handout
from clinstudy.rating.case_items import items_by_position
from clinstudy.workbooks import columns

SORTED = "The choices may have been sorted away from their cases."
Rows = list[tuple[int, list[str]]]


class Entry(NamedTuple):
    position: int
    kind: str
    item: str
    value: str
    cell: str


def cell_name(title: str, column: int, row: int) -> str:
    return f"{title}!{xl_col_to_name(column)}{row}"


class RatingsSheet(ABC):
    """One sheet's answers, and everything that is wrong with it."""

    def __init__(self, title: str, handout: Handout, texts: list[str], answers: list[str]) -> None:
        """`texts` and `answers` are headings. The handout has a hash for each of `texts`."""
        self.title, self.handout, self.texts = title, handout, texts
        self.headings = list(dict.fromkeys([columns.CASE, *texts, *answers, columns.CHECK]))
        self.items = items_by_position(handout.rater.study.spec, handout.rater.assignments.all())
        self.entries: list[Entry] = []
        self.problems: list[str] = []
        self.index: dict[str, int] = {}

    def read(self, rows: Rows) -> None:
        """`rows` begin with the headings."""
        self._find_columns(*rows[0])
        if not self.problems:
            for position, block in self._blocks(rows[1:]):
                self._check_texts(position, block)
                self._read_case(position, block)

    def doubtful(self) -> list[str]:
        """The cells that a spreadsheet may have completed from another."""
        return []

    @abstractmethod
    def _read_case(self, position: int, block: Rows) -> None: ...

    def _cell(self, heading: str, row: int) -> str:
        return cell_name(self.title, self.index[heading], row)

    def _problem(self, heading: str, row: int, message: str) -> None:
        self.problems.append(f"{self._cell(heading, row)}: {message}")

    def _refuse(self, heading: str, row: int, error: InputError) -> None:
        self._problem(heading, row, f"{str(error)[0].lower()}{str(error)[1:]}")

    def _get(self, row: list[str], heading: str) -> str:
        return row[self.index[heading]].strip() if self.index[heading] < len(row) else ""

    def _find_columns(self, number: int, row: list[str]) -> None:
        keys = [name_key(cell.replace(".", "")) for cell in row]
        for heading in self.headings:
            if keys.count(name_key(heading)) == 1:
                self.index[heading] = keys.index(name_key(heading))
            else:
                fault = "is there twice" if name_key(heading) in keys else "is missing"
                self.problems.append(f"{self.title}, row {number}: the column {heading!r} {fault}.")

    def _blocks(self, rows: Rows) -> Iterator[tuple[int, Rows]]:
        """Each case with its rows. They run until the next case's number."""
        blocks: dict[str, Rows] = {}
        current, block = "", list[tuple[int, list[str]]]()
        for number, row in rows:
            if not any(self._get(row, heading) for heading in self.index if heading != columns.CASE):
                continue  # the rater's own note
            case = self._get(row, columns.CASE) or current
            if case != current or not case:
                current, block = case, []
                if case in blocks:
                    self._problem(columns.CASE, number, f"case {case} is there twice.")
                elif case in self.handout.shown:
                    blocks[case] = block
                else:
                    self._problem(
                        columns.CASE, number, f"this row belongs to no case of this workbook ({case[:20]!r})."
                    )
            block.append((number, row))
        return ((int(case), block) for case, block in blocks.items())

    def _check_texts(self, position: int, block: Rows) -> None:
        number = block[0][0]
        for heading, expected in zip(self.texts, self.handout.shown[str(position)], strict=True):
            if columns.text_hash(self._get(row, heading) for _, row in block) != expected:
                self._problem(
                    heading, number, f"{heading} of case {position} was edited or moved: it is not the sealed text."
                )

    def _take(self, position: int, key: tuple[str, str], heading: str, row: int, value: str) -> None:
        try:
            item = self.items[position].find(*key)
            value = item.question.parse(item, value)
        except InputError as error:
            self._refuse(heading, row, error)
        else:
            self.entries.append(Entry(position, *key, value, self._cell(heading, row)))
