"""Markdown as models write it. Where the standard would drop or change what was written, the text wins."""

import re
from functools import lru_cache

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit, getLine
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from clinstudy.markup.formulas import formula, formula_lines

MAX_NESTING = 40
MORE_THAN = re.compile(r">(?:=| ?[$€£]?\d(?!\d*[.)] ))")
HARMLESS_TAG = re.compile(r"<br ?/?>|<(su[bp])>([^<>\n]{1,40})</\1>", re.I)
TIMES = re.compile(r"(?<=[^\W_])\*(?=[\d(])|(?<=\))\*(?=\d)")
CJK = re.compile(r"[\u3000-\u9fff\uac00-\ud7af\uff00-\uffef]")
TIGHT_BOLD = re.compile(r"\*\*([^\s*][^*\n\\`$<\[&]{0,200}(?<!\s))\*\*(?!\*)")


def _blockquote(state: StateBlock, first: int, limit: int, silent: bool) -> bool:
    """A line that begins ">5 mg" is a threshold, not a quotation of "5 mg"."""
    if MORE_THAN.match(state.src, state.bMarks[first] + state.tShift[first]):
        return False
    return rules_block.blockquote(state, first, limit, silent)


def _table(state: StateBlock, first: int, limit: int, silent: bool) -> bool:
    """Cells beyond the heading's width join the row's last cell, where the standard drops them."""
    before = len(state.tokens)
    if not rules_block.table(state, first, limit, silent):
        return False
    rows: dict[int, list[Token]] = {}
    for token in state.tokens[before:]:
        if token.type == "inline" and token.map:
            rows.setdefault(token.map[0], []).append(token)
    for line, cells in rows.items():
        written = escapedSplit(getLine(state, line).strip().removeprefix("|"))
        if extra := [cell.strip() for cell in written[len(cells) :] if cell.strip()]:
            cells[-1].content = " | ".join([cells[-1].content, *extra])
    return True


def _harmless_tag(state: StateInline, silent: bool) -> bool:
    """Line breaks in table cells, subscripts and superscripts. All other HTML is shown as written."""
    found = HARMLESS_TAG.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    if not silent:
        tag = (found[1] or "br").lower()
        token = state.push("hardbreak" if tag == "br" else tag, tag, 0)
        token.content, token.markup = found[2] or "", found[0]
    state.pos = found.end()
    return True


def _times(state: StateInline, silent: bool) -> bool:
    """As emphasis, "5*10*2 mg" would read "5102 mg"."""
    if not TIMES.match(state.src, state.pos, state.posMax):
        return False
    if not silent:
        state.pending += "*"
    state.pos += 1
    return True


def _tight_bold(state: StateInline, silent: bool) -> bool:
    """The standard wants a space beside "**注意：**", which Chinese and Japanese do not write."""
    found = TIGHT_BOLD.match(state.src, state.pos, state.posMax)
    if not found or not CJK.search(state.src, max(0, state.pos - 1), found.end() + 1):
        return False
    if state.src.count("**", 0, state.pos) % 2:  # it closes something
        return False
    if not silent:
        state.push("strong_open", "strong", 1).markup = "**"
        state.push("text", "", 0).content = found[1]
        state.push("strong_close", "strong", -1).markup = "**"
    state.pos = found.end()
    return True


class Parser(MarkdownIt):
    """Addresses are only ever shown, so they stay as written."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url


def _parser() -> Parser:
    parser = Parser("js-default", {"maxNesting": MAX_NESTING})
    # Models indent prose, and a reference's definition would vanish. Unjoined text can be found in the source.
    parser.disable(["code", "reference", "autolink", "text_join"])
    interrupts = ["paragraph", "reference", "blockquote", "list"]
    parser.block.ruler.at("blockquote", _blockquote, {"alt": interrupts})
    parser.block.ruler.at("table", _table, {"alt": ["paragraph", "reference"]})
    parser.block.ruler.before("fence", "formula_lines", formula_lines, {"alt": interrupts})
    parser.inline.ruler.before("escape", "formula", formula)
    parser.inline.ruler.before("emphasis", "times", _times)
    parser.inline.ruler.before("emphasis", "tight_bold", _tight_bold)
    parser.inline.ruler.before("entity", "harmless_tag", _harmless_tag)
    parser.parse("*a*")  # the rule lists are built on first use, which is not safe between threads
    return parser


PARSER = _parser()


@lru_cache(maxsize=1)  # A response is rendered for the page and then for a workbook.
def parse(text: str) -> list[Token]:
    """markdown-it's tokens, with no HTML among them.

    Inline children may also be `math` (content: the LaTeX; markup: as written; info: "inline" or "block"), `sub`,
    `sup` and `text_special` (an escape or entity; content: what it stands for).
    """
    tokens = PARSER.parse(text)
    if any(token.level >= MAX_NESTING - 1 for token in tokens):  # the parser drops what lies deeper
        return [Token("fence", "code", 0, content=text, block=True)]
    return tokens
