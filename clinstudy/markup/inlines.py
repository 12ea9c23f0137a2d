"""The marks inside a line. Most are also signs in sums and names, so each is hidden only where it is surely markup."""

import re
from itertools import accumulate

from markdown_it import rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.rules_inline.state_inline import Delimiter

HARMLESS_TAG = re.compile(r"<br ?/?>|<(su[bp])>([^<>\n]{1,40})</\1>", re.I)
CJK = re.compile(r"[\u3000-\u9fff\uac00-\ud7af\uff00-\uffef]")
# "[Na](140)" is a product. A link needs an address.
LINK = re.compile(r"!?\[(?:[^\[\]]|\[[^\[\]]{0,40}\]){0,500}\]\((?:[a-z]{3,}:[^\s\d]|tel:|www\.)")
ESCAPABLE = set("*_~`#$|[]<>.%&")
VALUE_ENDS = set(")]}%°′")
BACKTICKS = re.compile("`+")
CODE = re.compile(r"(`+)(?!`).{1,500}?(?<!`)\1(?!`)")
LOOK_BACK = 40  # marks, for the one that began an italic


def emphasis(state: StateInline, silent: bool) -> bool:
    """Stars, underscores and tildes. As the standard has it, "5*10*2 mg" would read "5102 mg"."""
    start, known = state.pos, len(state.delimiters)
    if not (rules_inline.emphasis.tokenize(state, silent) or rules_inline.strikethrough.tokenize(state, silent)):
        return False
    marks = state.src[start : state.pos]
    before = state.src[max(0, start - 2) : start].rjust(2)
    after = state.src[state.pos : state.pos + 2].ljust(2)
    for delimiter in state.delimiters[known:]:
        if marks == "**" and CJK.search(before[1] + after[0]):
            # Chinese and Japanese write no space beside "**注意：**".
            delimiter.open = not after[0].isspace()
            delimiter.close = not before[1].isspace() and not (before[1].isalnum() and after[0].isdigit())
        else:
            delimiter.open = delimiter.open and _may_open(marks, before, after)
            delimiter.close = delimiter.close and _may_close(marks, after)
        if len(marks) == 1:
            state.tokens[delimiter.token].meta = {
                "after_value": before[1] == " " and _ends_value(before[0]),
                "before_number": after[0] == " " and after[1].isdigit(),
            }
            # In "**p<0.05* only**", the footnote's star must not end half of the bold.
            delimiter.close = delimiter.close and _in_italics(state.delimiters[max(0, known - LOOK_BACK) : known])
    return True


def _in_italics(earlier: list[Delimiter]) -> bool:
    return next((mark.open for mark in reversed(earlier) if mark.length % 2 and (mark.open or mark.close)), False)


def _ends_value(character: str) -> bool:
    return character.isalnum() or character in VALUE_ENDS


def _may_open(marks: str, before: str, after: str) -> bool:
    if _ends_value(before[1]) or len(marks) > 3 or marks == "___":
        return False
    beside_number = after[0].isdigit() or (before[1] == " " and before[0].isdigit())  # "CYP2C19 *2", "72 *SCr"
    return not (marks == "*" and beside_number)


def _may_close(marks: str, after: str) -> bool:
    if after[0].isdigit() or after[0] == "(" or len(marks) > 3 or marks == "___":
        return False
    # Bold may end inside a word, as in the mnemonic "**A**irway".
    return not (marks == "*" and after[0].isalpha())


def unpair(state: StateInline) -> None:
    """Emphasis holds a word, and stays on one line. Other pairs are footnotes' marks, "__/__" or "dose *age* 2"."""
    lists = [state.delimiters, *(meta["delimiters"] for meta in state.tokens_meta if meta)]
    pairs = [(opener, found[opener.end]) for found in lists for opener in found if opener.end >= 0]
    if not pairs:
        return
    lines = list(accumulate(token.tag == "br" for token in state.tokens))
    words = list(accumulate(bool(token.content.strip(" *_~/:.,-+")) for token in state.tokens))
    for opener, closer in pairs:
        first, last = opener.token, closer.token
        product = state.tokens[first].meta.get("after_value") and state.tokens[last].meta.get("before_number")
        if product or lines[first] != lines[last] or words[first] == words[last]:
            opener.end = -1


def escape(state: StateInline, silent: bool) -> bool:
    """A backslash is hidden only before a sign that would otherwise be markup, so not in "+\\-"."""
    if state.src[state.pos] != "\\":
        return False
    following = state.src[state.pos + 1 : min(state.pos + 2, state.posMax)]
    if following in ESCAPABLE:
        return rules_inline.escape(state, silent)
    return _as_written(state, silent, "\\\\" if following == "\\" else "\\")


def code(state: StateInline, silent: bool) -> bool:
    """After a letter or digit, or with no partner on its line, a backtick is an apostrophe."""
    found = BACKTICKS.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    before = state.src[state.pos - 1] if state.pos else " "
    if (before.isalnum() and not CJK.match(before)) or not CODE.match(state.src, state.pos, state.posMax):
        return _as_written(state, silent, found[0])
    return rules_inline.backtick(state, silent)


def link(state: StateInline, silent: bool) -> bool:
    if not LINK.match(state.src, state.pos, state.posMax):
        return False
    return rules_inline.link(state, silent) or rules_inline.image(state, silent)


def harmless_tag(state: StateInline, silent: bool) -> bool:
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


def _as_written(state: StateInline, silent: bool, text: str) -> bool:
    if not silent:
        state.push("text", "", 0).content = text
    state.pos += len(text)
    return True
