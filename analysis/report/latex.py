"""A table as LaTeX that compiles whatever its text holds."""

import re
import textwrap
import unicodedata

from analysis.report.document import Column, Table

SYMBOLS = {"≥": "geq", "≤": "leq", "±": "pm", "×": "times", "→": "rightarrow", "−": "mathord-", "µ": "mu", "μ": "mu"}
SYMBOLS |= {"α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "κ": "kappa"}
WRITTEN = (
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "`": "{`}", '"': "{''}"}
    | {"–": "--", "—": "---", "“": "``", "”": "''", "‘": "{`}", "’": "'", "…": r"\dots{}", "°": r"\ensuremath{^\circ}"}
    | {letter: letter for letter in "ßøØæÆœŒłŁı"}
    | {symbol: rf"\ensuremath{{\{name}}}" for symbol, name in SYMBOLS.items()}
)
ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
# pdfLaTeX stops at a character that its fonts lack, and other engines drop it. This macro prints the character's code
# instead, so that two different names never look the same.
UNICODE_MACRO = (
    "% Other scripts need XeLaTeX or LuaLaTeX and a main font that has them, or else show as codes.\n"
    r"\providecommand{\UnicodeChar}[2]{\ifdefined\Umathcode\iffontchar\font`#1#1\else{[U+#2]}\fi"
    r"\else{[U+#2]}\allowbreak\fi}"
)
LINE = 100  # characters of small type in a line of about 17 cm
MAX_CELL = 800  # characters; a row cannot break across pages
MAX_FLOAT_LINES = 45


def table_latex(table: Table) -> str:
    """It needs the booktabs package, and longtable if it is too long for a page."""
    columns = table.shown_columns
    cells = [[_fitted(column.cell(row)) for column in columns] for row in table.rows]
    widths = _widths(columns, cells)
    alignment = ""
    for column, width in zip(columns, widths, strict=True):
        if width:
            alignment += rf"p{{{width / LINE:.2f}\linewidth}}"
        else:
            alignment += "r" if column.numeric else "l"
    caption = " ".join(filter(None, [f"{table.title}.", table.caption, *table.notes, table.warning]))
    title = rf"\caption{{{_latex(caption)}}}\label{{tab:{table.key}}}"
    head = [r"\toprule", " & ".join(map(_heading, columns)) + r" \\", r"\midrule"]
    body = [*(_row(row, widths) for row in cells), r"\bottomrule"]
    small = r"\footnotesize\setlength{\tabcolsep}{3pt}"
    if sum(_lines(row, widths) for row in cells) <= MAX_FLOAT_LINES:
        packages = "booktabs"
        lines = [r"\begin{table}", rf"\centering{small}", title, rf"\begin{{tabular}}{{{alignment}}}", *head, *body]
        lines += [r"\end{tabular}", r"\end{table}"]
    else:
        packages = "booktabs,longtable"
        lines = [rf"\begingroup{small}", rf"\begin{{longtable}}{{{alignment}}}", title + r" \\"]
        lines += [*head, r"\endfirsthead", *head, r"\endhead", *body, r"\end{longtable}", r"\endgroup"]
    if any(r"\UnicodeChar{" in line for line in lines):
        lines.insert(0, UNICODE_MACRO)
    return "\n".join([rf"% \usepackage{{{packages}}}", *lines, ""])


def _fitted(text: str) -> str:
    return text if len(text) <= MAX_CELL else f"{text[:MAX_CELL]}… [cut: the CSV file has all {len(text):,} characters]"


def _heading_lines(column: Column) -> list[str]:
    return textwrap.wrap(column.heading, 11, break_long_words=False)


def _heading(column: Column) -> str:
    lines = r"\\".join(rf"\strut {_latex(line)}" for line in _heading_lines(column))
    return rf"\shortstack[{'r' if column.numeric else 'l'}]{{{lines}}}"


def _widths(columns: list[Column], cells: list[list[str]]) -> list[int]:
    """In characters, for the columns that wrap. They share what the others leave of a line, and those have 0."""
    needed = [
        max(map(_length, [*_heading_lines(column), *(row[i] for row in cells)])) for i, column in enumerate(columns)
    ]
    if sum(needed) + len(columns) <= LINE:
        return [0] * len(columns)
    long = {i: min(needed[i], 60) for i, column in enumerate(columns) if not column.numeric and needed[i] > 14}
    spare = LINE - len(columns) - sum(length for i, length in enumerate(needed) if i not in long)
    return [max(12, spare * long[i] // sum(long.values())) if i in long else 0 for i in range(len(columns))]


def _length(text: str) -> int:
    """As printed, where a character may take the room of its code."""
    return len(text) if text.isascii() else len(text) + 9 * _latex(text).count(r"\UnicodeChar{")


def _lines(row: list[str], widths: list[int]) -> int:
    return max((_length(text) // width + 1 for text, width in zip(row, widths, strict=True) if width), default=1)


def _row(row: list[str], widths: list[int]) -> str:
    written = (
        rf"\raggedright {_latex(text)}" if width else _latex(text) for text, width in zip(row, widths, strict=True)
    )
    return " & ".join(written) + r" \tabularnewline"


def _latex(text: str) -> str:
    text = unicodedata.normalize("NFC", re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text))
    # Two hyphens would be joined into a dash.
    return "-{}".join("".join(map(_character, piece)) for piece in re.split(r"-(?=-)", text))


def _character(character: str) -> str:
    if character in WRITTEN or character.isascii():
        return WRITTEN.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    letter, accent = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and accent in ACCENTS:
        return rf"\{ACCENTS[accent]}{{{letter}}}"
    code = f"{ord(character):04X}"
    return rf"\UnicodeChar{{{character}}}{{{code}}}" if character.isprintable() else f"{{[U+{code}]}}"
