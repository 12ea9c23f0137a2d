"""Reading a returned workbook, and checking it against what was handed out."""

from contextlib import closing
from io import BytesIO
from itertools import pairwise
from typing import NamedTuple

from analysis.errors import InputError
from analysis.tables import LIMITS, name_key
from analysis.tables.xlsx import open_book, typed_rows
from clinstudy.models import Rater, Study
from clinstudy.models.workbooks import Handout
from clinstudy.workbooks import columns
from clinstudy.workbooks.form import QUESTION
from clinstudy.workbooks.form_sheet import FormSheet
from clinstudy.workbooks.grid_sheet import GridSheet
from clinstudy.workbooks.ratings_sheet import Entry, RatingsSheet, Rows, cell_name

MAX_CELLS = 5_000_000
TOP_ROWS = 200  # how far down a sheet its header or labels may stand


class Problems(InputError):
    def __init__(self, problems: list[str]) -> None:
        more = f" And {len(problems) - 5:,} more." if len(problems) > 5 else ""
        super().__init__(f"Nothing was imported. {' '.join(problems[:5])}{more}")
        self.problems = problems


class Returned(NamedTuple):
    handout: Handout
    entries: list[Entry]
    doubtful: list[str]
    specialty: str
    experience: str


def read_workbook(study: Study, content: bytes, name: str, rater: Rater | None) -> Returned:
    """`rater` is given when raters return it themselves."""
    sheets = _sheets(content, name)
    labels = _labels(sheets)
    handout = _handout(study, labels, name, rater)
    found = _ratings_sheets(sheets, handout, name)
    # A spare copy of the sheet is harmless, unless it holds other answers.
    used = [sheet for sheet in found if sheet.entries or sheet.problems] or found
    if len({frozenset(entry[:4] for entry in sheet.entries) for sheet in used}) > 1:
        titles = " and ".join(repr(sheet.title) for sheet in used)
        raise InputError(f"The sheets {titles} of {name} hold different ratings. Delete those that do not count.")
    if problems := [problem for sheet in used for problem in sheet.problems]:
        raise Problems(problems)
    background = (labels.get(name_key(label), ("", ""))[0][:200] for label in (columns.SPECIALTY, columns.EXPERIENCE))
    return Returned(handout, used[0].entries, used[0].doubtful(), *background)


def _sheets(content: bytes, name: str) -> dict[str, Rows]:
    sheets: dict[str, Rows] = {}
    cells = 0
    with closing(open_book(BytesIO(content), name, LIMITS, formulas=True)) as book:
        for sheet in book.worksheets:
            rows = sheets[sheet.title] = []
            for number, row in typed_rows(sheet, name):
                if (cells := cells + max(1, len(row))) > MAX_CELLS:
                    raise InputError(f"{name} has more than the limit of {MAX_CELLS:,} cells.")
                if any(row):
                    rows.append((number, row))
    return sheets


def _labels(sheets: dict[str, Rows]) -> dict[str, tuple[str, str]]:
    """On the sheet that has the workbook's code, the value to the right of each label, and its cell."""
    for title, rows in sheets.items():
        labels = {}
        for number, row in rows[:TOP_ROWS]:
            for (_, label), (column, value) in pairwise(
                (n, text.strip()) for n, text in enumerate(row) if text.strip()
            ):
                labels[name_key(label[:40])] = value, cell_name(title, column, number)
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


def _ratings_sheets(sheets: dict[str, Rows], handout: Handout, name: str) -> list[RatingsSheet]:
    layout, telling = (FormSheet, QUESTION) if handout.form else (GridSheet, "Response A")
    wanted = {name_key(columns.CASE), name_key(telling)}
    found: list[RatingsSheet] = []
    for title, rows in sheets.items():
        for place, (_, row) in enumerate(rows[:TOP_ROWS]):
            if wanted <= {name_key(cell[:80]) for cell in row}:
                found.append(layout(title, handout))
                found[-1].read(rows[place:])
                break
    if not found:
        raise InputError(f"{name} has no sheet with the columns Case and {telling}. Put the heading row back.")
    return found
