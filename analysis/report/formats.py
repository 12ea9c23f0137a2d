"""Tables as CSV, LaTeX and Excel."""

import re
from collections.abc import Iterable

from analysis.report.document import KINDS, Table
from analysis.report.spreadsheet import Sheet, csv_bytes, xlsx_bytes

LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
    | {"–": "--", "“": "``", "”": "''"}
)
LONG_TEXT = 40


def table_csv(table: Table) -> bytes:
    """Full values under their JSON keys."""
    keys = [column.key for column in table.flat_columns()]
    warning = [table.warning] * bool(table.warning)
    return csv_bytes(keys + ["warning"] * len(warning), ([*map(row.get, keys), *warning] for row in table.rows))


def table_latex(table: Table) -> str:
    """A table environment that needs the booktabs package."""
    cells = [[_latex(column.cell(row)) for column in table.columns] for row in table.rows]
    alignment = "".join(
        "r" if column.numeric else r"p{0.3\linewidth}" if any(len(row[i]) > LONG_TEXT for row in cells) else "l"
        for i, column in enumerate(table.columns)
    )
    caption = " ".join(filter(None, [f"{table.title}.", table.caption, *table.notes, table.warning]))
    lines = [
        r"% \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{_latex(caption)}}}",
        rf"\label{{tab:{table.key}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(_latex(column.heading) for column in table.columns) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in cells),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _latex(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).translate(LATEX)


def tables_xlsx(tables: Iterable[Table]) -> bytes:
    """A sheet per table, with numbers as numbers."""
    return xlsx_bytes(_sheet(table) for table in tables)


def _sheet(table: Table) -> Sheet:
    columns = table.flat_columns()
    rows = [[row.get(column.key) if column.numeric else column.value(row) for column in columns] for row in table.rows]
    headings, formats = [c.heading for c in columns], [KINDS[c.kind].excel for c in columns]
    return Sheet(table.key, table.title, headings, rows, formats, [n for n in (table.warning, table.caption) if n])
