"""Reading a returned workbook, and checking it against what was handed out."""

from collections.abc import Iterator
from contextlib import closing
from io import BytesIO
from itertools import pairwise
from typing import NamedTuple

from analysis.errors import InputError
from analysis.tables import LIMITS, name_key
from analysis.tables.xlsx import open_book, sheet_rows
from clinstudy.models import Rater, Study
from clinstudy.models.workbooks import Handout
from clinstudy.rating.case_items import items_by_position
from clinstudy.workbooks import columns

MAX_CELLS = 5_000_000
TOP_ROWS = 200  # how far down a sheet its header or labels may stand
SORTED = "The choices may have been sorted away from their cases."
Rows = list[tuple[int, list[str]]]


class Problems(InputError):
    def __init__(self, problems: list[str]) -> None:
        more = f" And {len(problems) - 5:,} more." if len(problems) > 5 else ""
        super().__init__(f"Nothing was imported. {' '.join(problems[:5])}{more}")
        self.problems = problems


class Entry(NamedTuple):
    position: int
    kind: str
    item: str
    value: str
    cell: str


class Returned(NamedTuple):
    handout: Handout
    entries: list[Entry]
    specialty: str
    experience: str


def read_workbook(study: Study, content: bytes, name: str, rater: Rater | None) -> Returned:
    """`rater` is given when raters return it themselves."""
    sheets = _sheets(content, name)
    labels = _labels(sheets)
    handout = _handout(study, labels, name, rater)
    found = [RatingsSheet(title, rows, handout) for title, rows in sheets.items() if _header_row(rows) is not None]
    if not found:
        raise InputError(f"{name} has no sheet with the columns Case and Response A. Put the heading row back.")
    # A spare copy of the sheet is harmless, unless it holds other answers.
    used = [sheet for sheet in found if sheet.entries or sheet.problems] or found
    if len({frozenset(entry[:4] for entry in sheet.entries) for sheet in used}) > 1:
        titles = " and ".join(repr(sheet.title) for sheet in used)
        raise InputError(f"The sheets {titles} of {name} hold different ratings. Delete those that do not count.")
    if problems := [problem for sheet in used for problem in sheet.problems]:
        raise Problems(problems)
    background = (labels.get(name_key(label), ("", ""))[0][:200] for label in (columns.SPECIALTY, columns.EXPERIENCE))
    return Returned(handout, used[0].entries, *background)


def _sheets(content: bytes, name: str) -> dict[str, Rows]:
    sheets: dict[str, Rows] = {}
    cells = 0
    with closing(open_book(BytesIO(content), name, LIMITS, formulas=True)) as book:
        for sheet in book.worksheets:
            rows = sheets[sheet.title] = []
            for number, row in sheet_rows(sheet, name):
                if (cells := cells + max(1, len(row))) > MAX_CELLS:
                    raise InputError(f"{name} has more than the limit of {MAX_CELLS:,} cells.")
                if any(row):
                    rows.append((number, row))
    return sheets


def _cell(title: str, column: int, row: int) -> str:
    from openpyxl.utils import get_column_letter

    return f"{title}!{get_column_letter(column + 1)}{row}"


def _labels(sheets: dict[str, Rows]) -> dict[str, tuple[str, str]]:
    """On the sheet that has the workbook's code, the value to the right of each label, and its cell."""
    for title, rows in sheets.items():
        labels = {}
        for number, row in rows[:TOP_ROWS]:
            for (_, label), (column, value) in pairwise(
                (n, text.strip()) for n, text in enumerate(row) if text.strip()
            ):
                labels[name_key(label[:40])] = value, _cell(title, column, number)
        if name_key(columns.CODE) in labels:
            return labels
    return {}


def _handout(study: Study, labels: dict[str, tuple[str, str]], name: str, rater: Rater | None) -> Handout:
    wanted = (columns.STUDY, columns.FINGERPRINT, columns.CODE, columns.RATER)
    if missing := [label for label in wanted if name_key(label) not in labels]:
        raise InputError(
            f"{name} has no cell labelled {missing[0]!r}. Return the workbook with its Instructions sheet."
        )
    slug, fingerprint, code, pseudonym = (labels[name_key(label)] for label in wanted)
    if slug[0] != study.slug:
        raise Problems([f"{slug[1]}: this workbook belongs to another study, {slug[0][:50]!r}."])
    if fingerprint[0] != study.fingerprint:
        raise Problems([f"{fingerprint[1]}: the fingerprint is not this study's, so it was made from another seal."])
    handout = Handout.objects.select_related("rater").filter(rater__study=study, code=code[0]).first()
    if handout is None:
        raise Problems([f"{code[1]}: no workbook with this code was handed out for this study."])
    handout.rater.study = study
    if pseudonym[0] != handout.rater.pseudonym or (rater and rater != handout.rater):
        raise Problems([f"{pseudonym[1]}: this workbook was made for another rater, {handout.rater.pseudonym}."])
    return handout


def _header_row(rows: Rows) -> int | None:
    wanted = {name_key(columns.CASE), name_key("Response A")}
    return next((n for n, (_, row) in enumerate(rows[:TOP_ROWS]) if wanted <= {name_key(c[:80]) for c in row}), None)


class RatingsSheet:
    """One sheet's answers, and everything that is wrong with it."""

    def __init__(self, title: str, rows: Rows, handout: Handout) -> None:
        self.title, self.handout = title, handout
        self.texts = columns.text_headings(handout.rater.study.spec)
        self.asked = columns.handed_out(handout)
        self.items = items_by_position(handout.rater.study.spec, handout.rater.assignments.all())
        self.entries: list[Entry] = []
        self.problems: list[str] = []
        self.index: dict[str, int] = {}
        header = _header_row(rows) or 0
        self._find_columns(*rows[header])
        if not self.problems:
            for position, block in self._blocks(rows[header + 1 :]):
                self._check_texts(position, block)
                self._read_answers(position, block)

    def _problem(self, heading: str, row: int, message: str) -> None:
        self.problems.append(f"{_cell(self.title, self.index[heading], row)}: {message}")

    def _get(self, row: list[str], heading: str) -> str:
        return row[self.index[heading]].strip() if self.index[heading] < len(row) else ""

    def _find_columns(self, number: int, row: list[str]) -> None:
        keys = [name_key(cell.replace(".", "")) for cell in row]
        for heading in (columns.CASE, *self.texts, *(column.heading for column in self.asked), columns.CHECK):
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
        number, first = block[0]
        if self._get(first, columns.CHECK) != columns.check_mark(self.handout.code, position):
            self._problem(columns.CHECK, number, f"this is not case {position}'s mark. {SORTED}")
        for heading, expected in zip(self.texts, self.handout.shown[str(position)], strict=True):
            if columns.text_hash(self._get(row, heading) for _, row in block) != expected:
                self._problem(
                    heading, number, f"{heading} of case {position} was edited or moved: it is not the sealed text."
                )

    def _read_answers(self, position: int, block: Rows) -> None:
        for column in self.asked:
            for number, row in block:
                if not (typed := self._get(row, column.heading)):
                    continue
                value = column.value_of(typed)
                if number != block[0][0]:
                    self._problem(column.heading, number, f"this answer is not in its case's first row. {SORTED}")
                elif value is None and (meant := column.completed_from(typed)) and typed == column.heading:
                    advice = f"the spreadsheet completed what was typed to the heading. Choose {meant} from the list."
                    self._problem(column.heading, number, advice)
                elif value is None:
                    choices = ", ".join(column.options)
                    self._problem(
                        column.heading, number, f"{typed[:30]!r} does not answer {column.heading}. Choose {choices}."
                    )
                else:
                    self._take(position, column, number, value)

    def _take(self, position: int, column: columns.AnswerColumn, row: int, value: str) -> None:
        try:
            item = self.items[position].find(column.kind, column.item)
            value = item.question.parse(item, value)
        except InputError as error:
            self._problem(column.heading, row, f"{str(error)[0].lower()}{str(error)[1:]}")
        else:
            cell = _cell(self.title, self.index[column.heading], row)
            self.entries.append(Entry(position, column.kind, column.item, value, cell))
