"""LaTeX in responses: telling it from prices, and turning it into MathML, which browsers draw with no script."""

import html
import re
from collections import Counter
from unicodedata import normalize
from xml.etree.ElementTree import tostring

import nh3
from latex2mathml.converter import convert_to_element
from latex2mathml.symbols_parser import convert_symbol
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

FORMULA = re.compile(
    r"\\\((?P<round>.{1,2000}?)\\\)|\\\[(?P<square>.{1,2000}?)\\\]|\$\$(?P<double>[^$]{1,2000})\$\$"
    r"|\$(?P<single>[^\s$](?:[^$\n]{0,500}[^\s$\\])?)\$(?![\d$])"
    r"|\$ (?P<spaced>(?=[^$\n]{0,40}\\[a-z]{2})[^$\n]{1,500}) \$(?! ?\d)",
    re.S,
)
NOTATION = re.compile(r"\\[A-Za-z%,]|[\^_=]|^[A-Za-z]$")
WORD = re.compile(r"[^\W\d]{3}")
# Between two dollar signs: "5 a day = 35", or "5*2=" from "$5*2=$ 10".
PRICE = re.compile(r"(?=[^\\^_]*$)(?:[\d.,]+[kKM]?\b.*[^\W\d]{2}|.*=$)")
# Macros can expand without end, and a phantom's digits would be drawn as real ones.
REFUSED = re.compile(r"\\(?:(?:re)?new(?:command|environment)|def|DeclareMathOperator|[hv]?phantom)")
COMMAND = re.compile(r"(\\[A-Za-z]+)\s?")
LOOSE_NEGATION = "\u29f8"  # The converter may put "\not" beside its sign, so that "not above" reads as "above".
MICRO = re.compile(r"\\(?:textmu|micro|upmu)(?![A-Za-z]) ?")
BLOCK_ENDS = {"\\[": "\\]", "$$": "$$"}
MAX_BLOCK_LINES = 40
WORDS = re.compile(r"(\\(?:text(?:bf|it|rm|sf|tt)?|mbox)\s*\{[^{}]*\})")
LENGTH = r"[\[{]-?[\d.]+ ?(?:pt|em|ex|mm|cm)[\]}]"
# What LaTeX would hide or misread, and the spelling that shows it as it was meant.
RESPELLINGS = (
    (re.compile(r"(?<!\\)%"), r"\\%"),  # a percentage, not a comment that hides the rest of the line
    (re.compile(r"\^(?=-|\d\.?\d)(-?\d+(?:\.\d+)?)"), r"^{\1}"),  # "10^12" is not 10¹ and a 2
    (re.compile(r"_(\d{2,})"), r"_{\1}"),
    (re.compile(r"(?<=\d) +(?=\d)"), r"\\ "),  # "1 1/2" is not 11/2
    (re.compile(r"(?<![\w}\\])~(?= ?\d)"), r"\\sim "),  # "about", not a space
    (re.compile(r"\{(?:aligned|gathered|split)\}"), "{align*}"),  # the one of its kind that the converter knows
    (re.compile(r"(?<=\\\\)" + LENGTH), ""),  # the gap between two lines
)
ESCAPED_SIGN = re.compile(r"\\([%$&#_])")
ESCAPED_SPACE = re.compile(r"\\[,;:\s]")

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
    if brackets == "single" and PRICE.match(latex):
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
    if REFUSED.search(latex):
        return None
    try:
        root = convert_to_element(_respelled(latex), display=display)
    except Exception:  # the library's errors have no common base, and some input raises built-in ones
        return None
    for element in root.iter():
        if element.get("linebreak"):  # Browsers ignore it, and would run two lines' numbers together.
            element.set("width", "2em")
        text = html.unescape(element.text or "")
        element.text = _words(text) if element.tag == "mtext" else text
    shown = " ".join(root.itertext())
    if COMMAND.search(shown) or LOOSE_NEGATION in shown or not _keeps_digits(latex, shown):
        return None
    return SANITISER.clean(tostring(root, encoding="unicode", short_empty_elements=False))


def _words(text: str) -> str:
    """The converter leaves escapes and symbols' names as they are inside "\\text"."""
    text = ESCAPED_SPACE.sub("\xa0", ESCAPED_SIGN.sub(r"\1", text))
    return COMMAND.sub(lambda name: chr(int(code, 16)) if (code := convert_symbol(name[1])) else name[0], text)


def _respelled(latex: str) -> str:
    parts = WORDS.split(MICRO.sub("µ", latex))
    for pattern, spelling in RESPELLINGS:
        parts[::2] = [pattern.sub(spelling, part) for part in parts[::2]]
    # The converter takes a "%" that begins some words for a comment too.
    parts[1::2] = [re.sub(r"(?<!\\)%", r"\\%", part) for part in parts[1::2]]
    return "".join(parts)


def _keeps_digits(latex: str, shown: str) -> bool:
    """The converter skips some of what it does not understand. Only the lengths of gaps are not meant to be shown."""
    return not Counter(re.findall("[0-9]", re.sub(LENGTH, "", latex))) - Counter(normalize("NFKC", shown))
