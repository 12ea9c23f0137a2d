"""How a workbook's cells look, and what both layouts of the sheet of ratings share."""

from typing import Any

from clinstudy.workbooks.text_pieces import pieces, right_to_left

LINE_POINTS, INDENT_WIDTH = 15, 2
Styles = dict[str, Any]


def add_styles(book: Any) -> Styles:
    cell = {"valign": "top", "text_wrap": True, "left": 1, "right": 1, "border_color": "#D9DCD8"}
    entry = cell | {"locked": False, "num_format": "@", "bg_color": "#FFF6D6", "border": 1}
    choice = entry | {"bold": True, "align": "center"}
    entries = {"entry": entry, "choice": choice, "figure": choice | {"num_format": "General"}}
    question = cell | {"bottom": 1, "align": "left", "indent": 1}
    banner = {"bold": True, "valign": "vcenter", "align": "left", "indent": 1}
    styles = {
        "title": {"bold": True, "font_size": 16, "text_wrap": True, "valign": "top"},
        "note": {"valign": "top", "text_wrap": True},
        "label": {"valign": "top", "bold": True},
        "heading": cell | {"bold": True, "font_color": "#FFFFFF", "bg_color": "#0D6470", "valign": "vcenter"},
        "number": cell | {"bold": True, "align": "center", "bg_color": "#F2F4F2"},
        "conversation": cell | {"bg_color": "#F2F4F2"},
        "response": cell | {"align": "left", "indent": 1},
        "conversation, right to left": cell | {"bg_color": "#F2F4F2", "align": "right", "reading_order": 2},
        "response, right to left": cell | {"align": "right", "indent": 1, "reading_order": 2},
        **entries,
        **{f"{name}, pale": style | {"bg_color": "#FFFCF0"} for name, style in entries.items()},
        "check": {"valign": "top", "font_color": "#6B757A", "font_size": 8},
        "rule": {"bg_color": "#0D6470"},
        "case banner": banner | {"font_color": "#FFFFFF", "bg_color": "#22383D"},
        "banner": banner | {"bg_color": "#D5E8EA"},
        "question": question,
        "lead": question | {"bg_color": "#F2F4F2"},
        "choices": cell | {"bottom": 1, "font_color": "#4A5559"},
    }
    return {name: book.add_format(style) for name, style in styles.items()}


def text_style(styles: Styles, name: str, text: str) -> Any:
    return styles[f"{name}, right to left" if right_to_left(text) else name]


def set_up(sheet: Any, styles: Styles, widths: dict[str, int]) -> None:
    """`widths` are the columns', by heading."""
    for index, (heading, width) in enumerate(widths.items()):
        sheet.set_column(index, index, width)
        # A pair such as "A vs B" gets a line of its own.
        sheet.write_string(0, index, heading.replace(": ", ":\n"), styles["heading"])
    sheet.set_row(0, LINE_POINTS * max(pieces(heading, width)[0].lines for heading, width in widths.items()) + 24)
    sheet.freeze_panes(1, 1)
    sheet.hide_gridlines(2)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(0)
    # No password: it only prevents slips, such as typing over a response or sorting one column.
    sheet.protect(options=dict.fromkeys(["format_columns", "format_rows", "insert_columns", "insert_rows"], True))


def write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    """As a string, so that no text can become a formula or a link."""
    (sheet.write_string if text else sheet.write_blank)(row, column, text, style)
