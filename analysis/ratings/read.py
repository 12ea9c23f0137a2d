"""From a file to a checked table. What its values mean depends on the questions, which the caller knows."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.judgments import columns
from analysis.judgments.columns import EXCLUSIONS, Where, refuse, within
from analysis.judgments.reshaped import Reshaped
from analysis.judgments.table import Coded
from analysis.number_text import counted
from analysis.ratings.rater_columns import NoRaterColumns, open_rater_columns
from analysis.ratings.table import Rating, Ratings, distinct_rows
from analysis.tables import AS_IT_IS, LARGE, Notify, Reading, Source, Table, open_table
from analysis.tables.header import MissingColumns

REQUIRED = ("case", "rater", "condition", "question", "value")
PASSAGES = ("part", "sentences", "major")  # of an answer that marks passages
OPTIONAL_TEXT = ("criterion", *PASSAGES, *EXCLUSIONS, "simulated", "judge", "model", "question.type")
NUMBERS = ("points", "seconds")
ATTRIBUTES, SCORES = ("case.", "rater.", "criterion."), "score."
MAX_QUESTIONS = columns.MAX_QUESTIONS + 4  # a study's own, and safety, tags, guesses and comments
MAX_FURTHER_COLUMNS = 50


@dataclass(frozen=True)
class RatingsFile:
    ratings: Ratings  # with each value as the file spells it
    table: Table | Reshaped
    lines: NDArray

    def where(self, row: int, column: str) -> str:
        return self.table.where(int(self.lines[row]), column)

    def number(self, row: int) -> float | None:
        """A row's value, by the decimal mark that the file uses."""
        return self.table.number(self.ratings.text["value"].at(row), int(self.lines[row]), "value")


@contextmanager
def open_ratings(source: Source, notify: Notify, reading: Reading = AS_IT_IS) -> Iterator[RatingsFile]:
    """It stays open while the caller reads its numbers, because one that is ambiguous is refused only at the end."""
    with ExitStack() as stack:
        table = _opened(source, notify, reading, stack)
        further = table.found.difference(REQUIRED, OPTIONAL_TEXT, NUMBERS)
        within(len(further), MAX_FURTHER_COLUMNS, "columns of attributes and scores", table.name)
        found = columns.Columns(lambda name: name not in NUMBERS and not name.startswith(SCORES))
        lines = found.read(table)
        found.merge_ids(["case"], ["rater"], ["question"], ["condition"], ["criterion"])
        text, numbers = found.finished(len(lines), Rating._fields, columns.file_text)
        text = {name.lower(): column for name, column in text.items()}  # so that "Case.Theme" is the theme
        seconds = numbers.pop("seconds", np.full(len(lines), np.nan))
        file = RatingsFile(Ratings(text, seconds, numbers), table, lines)
        refuse(seconds < 0, file.where, "seconds", "a time cannot be negative.")
        answered = text["value"].filled()
        if not answered.all():
            notify(f"Left out as unanswered: {counted(int((~answered).sum()), 'row')} with no value.")
            file = RatingsFile(file.ratings[answered], table, lines[answered])
        file = RatingsFile(_tidy(file.ratings, file.where), table, file.lines)
        _check(file, notify)
        yield file


def _opened(source: Source, notify: Notify, reading: Reading, stack: ExitStack) -> Table | Reshaped:
    opening = open_table(
        source,
        REQUIRED,
        (*OPTIONAL_TEXT, *NUMBERS),
        prefixes=(*ATTRIBUTES, SCORES),
        numbers=("value", *NUMBERS, SCORES),
        lenient=("simulated", "judge", *EXCLUSIONS),
        limits=LARGE,
        notify=notify,
        reading=reading,
    )
    try:
        return stack.enter_context(opening)
    except MissingColumns as usual:
        try:
            return stack.enter_context(open_rater_columns(source, notify, reading))
        except NoRaterColumns:
            raise usual from None


def _tidy(ratings: Ratings, where: Where) -> Ratings:
    text = {name: column.compact() for name, column in ratings.text.items()}
    for name in ("case", "rater", "question"):
        refuse(~text[name].filled(), where, name, "the cell is empty. Fill it in, or delete the row.")
    for name, column in text.items():
        if name in ("rater", "question", "condition") or name.startswith(ATTRIBUTES):
            (column,) = columns.one_spelling(column)
        (text[name],) = columns.numbered(sorted if name in EXCLUSIONS else list, column)
    for name in text.keys() & {"simulated", "judge"}:
        text[name] = columns.yes_or_no(text, name, where)
    return ratings.with_text(**text)


def _check(file: RatingsFile, notify: Notify) -> None:
    ratings, text, where = file.ratings, file.ratings.text, file.where
    within(len(ratings.conditions), columns.MAX_CONDITIONS, "conditions", file.table.name)
    within(len(ratings.questions), MAX_QUESTIONS, "questions", file.table.name)
    columns.check_raters(text["rater"], where, file.table.name)
    for name in EXCLUSIONS:
        columns.check_exclusions(text[name], name, where, notify)
    filled = {name: text[name].filled() for name in ("condition", "criterion")}
    if "points" in ratings.numbers:
        filled["points"] = ~np.isnan(ratings.numbers["points"])
    for name, has in filled.items():
        others_have = np.isin(text["question"].codes, np.unique(text["question"].codes[has]))
        refuse(others_have & ~has, where, name, "the cell is empty, and this question's other rows have one.")
    _refuse_second_answers(text, where)
    if judges := len(ratings) - len(ratings.by_raters()):
        notify(f"Marked under 'judge', and so not counted among the raters' answers: {counted(judges, 'row')}.")


def _refuse_second_answers(text: dict[str, Coded], where: Where) -> None:
    rows = np.flatnonzero(~text["excluded"].filled())
    subject = (text[name].take(rows) for name in ("case", "rater", "condition", "question", "criterion", "part"))
    first, places = distinct_rows(*subject)
    if len(first) < len(rows):
        again = int((first[places] != np.arange(len(rows))).argmax())
        earlier, row = rows[first[places[again]]], rows[again]
        raise InputError(
            f"{where(row, '')}: {text['rater'].at(row)!r} has already answered {text['question'].at(row)!r} about "
            f"this response to the case {text['case'].at(row)!r} ({where(earlier, '')}). Delete one row, or give it a "
            "reason under 'excluded'."
        )
