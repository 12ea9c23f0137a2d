"""A response as HTML in which nothing acts: every tag is made here, and links and images are only named."""

import re
from html import escape

from django.utils.safestring import SafeString, mark_safe
from markdown_it.token import Token

from clinstudy.markup.formulas import mathml
from clinstudy.markup.parser import parse

LINE_END = re.compile(r"\r\n?|\n")
LINE = re.compile(r"[^\r\n]+")
DIRECTED = {"p", "ul", "ol", "blockquote", "table"}
ALIGNMENT = {"text-align:center": ' class="center"', "text-align:right": ' class="end"'}


def render(text: str, *, offsets: bool = False) -> SafeString:
    """Show it inside an element of class `prose`, with rating.css.

    With `offsets`, each run of text says where it starts in `text`, in code points (`data-at`). One that is not
    shown letter for letter, such as a formula, also says where it ends (`data-to`).
    """
    writer = _Writer(text, offsets)
    return mark_safe("".join(writer.block(token) for token in parse(text)))


def render_as_written(text: str) -> SafeString:
    """Like `render` with offsets, but no character is markup."""
    lines = LINE.sub(lambda line: f'<span data-at="{line.start()}">{escape(line[0], quote=False)}</span>', text)
    return mark_safe(f'<p class="verbatim" dir="auto">{lines}</p>' if text else "")


class _Writer:
    """Walks the tokens and the source together, since the parser keeps only line numbers."""

    def __init__(self, source: str, offsets: bool) -> None:
        self.source, self.offsets = source, offsets
        self.lines = [0, *(end.end() for end in LINE_END.finditer(source)), len(source)]
        self.at, self.limit = 0, len(source)
        self.depth = 0  # of elements that take their direction from their text
        self.link = Token("link_open", "a", 1)

    def block(self, token: Token) -> str:
        if token.map:
            self.at, self.limit = max(self.at, self.lines[token.map[0]]), self.lines[token.map[1]]
        if token.type == "inline":
            return "".join(self.inline(child) for child in token.children or ())
        if token.type == "fence":
            self.find(token.markup + token.info)
            return f'<pre dir="auto">{"".join(map(self.run, token.content.splitlines(keepends=True)))}</pre>'
        if token.type == "hr":
            self.at = self.limit
            return "<hr>"
        if marker := token.meta.get("marker"):
            return f'<li class="marked"><span class="marker">{self.run(marker)} </span>'
        if token.type in ("list_item_open", "heading_open"):
            self.find(token.info + token.markup)
        if token.hidden:
            return ""
        return self.start_tag(token) if token.nesting > 0 else self.end_tag(token)

    def start_tag(self, token: Token) -> str:
        if token.type == "heading_open":
            # A response's headings must not join the outline of the page around it.
            return f'<p class="heading {token.tag}" dir="auto">'
        attributes = ALIGNMENT.get(str(token.attrs.get("style")), "")
        if "start" in token.attrs:
            attributes += f' start="{int(token.attrs["start"])}"'
        if token.tag in DIRECTED:
            # An element's direction ignores children that have their own, so only the outermost says "auto".
            attributes += "" if self.depth else ' dir="auto"'
            self.depth += 1
        frame = '<div class="scroll" tabindex="0">' if token.tag == "table" else ""
        return f"{frame}<{token.tag}{attributes}>"

    def end_tag(self, token: Token) -> str:
        self.depth -= token.tag in DIRECTED
        return {"heading_close": "</p>", "table_close": "</table></div>"}.get(token.type, f"</{token.tag}>")

    def inline(self, token: Token) -> str:
        match token.type:
            case "text":
                return self.run(token.content)
            case "text_special":
                return self.whole(token.markup, escape(token.content))
            case "code_inline":
                self.find(token.markup)
                content = self.run(token.content)
                self.find(token.markup)
                return f"<code>{content}</code>"
            case "sub" | "sup":
                return self.whole(token.markup, f"<{token.tag}>{escape(token.content)}</{token.tag}>")
            case "softbreak" | "hardbreak":
                self.find(token.markup)
                return "<br>"
            case "math":
                return self.whole(token.markup, self.formula(token))
            case "link_open":
                self.link = token
                return ""
            case "link_close":
                return self.address(self.link, "href")
            case "image":
                return f"[image: {self.run(token.content)}]{self.address(token, 'src')}"
        self.find(token.markup)
        return f"<{token.tag}>" if token.nesting > 0 else f"</{token.tag}>"

    def formula(self, token: Token) -> str:
        drawn = mathml(token.content, token.info)
        if drawn is None:
            return f"<code>{escape(token.markup)}</code>"
        return f'<span class="scroll formula" tabindex="0">{drawn}</span>' if token.info == "block" else drawn

    def address(self, token: Token, attribute: str) -> str:
        parts = [self.run(str(token.attrs[name])) for name in (attribute, "title") if token.attrs.get(name)]
        return f' <span class="address">({" ".join(parts)})</span>' if parts else ""

    def find(self, written: str) -> int:
        """Moves past the next place in this block where `written` stands, and returns it, or -1."""
        start = self.source.find(written, self.at, self.limit)
        if start >= 0:
            self.at = start + len(written)
        return start

    def run(self, text: str) -> str:
        if not self.offsets or not text:
            return escape(text, quote=False)
        if (start := self.find(text)) >= 0:
            return f'<span data-at="{start}">{escape(text, quote=False)}</span>'
        # The parser changed something, such as "\|" in a table. The words around the change are still there.
        words = re.findall(r"\w+|\W", text)
        return "".join(map(self.run, words)) if len(words) > 1 else escape(text, quote=False)

    def whole(self, written: str, shown: str) -> str:
        if not self.offsets:
            return shown
        starts = [self.find(line.strip()) for line in written.split("\n")]
        return shown if starts[0] < 0 else f'<span data-at="{starts[0]}" data-to="{self.at}">{shown}</span>'
