"""A document as text for a terminal or a pipe."""

import re
import textwrap

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from analysis.report.document import Block, Bullets, Document, Findings, Note, Table

MAX_ROWS = 80
PIPE_WIDTH = 150


def print_document(document: Document, folded: bool = False) -> None:
    """Figures are left out, and so are the folded tables unless they are asked for."""
    console = Console() if Console().is_terminal else Console(width=PIPE_WIDTH)
    console.print(_text(document.title, "bold"))
    for line, style in ((document.subtitle, "dim"), (document.warning, "yellow")):
        if line:
            console.print(_text(line, style))
    console.print(_text(f"\n{document.lead_label}", "bold"), _text(document.lead), sep="\n")
    for block in document.opening:
        _print_block(console, block, folded)
    for section in document.sections:
        console.print(_text(f"\n{section.title.upper()}", "bold cyan"))
        for block in section.blocks:
            _print_block(console, block, folded)


def _print_block(console: Console, block: Block, folded: bool) -> None:
    if isinstance(block, str):
        console.print(_text(block))
    elif isinstance(block, Note):
        console.print(_text(f"\n{block.text}", "dim"))
    elif isinstance(block, Bullets):
        console.print(*(_text(f"- {item}") for item in block.items), sep="\n")
    elif isinstance(block, Findings):
        console.print(_text(f"\n{block.title}", "bold"))
        console.print(*(_text(f"- {each.sentence}") for each in block.findings), sep="\n")
    elif isinstance(block, Table) and (folded or not block.folded):
        _print_table(console, block)


def _print_table(console: Console, table: Table) -> None:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    columns = table.shown_columns
    for column in columns:
        grid.add_column(
            _text(textwrap.fill(column.heading, 16)), justify="right" if column.numeric else "left", overflow="fold"
        )
    for row in table.rows[:MAX_ROWS]:
        grid.add_row(*(_text(column.cell(row)) for column in columns))
    console.print(_text(f"\n{table.title}", "bold"))
    console.print(grid)
    notes = list(table.notes)
    if len(table.rows) > MAX_ROWS:
        notes.append(f"{len(table.rows) - MAX_ROWS:,} more rows are in --json and --out.")
    for note in notes:
        console.print(_text(note, "dim"))


def _text(text: str, style: str = "") -> Text:
    """Names and comments are neither markup nor escape sequences."""
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text), style)
