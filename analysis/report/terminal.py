"""A document as text for a terminal or a pipe."""

import re

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from analysis.report.document import Bullets, Document, Table

MAX_ROWS = 60
PIPE_WIDTH = 150


def print_document(document: Document, folded: bool = False) -> None:
    """Figures are left out, and so are the folded tables unless they are asked for."""
    console = Console() if Console().is_terminal else Console(width=PIPE_WIDTH)
    console.print(_text(document.title, "bold"))
    for line, style in ((document.subtitle, "dim"), (document.warning, "yellow")):
        if line:
            console.print(_text(line, style))
    console.print(_text(f"\n{document.lead_label}", "bold"), _text(document.lead), sep="\n")
    for section in document.sections:
        console.print(_text(f"\n{section.title.upper()}", "bold cyan"))
        for block in section.blocks:
            if isinstance(block, str):
                console.print(_text(block))
            elif isinstance(block, Bullets):
                console.print(*(_text(f"- {item}") for item in block.items), sep="\n")
            elif isinstance(block, Table) and (folded or not block.folded):
                _print_table(console, block)


def _print_table(console: Console, table: Table) -> None:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in table.columns:
        grid.add_column(_text(column.heading), justify="right" if column.numeric else "left", overflow="fold")
    for row in table.rows[:MAX_ROWS]:
        grid.add_row(*(_text(column.cell(row)) for column in table.columns))
    console.print(_text(f"\n{table.title}", "bold"))
    console.print(grid)
    more = [f"{len(table.rows) - MAX_ROWS:,} more rows are in --json and --out."] * (len(table.rows) > MAX_ROWS)
    for note in [*table.notes, *more]:
        console.print(_text(note, "dim"))


def _text(text: str, style: str = "") -> Text:
    """Names and comments are neither markup nor escape sequences."""
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text), style)
