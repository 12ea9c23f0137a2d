"""A response as plain text for a spreadsheet's cell: every word, and none of Markdown's marks."""

from collections.abc import Iterator

from markdown_it.token import Token

from clinstudy.markup.markdown import parse
from clinstudy.markup.plain_formulas import formula_text, raised_or_lowered

INDENT = "    "


def plain_text(markdown: str) -> str:
    lines: list[str] = []
    lists: list[int | None] = []  # each open list's next number
    marker = ""
    tokens = iter(parse(markdown))
    for token in tokens:
        if token.level == 0 and token.nesting >= 0 and lines and lines[-1]:
            lines.append("")
        match token.type:
            case "bullet_list_open" | "ordered_list_open":
                lists.append(int(token.attrs.get("start", 1)) if token.tag == "ol" else None)
            case "bullet_list_close" | "ordered_list_close":
                lists.pop()
            case "list_item_open":
                if marker:
                    lines.append(marker)
                number = lists[-1]
                lists[-1] = None if number is None else number + 1
                marker = INDENT * (len(lists) - 1) + ("• " if number is None else f"{number}. ")
            case "inline" | "fence" | "code_block" | "table_open":
                text = _table(tokens) if token.type == "table_open" else _inline(token)
                for line in text.split("\n"):
                    lines.append((marker or INDENT * len(lists)) + line)
                    marker = ""
    return "\n".join([*lines, marker]).strip()


def _inline(token: Token) -> str:
    if token.children is None:
        return token.content.rstrip("\n")
    parts, link = [], token
    for child in token.children:
        match child.type:
            case "softbreak" | "hardbreak":
                parts.append("\n")
            case "math":
                parts.append(formula_text(child.content) or child.markup)
            case "sub" | "sup":
                parts.append(raised_or_lowered(child.content, child.type))
            case "s_open" | "s_close":
                parts.append("[struck out: " if child.nesting > 0 else "]")
            case "link_open":
                link = child
            case "link_close":
                parts.append(f" ({link.attrs['href']})" if link.attrs.get("href") else "")
            case "image":
                parts.append(f"[image: {child.content}] ({child.attrs.get('src', '')})")
            case _:
                parts.append(child.content)
    return "".join(parts)


def _table(tokens: Iterator[Token]) -> str:
    """Columns cannot line up inside a cell, so each row becomes an entry whose values carry their headings."""
    rows: list[list[str]] = []
    for token in tokens:
        if token.type == "table_close":
            break
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            rows[-1].append(_inline(token).replace("\n", "\n" + INDENT * 2))
    headings, *body = rows
    lines = []
    for row in body:
        labelled = [f"{heading}: {cell}" if heading else cell for heading, cell in zip(headings, row, strict=True)]
        lines += [f"▸ {labelled[0]}", *(INDENT + cell for cell in labelled[1:])]
    return "\n".join(lines) if body else " · ".join(headings)
