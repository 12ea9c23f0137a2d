"""Markdown as models write it. A character is hidden only where it is surely markup, and is otherwise text."""

from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.token import Token

from clinstudy.markup import blocks, inlines
from clinstudy.markup.formulas import formula, formula_lines

MAX_NESTING = 40
MAX_LENGTH = 200_000  # A longer text is shown as written.


class Parser(MarkdownIt):
    """Addresses are only ever shown, so they stay as written."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url


def _parser() -> Parser:
    """It starts with no rules, so that nothing is markup unless it is listed here."""
    parser = Parser("zero", {"maxNesting": MAX_NESTING})
    interrupts = ["paragraph", "blockquote", "list"]
    for name, block_rule, interrupted in (
        ("table", blocks.table, ["paragraph"]),
        ("fence", blocks.fence, interrupts),
        ("blockquote", blocks.blockquote, interrupts),
        ("hr", blocks.rule, interrupts),
        ("heading", blocks.heading, ["paragraph", "blockquote"]),
    ):
        parser.block.ruler.at(name, block_rule, {"alt": interrupted})
        parser.enable(name)
    parser.block.ruler.before("fence", "formula_lines", formula_lines, {"alt": interrupts})
    parser.block.ruler.before("paragraph", "table_end", blocks.table_end, {"alt": ["blockquote"]})
    parser.core.ruler.after("block", "list_markers", blocks.list_markers)
    for inline_rule in (inlines.emphasis, formula, inlines.escape, inlines.code, inlines.link, inlines.harmless_tag):
        parser.inline.ruler.push(inline_rule.__name__ + "_if_sure", inline_rule)
    parser.inline.ruler2.after("balance_pairs", "unpair", inlines.unpair)
    parser.inline.ruler2.enable(["emphasis", "strikethrough"])
    parser.enable(["list", "newline", "entity"])
    parser.disable("text_join")  # Unjoined text can be found in the source.
    parser.parse("*a*")  # the rule lists are built on first use, which is not safe between threads
    return parser


PARSER = _parser()


@lru_cache(maxsize=1)  # A response is rendered for the page and then for a workbook.
def parse(text: str) -> list[Token]:
    """markdown-it's tokens, with no HTML among them.

    Inline children may also be `math` (content: the LaTeX; markup: as written; info: "inline" or "block"), `sub`,
    `sup` and `text_special` (an escape or entity; content: what it stands for). A list item's `meta["marker"]`, if it
    has one, must be shown in place of a bullet or a number.
    """
    if len(text) <= MAX_LENGTH:
        tokens = PARSER.parse(text)
        if all(token.level < MAX_NESTING - 1 for token in tokens):  # the parser drops what lies deeper
            return tokens
    return [Token("fence", "code", 0, content=text, block=True)]
