"""How much Markdown a response uses. The adjusted ranking holds these counts equal; they predict nothing."""

import re

# A line is found by the line end before it, which is much faster than trying "^" at every character.
PATTERNS = {
    "headings": re.compile(r"\n {0,3}#{1,6}[ \t]"),
    "list_items": re.compile(r"\n[ \t]*(?:[-*+]|\d{1,9}[.)])[ \t]"),
    "bold": re.compile(r"\*\*[^*\n]+\*\*|__[^_\n]+__"),
    "table_rows": re.compile(r"\n[ \t]*\|.*\|"),
}


def format_counts(text: str) -> dict[str, int]:
    """A judgments table carries each count as the columns `left_format.NAME` and `right_format.NAME`."""
    text = f"\n{text}"
    return {name: len(pattern.findall(text)) for name, pattern in PATTERNS.items()}
