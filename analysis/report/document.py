"""A report as data, which HTML, CSV, LaTeX, Excel and the terminal each show in their own way."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from analysis import number_text


class Kind(NamedTuple):
    show: Callable[[Any], str]
    excel: str


def _yes_no(value: bool | None) -> str:
    if value is None:
        return number_text.BLANK
    return "yes" if value else "no"


KINDS = {
    "text": Kind(lambda value: "" if value is None else str(value), "@"),
    "key": Kind(lambda value: value.replace("_", " "), "@"),
    "yes_no": Kind(_yes_no, "@"),
    "whole": Kind(number_text.whole, "#,##0"),
    "percent": Kind(number_text.percent, "0.0%"),
    "points": Kind(number_text.points, "+0.0%;-0.0%;0.0%"),
    "decimal": Kind(number_text.decimal, "0.00"),
    "significant": Kind(number_text.significant, "General"),
    "p": Kind(number_text.p_value, "[<0.0001]0.0E+00;0.0000"),
}


BY_ROW = "by_row"  # a column whose rows hold different quantities, and each name their own `kind`
CaseFilter = Mapping[str, str | list[str]]  # the query that picks a result's cases


@dataclass(frozen=True)
class Column:
    key: str
    heading: str
    kind: str = "text"
    interval: str = ""  # "ci" shows the row's ci_low and ci_high beside the value
    level: str = ""  # the field with the interval's level, where that need not be 95%
    csv_only: bool = False

    @property
    def numeric(self) -> bool:
        return self.kind not in ("text", "key", "yes_no")

    def kind_in(self, row: Mapping[str, Any]) -> Kind:
        return KINDS[row["kind"] if self.kind == BY_ROW else self.kind]

    def value(self, row: Mapping[str, Any]) -> str:
        return self.kind_in(row).show(row.get(self.key))

    def bounds(self, row: Mapping[str, Any]) -> str:
        if not self.interval or row.get(f"{self.interval}_low") is None:
            return ""
        low, high = (self.kind_in(row).show(row[f"{self.interval}_{end}"]) for end in ("low", "high"))
        level = number_text.level_words(row[self.level]) if self.level else "95%"
        unusual = "" if level == "95%" else f"{level} CI "
        return f"({unusual}{low.removesuffix('%')} to {high.removesuffix('%')})"

    def cell(self, row: Mapping[str, Any]) -> str:
        return f"{self.value(row)} {self.bounds(row)}".strip()


@dataclass(frozen=True)
class Table:
    """A row's `note` explains its blanks. Each distinct note is shown once, under the table.

    A row's `link` is a CaseFilter. Only a page that can show the cases draws it.
    """

    key: str
    title: str
    columns: Sequence[Column]
    rows: Sequence[Mapping[str, Any]]
    caption: str = ""
    warning: str = ""
    folded: bool = False  # in HTML, closed until the reader opens it

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(row["note"] for row in self.rows if row.get("note")))

    @property
    def shown_columns(self) -> list[Column]:
        """For people to read, so without those that are blank throughout."""
        filled = (each for each in self.columns if any(row.get(each.key) not in (None, "") for row in self.rows))
        return [column for column in filled if not column.csv_only] or list(self.columns)

    def flat_columns(self) -> list[Column]:
        """One value a cell, for files that programs read."""
        flat = []
        for column in self.columns:
            flat.append(column)
            for end in ("low", "high") if column.interval else ():
                heading = f"Interval {end}" if column.level else f"95% {end}"
                flat.append(Column(f"{column.interval}_{end}", heading, column.kind, csv_only=column.csv_only))
            if column.level:
                flat.append(Column(column.level, "Interval's level", "percent"))
        return [*flat, Column("note", "Note")] if self.notes else flat


@dataclass(frozen=True)
class Figure:
    key: str
    title: str
    draw: Callable[[Any], None]  # on an empty matplotlib Figure
    caption: str = ""
    size: tuple[float, float] = (7.0, 3.4)  # inches
    warning: str = ""
    narrow: "Figure | None" = None  # shown in its place on a phone


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


class Finding(NamedTuple):
    sentence: str
    clear: bool
    link: CaseFilter


@dataclass(frozen=True)
class Findings:
    title: str
    findings: Sequence[Finding]


@dataclass(frozen=True)
class Note:
    text: str


Block = str | Table | Figure | Bullets | Findings | Note


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    """The warning heads the document, and goes with every table and figure that is taken out of it."""

    title: str
    sections: Sequence[Section]
    lead: str = ""
    subtitle: str = ""
    warning: str = ""
    lead_label: str = ""
    lead_link: CaseFilter | None = None
    opening: Sequence[Block] = ()  # follows the lead, before the contents
    files: Sequence[Block] = ()  # tables and figures that are exported even if the document does not show them

    def tables(self, *, with_files: bool = False) -> list[Table]:
        tables = {block.key: block for block in self._blocks(with_files) if isinstance(block, Table)}
        return [replace(table, warning=self.warning) for table in tables.values()]

    def figures(self, *, with_files: bool = False) -> list[Figure]:
        wide = [block for block in self._blocks(with_files) if isinstance(block, Figure)]
        figures = {each.key: each for figure in wide for each in (figure, figure.narrow) if each}
        return [replace(figure, warning=self.warning) for figure in figures.values()]

    def _blocks(self, with_files: bool) -> list[Block]:
        shown = [*self.opening, *(block for section in self.sections for block in section.blocks)]
        return [*shown, *self.files] if with_files else shown
