"""Ratings as people keep them: a row per response, a column per rater, and perhaps a sheet per question."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial

from analysis.judgments.columns import EXCLUSIONS
from analysis.judgments.reshaped import Reshaped
from analysis.tables import LARGE, Notify, Reading, Source, Table, id_key, open_table, source_name
from analysis.tables.cells import shown
from analysis.tables.header import MissingColumns, SeveralSheets

REQUIRED = (("case", "case_id", "request", "question_id", "item", "id"), ("condition", "model", "system"))
KEPT = ("criterion", *EXCLUSIONS)
ATTRIBUTES, NAMED = ("case.", "criterion."), "rater."
TITLES = ("Rater", "Reviewer", "Reader", "Annotator", "Evaluator", "Grader", "Expert", "Clinician", "Physician")
NUMBERED = tuple(f"{title}{mark}" for title in TITLES for mark in (*range(1, 100), *"ABCDEFGH"))
DEFAULT_QUESTION = "rating"


class NoRaterColumns(Exception):
    """The file is not in this layout, so the caller's own complaint about it stands."""


@dataclass(frozen=True)
class Sheet:
    title: str  # empty if it is the file's only table
    table: Table
    raters: list[str]


@contextmanager
def open_rater_columns(source: Source, notify: Notify, reading: Reading) -> Iterator[Reshaped]:
    with ExitStack() as stack:
        try:
            sheets = [_open_sheet(source, notify, reading, stack)]
        except SeveralSheets as several:
            sheets = [_open_sheet(source, notify, replace(reading, sheet=title), stack) for title in several.titles]
        found = dict.fromkeys(column for sheet in sheets for column in sorted(sheet.table.found))
        kept = [column for column in found if column in KEPT or column.startswith(ATTRIBUTES)]
        # A rating's "line" is its place in this list, since one line of the file holds several.
        cells: list[tuple[Table, int, str]] = []

        def where(place: int, column: str) -> str:
            table, line, rater = cells[place]
            return table.where(line, rater if column in ("value", "rater") else column)

        def number(text: str, place: int, column: str) -> float | None:
            table, line, rater = cells[place]
            return table.number(text, line, rater)

        columns = ("case", "rater", "condition", "question", "value", *kept)
        yield Reshaped(source_name(source), columns, partial(_rows, sheets, kept, cells, notify), where, number)


def _open_sheet(source: Source, notify: Notify, reading: Reading, stack: ExitStack) -> Sheet:
    opened = partial(open_table, source, REQUIRED, prefixes=(NAMED, *ATTRIBUTES), limits=LARGE, reading=reading)
    # A first look finds the raters, so that the rows are not read for every name that a rater might have.
    try:
        with opened(("question", "rater", *KEPT, *NUMBERED)) as header:
            raters = [column for column in header.columns if column in header.found and _is_rater(column)]
    except MissingColumns:
        raise NoRaterColumns from None
    if not raters or "rater" in header.found:
        raise NoRaterColumns
    optional = ("question", *KEPT, *(rater for rater in raters if rater in NUMBERED))
    table = stack.enter_context(opened(optional, numbers=raters, lenient=EXCLUSIONS, notify=notify))
    return Sheet(reading.sheet, table, raters)


def _is_rater(column: str) -> bool:
    return column in NUMBERED or column.startswith(NAMED)


def _rows(
    sheets: list[Sheet], kept: list[str], cells: list[tuple[Table, int, str]], notify: Notify
) -> Iterator[tuple[int, list[str]]]:
    cases: dict[str, set[str]] = {}
    for sheet in sheets:
        own = cases[sheet.title] = set()
        for row in sheet.table:
            own.add(id_key(row["case"]))
            question = row["question"] if "question" in sheet.table.found else sheet.title or DEFAULT_QUESTION
            rest = [row.get(column, "") for column in kept]
            for rater in sheet.raters:
                cells.append((sheet.table, row.line, rater))
                rating = [row["case"], rater.removeprefix(NAMED), row["condition"], question, row[rater]]
                yield len(cells) - 1, rating + rest
    _compare_cases(cases, notify)


def _compare_cases(cases: dict[str, set[str]], notify: Notify) -> None:
    """Sheets that are kept by hand drift apart, and only their author knows whether two ids mean one case."""
    (first, usual), *others = cases.items()
    for title, own in others:
        if (extra := own - usual) and (lacking := usual - own):
            notify(
                f"The sheets {shown(first)} and {shown(title)} name different cases: only the first has"
                f" {shown(min(lacking))} ({len(lacking):,} such ids), and only the second {shown(min(extra))}"
                f" ({len(extra):,}). They are counted as different cases. If they are the same, give them the same ids."
            )
