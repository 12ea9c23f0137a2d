"""A report as data, which HTML, CSV, LaTeX, Excel and the terminal each show in their own way."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from analysis.report import numbers


class Kind(NamedTuple):
    show: Callable[[Any], str]
    excel: str


KINDS = {
    "text": Kind(lambda value: "" if value is None else str(value), "@"),
    "key": Kind(lambda value: value.replace("_", " "), "@"),
    "yes_no": Kind(lambda value: numbers.BLANK if value is None else "yes" if value else "no", "@"),
    "whole": Kind(numbers.whole, "#,##0"),
    "percent": Kind(numbers.percent, "0.0%"),
    "points": Kind(numbers.points, "+0.0%;-0.0%;0.0%"),
    "decimal": Kind(numbers.decimal, "0.00"),
    "significant": Kind(numbers.significant, "General"),
    "p": Kind(numbers.p_value, "[<0.0001]0.0E+00;0.0000"),
}


@dataclass(frozen=True)
class Column:
    key: str
    heading: str
    kind: str = "text"
    interval: str = ""  # "ci" shows the row's ci_low and ci_high beside the value

    @property
    def numeric(self) -> bool:
        return self.kind not in ("text", "key", "yes_no")

    def value(self, row: Mapping[str, Any]) -> str:
        return KINDS[self.kind].show(row.get(self.key))

    def bounds(self, row: Mapping[str, Any]) -> str:
        if not self.interval or row.get(f"{self.interval}_low") is None:
            return ""
        low, high = (KINDS[self.kind].show(row[f"{self.interval}_{end}"]) for end in ("low", "high"))
        return f"({low.removesuffix('%')} to {high.removesuffix('%')})"

    def cell(self, row: Mapping[str, Any]) -> str:
        return f"{self.value(row)} {self.bounds(row)}".strip()


@dataclass(frozen=True)
class Table:
    """A row's `note` explains its blanks. Each distinct note is shown once, under the table."""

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

    def flat_columns(self) -> list[Column]:
        """One value a cell, for files that programs read."""
        flat = []
        for column in self.columns:
            flat.append(column)
            for end in ("low", "high") if column.interval else ():
                flat.append(Column(f"{column.interval}_{end}", f"95% {end}", column.kind))
        return flat + [Column("note", "Note")] * bool(self.notes)


@dataclass(frozen=True)
class Figure:
    key: str
    title: str
    draw: Callable[[Any], None]  # on an empty matplotlib Figure
    caption: str = ""
    size: tuple[float, float] = (7.0, 3.4)  # inches
    warning: str = ""


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


Block = str | Table | Figure | Bullets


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

    def tables(self) -> list[Table]:
        return [replace(b, warning=self.warning) for s in self.sections for b in s.blocks if isinstance(b, Table)]

    def figures(self) -> list[Figure]:
        return [replace(b, warning=self.warning) for s in self.sections for b in s.blocks if isinstance(b, Figure)]
