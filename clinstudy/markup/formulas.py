"""LaTeX in responses: telling it from prices, and turning it into MathML, which browsers draw with no script."""

import html
import re
from xml.etree.ElementTree import tostring

import nh3
from latex2mathml.converter import convert_to_element
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

FORMULA = re.compile(
    r"\\\((?P<round>.{1,2000}?)\\\)|\\\[(?P<square>.{1,2000}?)\\\]|\$\$(?P<double>[^$]{1,2000})\$\$"
    r"|\$(?P<single>[^\s$](?:[^$\n]{0,500}[^\s$\\])?)\$(?![\d$])",
    re.S,
)
NOTATION = re.compile(r"\\[A-Za-z%,]|[\^_=]|^[A-Za-z]$")
WORD = re.compile(r"[^\W\d]{3}")
PRICE = re.compile(r"[\d.,]+[kKM]?\b[^\\^_]*[^\W\d]{2}[^\\^_]*")  # "5 a day = 35", between two dollar signs
MACRO = re.compile(r"\\(?:(?:re)?new(?:command|environment)|def|DeclareMathOperator)")  # these can expand without end
BLOCK_ENDS = {"\\[": "\\]", "$$": "$$"}
MAX_BLOCK_LINES = 40

# Nothing that links, colours or hides.
SANITISER = nh3.Cleaner(
    tags={
        *("math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "mfrac", "msqrt", "mroot", "mstyle", "menclose"),
        *("msub", "msup", "msubsup", "munder", "mover", "munderover", "mtable", "mtr", "mtd"),
    },
    attributes={
        "*": {"display", "displaystyle", "mathvariant", "stretchy", "fence", "form", "accent", "linethickness"},
        "mspace": {"width"},
        "menclose": {"notation"},
    },
)


def formula(state: StateInline, silent: bool) -> bool:
    found = FORMULA.match(state.src, state.pos, state.posMax)
    if not found or not found.lastgroup or not _is_formula(found.lastgroup, found[found.lastgroup].strip()):
        return False
    if not silent:
        token = state.push("math", "math", 0)
        token.content, token.markup = found[found.lastgroup].strip(), found[0]
        token.info = "block" if found.lastgroup in ("square", "double") else "inline"
    state.pos = found.end()
    return True


def _is_formula(brackets: str, latex: str) -> bool:
    if brackets == "single" and PRICE.fullmatch(latex):
        return False
    return bool(NOTATION.search(latex)) or (brackets == "round" and not WORD.search(latex))


def formula_lines(state: StateBlock, first: int, limit: int, silent: bool) -> bool:
    """Keeps a displayed formula in one paragraph, though a line of it may look like a list item or an underline."""
    closer = BLOCK_ENDS.get(state.src[state.bMarks[first] + state.tShift[first] : state.eMarks[first]].rstrip())
    if not closer:
        return False
    lines = range(first + 1, min(limit, first + MAX_BLOCK_LINES))
    last = next((n for n in lines if state.src[state.bMarks[n] : state.eMarks[n]].rstrip().endswith(closer)), None)
    if last is None:
        return False
    if not silent:
        state.push("paragraph_open", "p", 1)
        inline = state.push("inline", "", 0)
        inline.content = state.getLines(first, last + 1, state.blkIndent, False).strip()
        inline.map, inline.children = [first, last + 1], []
        state.push("paragraph_close", "p", -1)
        state.line = last + 1
    return True


def mathml(latex: str, display: str) -> str | None:
    """None if it cannot be converted, and should be shown as written."""
    if MACRO.search(latex):
        return None
    try:
        # In an answer, "5%" is a percentage. To LaTeX it would hide the rest of the line.
        root = convert_to_element(re.sub(r"(?<!\\)%", r"\\%", latex), display=display)
    except Exception:  # the library's errors have no common base, and some input raises built-in ones
        return None
    for element in root.iter():
        element.text = element.text and html.unescape(element.text)
    return SANITISER.clean(tostring(root, encoding="unicode", short_empty_elements=False))
