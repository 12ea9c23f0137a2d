"""Reading a returned form."""

from collections import defaultdict
from typing import NamedTuple

from analysis.errors import InputError
from analysis.questions.choice import NONE_OF_THESE, SEPARATOR
from clinstudy.models.workbooks import Handout
from clinstudy.workbooks.blanks import TICK, WAYS_OUT, Blank
from clinstudy.workbooks.columns import CHECK
from clinstudy.workbooks.form import QUESTION, handed_out_form, row_mark
from clinstudy.workbooks.ratings_sheet import SORTED, RatingsSheet, Rows


class Filled(NamedTuple):
    blank: Blank
    row: int
    value: str


class FormSheet(RatingsSheet):
    def __init__(self, title: str, handout: Handout) -> None:
        self.form = handed_out_form(handout)
        self.decimal_commas: dict[str, list[str]] = defaultdict(list)  # the cells, by what they hold
        super().__init__(title, handout, self.form.texts, self.form.answers)

    def _read_case(self, position: int, block: Rows) -> None:
        by_item = defaultdict(list)
        for number, row in block:
            for heading in self.form.answers:
                typed = self._get(row, heading)
                if typed and (filled := self._filled(position, number, row, heading, typed)):
                    by_item[filled.blank.kind, filled.blank.item].append(filled)
        for key, cells in by_item.items():
            if value := self._together(cells):
                self._take(position, key, cells[0].blank.column, cells[0].row, value)

    def _filled(self, position: int, number: int, row: list[str], heading: str, typed: str) -> Filled | None:
        blank = self._blank_of(position, row)
        if blank is None:
            self._problem(heading, number, f"this answer is not beside a question of its own. {SORTED}")
        elif blank.column != heading:
            self._problem(heading, number, f"this question is answered in the column {blank.column!r}.")
        else:
            try:
                value = blank.value_of(typed)
            except InputError as error:
                self._refuse(heading, number, error)
                return None
            if blank.entry == "number" and "," in typed:
                self.decimal_commas[typed].append(self._cell(heading, number))
            return Filled(blank, number, value)
        return None

    def _blank_of(self, position: int, row: list[str]) -> Blank | None:
        mark = self._get(row, CHECK)
        place = mark.removeprefix(f"{position}-").partition("-")[0][:9]
        if place.isdecimal() and mark == row_mark(self.handout.code, position, int(place), self._get(row, QUESTION)):
            return self.form.blanks[int(place)] if int(place) < len(self.form.blanks) else None
        return None

    def doubtful(self) -> list[str]:
        """Where the decimal mark is a point, 2,5 stays a text, and a later 2 is completed to it."""
        return [cell for cells in self.decimal_commas.values() if len(cells) > 1 for cell in cells]

    def _together(self, cells: list[Filled]) -> str:
        """An item's answer, from its one cell or from its ticks."""
        values = [cell.value for cell in cells if cell.value]
        alone = [value for value in values if value in (NONE_OF_THESE.value, *WAYS_OUT)]
        heading, row = cells[-1].blank.column, cells[-1].row
        if not values:
            self._problem(heading, row, f"if no option applies, choose {TICK} beside {NONE_OF_THESE.label}.")
        elif alone and len(values) > 1:
            self._problem(heading, row, "this answer rules out the options that are ticked above it. Clear one side.")
        else:
            return SEPARATOR.join(values)
        return ""
