"""A response as plain text for a spreadsheet's cell: every word, and none of Markdown's marks."""

from collections.abc import Iterator

from markdown_it.token import Token

from clinstudy.markup.parser import parse
from clinstudy.markup.plain_formulas import formula_text, raised_or_lowered

INDENT = "    "
MAX_LABEL_SHARE = 20  # how many times longer than its cells a table may grow by repeating its headings


def plain_text(markdown: str) -> str:
    lines: list[str] = []
    depth, marker = 0, ""  # the lists that are open, and an item's marker that waits for its first line
    tokens = iter(parse(markdown))
    for token in tokens:
        if token.level == 0 and token.nesting >= 0 and lines and lines[-1]:
            lines.append("")
        match token.type:
            case "list_item_open":
                shown = token.meta.get("marker") or (f"{token.info}." if token.info else "•")
                marker = f"{marker or INDENT * depth}{shown} "
                depth += 1
            case "list_item_close":
                if marker:
                    lines.append(marker.rstrip())
                depth, marker = depth - 1, ""
            case "inline" | "fence" | "table_open":
                text = _table(tokens) if token.type == "table_open" else _inline(token)
                for line in text.split("\n"):
                    lines.append((marker or INDENT * depth) + line)
                    marker = ""
    return "\n".join(lines).strip()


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
                parts.append(_address(link, "href"))
            case "image":
                parts.append(f"[image: {child.content}]{_address(child, 'src')}")
            case _:
                parts.append(child.content)
    return "".join(parts)


def _address(token: Token, attribute: str) -> str:
    parts = [str(token.attrs[name]) for name in (attribute, "title") if token.attrs.get(name)]
    return f" ({' '.join(parts)})" if parts else ""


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
    size = sum(len(cell) + 1 for row in rows for cell in row)
    if not body or sum(map(len, headings)) * len(body) > MAX_LABEL_SHARE * size:
        return "\n".join(" | ".join(row) for row in rows)
    lines = []
    for row in body:
        labelled = [f"{heading}: {cell}" if heading else cell for heading, cell in zip(headings, row, strict=True)]
        lines += [f"▸ {labelled[0]}", *(INDENT + cell for cell in labelled[1:])]
    return "\n".join(lines)
