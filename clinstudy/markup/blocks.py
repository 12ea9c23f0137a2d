"""The marks that begin a line. Many are clinical signs too, so each is hidden only where it is surely markup."""

import re
from itertools import takewhile

from markdown_it import rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit, getLine
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

MAX_QUOTED_LINES = 60
# What can follow ">" and cannot be an amount: speech, a bullet, a heading, a pictogram, or a label such as "Note:".
QUOTATION = re.compile(
    r"> +(?:[*_]*[\"“„«「]|[-*•] +[^\d\s]|##|[*_]*[\u2600-\u27bf\U0001f300-\U0001faff]"
    r"|[*_]*(?:Note|Important|Warning|Caution|Disclaimer|Tip|Reminder|Summary|Conclusi|Key|Bottom|Take)[^\d:]{0,30}:)"
)
MORE_THAN = re.compile(r">(?:=| *[*_]*[-+−$€£]?\.?\d(?!\d*[.)] ))")
HEADING = re.compile(r"(#{1,6})[ \t]+(\S.*)")
FIRST_WORD = re.compile(r"[^\W_]+")
COUNT = re.compile(r"[:=]\W{0,5}\d|\d\W{0,5}$")
RULE = re.compile(r"-{3,}|={3,}|\*{3}|\* \* \*")
LANGUAGES = {
    *("text", "txt", "plain", "plaintext", "markdown", "md", "json", "yaml", "xml", "html", "csv", "latex", "math"),
    *("python", "sql", "bash", "sh", "shell", "javascript", "js", "mermaid"),
}


def blockquote(state: StateBlock, first: int, limit: int, silent: bool) -> bool:
    """A line such as "> two weeks" is a threshold, not a quotation of "two weeks"."""
    following = (getLine(state, line).rstrip() for line in range(first, min(limit, first + MAX_QUOTED_LINES)))
    quoted = list(takewhile(lambda line: line.startswith(">"), following))
    if not quoted or any(MORE_THAN.match(line) for line in quoted):
        return False
    has_paragraphs = quoted[0] != ">" and ">" in quoted[1:-1]
    if not has_paragraphs and not QUOTATION.match(quoted[0]):
        return False
    return rules_block.blockquote(state, first, first + len(quoted), silent)


def heading(state: StateBlock, first: int, limit: int, silent: bool) -> bool:
    found = HEADING.match(state.src, state.bMarks[first] + state.tShift[first], state.eMarks[first])
    if not found:
        return False
    marks, title = found[1], found[2].rstrip()
    if marks == "#" and not (_is_title(title) and _heads_text(state, first, limit)):
        return False
    rules_block.heading(state, first, limit, silent)
    if not silent and (marks == "#" or not title.endswith(f" {marks}")):
        state.tokens[-2].content = title  # The standard drops the last sign of "## Tablet #".
    return True


def _heads_text(state: StateBlock, line: int, limit: int) -> bool:
    """Lines in a row with one "#" each are a list of problems or fractures, and not titles."""
    below = state.skipEmptyLines(line + 1)
    above = next((other for other in reversed(range(line)) if not state.isEmpty(other)), None)
    neighbours = (below,) if above is None else (above, below)
    return below < limit and not any(getLine(state, other).startswith("# ") for other in neighbours)


def _is_title(text: str) -> bool:
    """One "#" also means "number" or "fracture": "# of tablets", "# Refills: 2", "# NOF"."""
    word = FIRST_WORD.search(text)
    if not word or COUNT.search(text):
        return False
    return word[0].isalpha() and not word[0][0].islower() and not word[0].isupper() and word[0] != "Of"


def rule(state: StateBlock, first: int, limit: int, silent: bool) -> bool:
    """A line across the text. The standard also takes "___", a blank to fill in, and "- - -", three negatives."""
    if not RULE.fullmatch(getLine(state, first).rstrip()):
        return False
    if not silent:
        state.push("hr", "hr", 0).map = [first, first + 1]
        state.line = first + 1
    return True


def fence(state: StateBlock, first: int, limit: int, silent: bool) -> bool:
    """What stands on the opening line is text, unless it names a computer language."""
    if not rules_block.fence(state, first, limit, silent):
        return False
    if not silent:
        token = state.tokens[-1]
        if (opening := token.info.strip()) and opening.lower() not in LANGUAGES:
            token.info, token.content = "", f"{opening}\n{token.content}"
    return True


def table(state: StateBlock, first: int, limit: int, silent: bool) -> bool:
    """Cells beyond the heading's width join the row's last cell, where the standard drops them."""
    if not rules_block.table(state, first, limit, True):
        return False
    if silent:
        return True
    before = len(state.tokens)
    state.env["columns"] = getLine(state, first + 1).strip().strip("|").count("|") + 1
    rules_block.table(state, first, limit, False)
    rows: dict[int, list[Token]] = {}
    for token in state.tokens[before:]:
        if token.type == "inline" and token.map:
            rows.setdefault(token.map[0], []).append(token)
    for line, cells in rows.items():
        written = escapedSplit(getLine(state, line).strip().removeprefix("|"))
        if extra := [cell.strip() for cell in written[len(cells) :] if cell.strip()]:
            cells[-1].content = " | ".join([cells[-1].content, *extra])
    return True


def table_end(state: StateBlock, first: int, limit: int, silent: bool) -> bool:
    """Short rows are padded with empty cells. Ending the table at a very short one keeps cells fewer than letters."""
    if not silent or state.parentType != "table":
        return False
    row = getLine(state, first)
    return "|" not in row or len(row) < state.env["columns"]


def list_markers(state: StateCore) -> None:
    """Sets `meta["marker"]` on each item whose marker a bullet, or the next number in turn, would misrepresent."""
    tokens = state.tokens
    lists: list[list[int]] = []  # where each open list's items are
    for index, token in enumerate(tokens):
        if token.type in ("bullet_list_open", "ordered_list_open"):
            lists.append([])
        elif token.type == "list_item_open":
            lists[-1].append(index)
        elif token.type in ("bullet_list_close", "ordered_list_close"):
            places = lists.pop()
            items = [tokens[place] for place in places]
            if not (_counts_up(items) if token.tag == "ol" else _are_bullets(tokens, places)):
                for item in items:
                    item.meta["marker"] = item.info + item.markup


def _counts_up(items: list[Token]) -> bool:
    return all(item.info + item.markup == f"{number}." for number, item in enumerate(items, int(items[0].info)))


def _are_bullets(tokens: list[Token], places: list[int]) -> bool:
    """Only "*" can be a bullet. "+" and "-" may mean present and absent, and nothing in the text tells for sure."""
    first = places[0]
    # An item with no text: the sign itself is the content.
    if any(tokens[place + 1].type == "list_item_close" for place in places):
        return False
    if first >= 2 and tokens[first - 2].type == "list_item_open":  # "1. * cough"
        return False
    if len(places) == 1 and tokens[first + 2].content[:1].isdigit():  # "* 2.5"
        return False
    if len(places) == 1 and tokens[first].level == 1:  # a footnote
        return False
    return tokens[first].markup == "*"
