"""Reading a returned grid."""

from clinstudy.models.workbooks import Handout
from clinstudy.workbooks import columns
from clinstudy.workbooks.ratings_sheet import SORTED, RatingsSheet, Rows


class GridSheet(RatingsSheet):
    def __init__(self, title: str, handout: Handout) -> None:
        self.asked = columns.handed_out(handout)
        texts = columns.text_headings(handout.rater.study.spec)
        super().__init__(title, handout, texts, [column.heading for column in self.asked])

    def _check_texts(self, position: int, block: Rows) -> None:
        number, first = block[0]
        if self._get(first, columns.CHECK) != columns.check_mark(self.handout.code, position):
            self._problem(columns.CHECK, number, f"this is not case {position}'s mark. {SORTED}")
        super()._check_texts(position, block)

    def _read_case(self, position: int, block: Rows) -> None:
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
                    self._take(position, (column.kind, column.item), column.heading, number, value)
